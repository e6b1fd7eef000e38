import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from liftwood.errors import LiftwoodError
from liftwood.experiment import Experiment, as_experiment, check_randomised
from liftwood.experiment.contingency import Fourfold


def binned(column):
    ranks = column.rank("dense").cast(pl.Int64)
    if (ranks.max() or 0) > 255:
        ranks = column.rank("min").cast(pl.Int64) * 254 // len(column) + 1
    return ranks.fill_null(0).to_numpy().astype(np.uint8)


def refusal(experiment, bins=None):
    features = experiment.frame.select(experiment.features)
    if bins is None:
        bins = np.column_stack([binned(column) for column in features])
    cells = experiment.arm_codes.astype(int) * 256
    counts = np.stack(
        [np.bincount(cells + b, minlength=len(experiment.arms) * 256) for b in bins.T]
    )
    counts = counts.reshape(features.width, -1, 256).astype(np.uint32)
    is_category = [not dtype.is_numeric() for dtype in features.dtypes]
    try:
        check_randomised(experiment, features.columns, is_category, bins, counts)
    except LiftwoodError as error:
        return str(error)
    return ""


def assigned(features, chance, rng, **roles):
    table = pl.DataFrame(features)
    arms = rng.random(table.height) < chance
    return as_experiment(table, np.zeros(table.height), treatment=arms, **roles)


@given(st.integers(2, 60), st.data())
def test_the_p_value_bounds_the_exact_tail_closely(rows, data):
    in_set, in_arm = (data.draw(st.integers(1, rows - 1)) for _ in range(2))
    both = data.draw(st.integers(max(0, in_set + in_arm - rows), min(in_set, in_arm)))
    ways = [math.comb(in_set, k) * math.comb(rows - in_set, in_arm - k) for k in range(in_arm + 1)]
    exact = min(2 * min(sum(ways[: both + 1]), sum(ways[both:])) / sum(ways), 1)
    assert exact * 0.999 <= Fourfold(both, in_set, in_arm, rows).p_value() <= exact * 1.6


@pytest.mark.parametrize("shape", ["trend", "both tails", "missing", "level", "stripes"])
def test_a_feature_that_predicts_the_arm_is_named(shape):
    rng = np.random.default_rng(0)
    x, level = rng.normal(size=6000), rng.integers(0, 200, 6000)
    column, lifted = {
        "trend": (x, x > 0),
        "both tails": (x, np.abs(x) > 1),
        "missing": (pl.Series(np.where(level < 10, np.nan, x), nan_to_null=True), level < 10),
        "level": ((level % 20).astype(str), level % 20 == 7),
        "stripes": (level, level % 2 == 0),
    }[shape]
    features = {"noise": rng.random(6000), "culprit": column}
    message = refusal(assigned(features, 0.35 + 0.3 * lifted, rng))
    assert "feature 'culprit' predicts" in message
    assert "noise" not in message
    for way_on in ("exclude=", "propensity={", "cluster=", "propensity='constant'"):
        assert way_on in message
    for propensity in ("constant", 0.35 + 0.3 * lifted):
        assert not refusal(assigned(features, 0.35 + 0.3 * lifted, rng, propensity=propensity))


def test_a_certain_imbalance_that_is_too_small_to_matter_passes():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 2, 300_000)
    assert not refusal(assigned({"x": x}, 0.49 + 0.02 * x, rng))
    assert refusal(assigned({"x": x}, 0.46 + 0.08 * x, rng))


def test_clusters_are_allowed_for_without_hiding_confounding():
    rng = np.random.default_rng(0)
    school = np.repeat(np.arange(200), 100)
    wealth = rng.normal(size=(200, 5))
    outcomes, draws = np.zeros(len(school)), rng.random(200)
    sound, biased = (draws < 0.5)[school], (draws < 0.2 + 0.6 * (wealth[:, 0] > 0))[school]
    assert refusal(as_experiment(wealth[school], outcomes, treatment=sound))
    for role in ("cluster", "id"):
        groups = {role: school}
        assert not refusal(as_experiment(wealth[school], outcomes, treatment=sound, **groups))
        assert "'x0'" in refusal(
            as_experiment(wealth[school], outcomes, treatment=biased, **groups)
        )


@pytest.mark.parametrize(
    ("units", "shares", "largest_cluster"),
    [
        (30, [0.5, 0.5], 1),
        (600, [0.98, 0.01, 0.01], 1),
        (600, [0.8, 0.2], 1),
        (10, [0.5, 0.5], 200),
        (300, [0.95, 0.05], 10),
    ],
)
def test_sound_experiments_pass(units, shares, largest_cluster):
    rng = np.random.default_rng(0)
    unit = np.repeat(np.arange(units), rng.integers(1, largest_cluster + 1, units))
    alike = rng.normal(size=(units, 1)) + 0.3 * rng.normal(size=(units, 10))
    rare = rng.random((units, 10)) < 0.03
    bins = np.hstack([alike * 20 + 128, rare + 1]).clip(1, 255).astype(np.uint8)[unit]
    arms = np.repeat(np.arange(len(shares)), np.round(np.array(shares) * units).astype(int))
    table = pl.DataFrame(bins).with_columns(y=0, unit=unit)
    roles = {"cluster": "unit", "exclude": []} if largest_cluster > 1 else {"exclude": ["unit"]}
    for _ in range(100):
        rows = table.with_columns(t=rng.permutation(arms)[unit])
        assert not refusal(Experiment(rows, treatment="t", outcome="y", control=0, **roles), bins)


def test_ihdp_is_caught(public_data):
    rows = pl.read_parquet(public_data / "ihdp.parquet")
    features = [f"x{number}" for number in range(1, 26)]
    for seed, replication in enumerate(rows.partition_by("replication")):
        experiment = Experiment(replication, treatment="treatment", outcome="y", features=features)
        assert refusal(experiment)
        assert refusal(experiment.split(test_share=0.2, random_state=seed)[0])


def test_hillstrom_passes_until_a_later_column_is_a_feature(public_data):
    path = public_data / "hillstrom.csv"
    roles = {"treatment": "segment", "control": "No E-Mail", "outcome": "spend"}
    assert not refusal(Experiment(path, exclude=["visit", "conversion"], **roles))
    assert "'visit' predicts" in refusal(Experiment(path, exclude=["conversion"], **roles))


@pytest.mark.parametrize(
    ("file", "treatment", "control", "outcome", "cluster"),
    [
        ("social_pressure.csv.gz", "messages", "Control", "primary2006", None),
        ("bruhn_school.csv", "treatment", 0, "outcome.test.score", "school"),
        ("ist.csv.gz", "RXASP", "N", "ID14", None),
    ],
)
def test_real_experiments_pass(public_data, file, treatment, control, outcome, cluster):
    rows = pl.read_csv(
        public_data / file, null_values="NA", infer_schema_length=None, encoding="utf8-lossy"
    )
    later = rows.columns[rows.columns.index("RXASP") :] if "RXASP" in rows else []
    roles = {"treatment": treatment, "control": control, "outcome": outcome, "cluster": cluster}
    assert not refusal(Experiment(rows, exclude=later, **roles))
