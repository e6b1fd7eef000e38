"""Fitting from files that are read in batches and never held."""

import numpy as np
import polars as pl
import pytest

import liftwood as lw
from liftwood.engine import bins
from liftwood.models import causal

CAMPAIGN = lw.datasets.make_campaign(3000)
ROLES = {"treatment": "offer", "control": "control", "outcome": "purchased"}
ROLES |= {"features": CAMPAIGN.features}


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setattr(bins, "_MOST_VALUES_HELD", 0)
    for number, part in enumerate(CAMPAIGN.frame.iter_slices(1100)):
        part.write_parquet(tmp_path / f"{number}.parquet", row_group_size=300)
    return tmp_path


@pytest.mark.parametrize("criterion", ["kl", "causal"])
def test_batches_give_the_model_that_a_frame_gives(files, criterion):
    forest = lw.UpliftForest(criterion, n_estimators=4)
    scores = [
        forest.fit(lw.Experiment(rows, **ROLES)).predict(CAMPAIGN.frame)
        for rows in (CAMPAIGN.frame, files)
    ]
    assert scores[0].equals(scores[1])


def test_no_feature_is_ever_collected(files, monkeypatch):
    collected, collect = set(), pl.LazyFrame.collect

    def watched(query, *args, **options):
        rows = collect(query, *args, **options)
        collected.update(rows.columns if rows.height == len(CAMPAIGN) else ())
        return rows

    monkeypatch.setattr(pl.LazyFrame, "collect", watched)
    lw.UpliftForest(n_estimators=4).fit(lw.Experiment(files, **ROLES))
    assert collected == {"offer", "purchased"}


def test_a_source_that_changed_since_the_experiment_is_refused(files):
    experiment = lw.Experiment(files, **ROLES)
    CAMPAIGN.frame.tail(5).write_parquet(files / "2.parquet")
    with pytest.raises(lw.LiftwoodError):
        lw.UpliftTree().fit(experiment)


def test_a_causal_forest_centred_on_a_sample_finds_the_effects_of_a_rare_arm_too(monkeypatch):
    monkeypatch.setattr(causal, "_MANY_ROWS", 300)
    monkeypatch.setattr(causal, "_MOST_ROWS_TO_CENTRE", 600)
    random = np.random.default_rng(0)
    x, arm = random.normal(size=6000), random.choice(3, 6000, p=[0.49, 0.49, 0.02])
    y = 3 * x + (arm == 1) * (x > 0) + (arm == 2) * 2 + random.normal(0, 0.2, 6000)
    rows = pl.DataFrame({"x": x, "arm": arm, "y": y, "w": random.integers(4, size=6000)})
    experiment = lw.Experiment(
        rows, treatment="arm", control=0, outcome="y", weight="w", exclude=[]
    )
    forest = lw.UpliftForest(n_estimators=50).fit(experiment)
    new = pl.DataFrame({"x": [-1.0, 1.0]})
    assert forest.predict_array(new) == pytest.approx(np.array([[0, 2], [1, 2]]), abs=0.3)
    assert forest.predict_outcomes(new)["outcome_0"].to_list() == pytest.approx([-3, 3], abs=0.3)
    low, high = forest.predict_interval(new).select("uplift_1_low", "uplift_1_high")
    assert (high - low).is_between(0, 1, "none").all()
