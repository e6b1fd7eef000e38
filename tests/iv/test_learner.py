import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor

import liftwood as lw
from liftwood.iv import DRIVLearner


def draw(rows=20_000, slope=0.0, always=False, arms=2, chance=None):
    """Those with a high hidden `u` take the offer, and have a high outcome anyway."""
    random = np.random.default_rng(0)
    x, other = random.uniform(-1, 1, size=(2, rows))
    u, noise = random.normal(size=(2, rows))
    z = (
        random.integers(arms, size=rows)
        if chance is None
        else 1 * (random.random(rows) < chance(x))
    )
    took = ((z > 0) & (u > -slope * x)) | (always & (u > 1.5))
    y = took * (z.clip(1) + slope * x) + 2 * u + noise
    return pl.DataFrame({"x": x, "other": other, "z": z, "took": took, "y": y})


def experiment_of(table, **roles):
    return lw.Experiment(table, treatment="z", outcome="y", control=0, **{"exclude": []} | roles)


@pytest.fixture(scope="module")
def small():
    return draw(2600)


def test_self_selection_does_not_bias_the_effect():
    table = draw()
    model = DRIVLearner("took").fit(experiment_of(table))
    means = table.group_by("z").mean().sort("z")
    wald = means["y"].diff()[1] / means["took"].diff()[1]
    assert model.features_ == ["x", "other"]
    assert model.average_effect_["1"].value == pytest.approx(wald, abs=0.02)
    assert model.compliance_["1"].value == pytest.approx(0.5, abs=0.02)
    assert model.predict_array(table.drop("took")) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize(
    ("design", "roles"),
    [
        ({}, {}),
        ({"always": True}, {}),
        ({"chance": lambda x: 0.5 + 0.3 * x}, {"propensity": "estimate", "exclude": "took"}),
    ],
    ids=["one-sided", "two-sided", "confounded assignment"],
)
def test_effects_that_vary_with_compliance_are_those_of_taking(design, roles):
    table = draw(40_000, slope=1.0, **design)
    effects = DRIVLearner("took").fit(experiment_of(table, **roles)).predict_array(table)
    assert np.sqrt(np.mean((effects - 1 - table["x"].to_numpy()) ** 2)) < 0.2


@pytest.mark.parametrize("seed", range(3))
def test_rows_with_wide_outcomes_do_not_shape_the_effects(seed):
    table = draw(8000)
    wild = np.exp(2 * table["x"].to_numpy() + np.random.default_rng(seed).normal(size=8000))
    table = table.with_columns(y=pl.col("took") + wild)
    model = DRIVLearner("took").fit(experiment_of(table))
    assert model.predict_array(table.filter(pl.col("x") < 0)).std() < 0.05


def test_weights_that_favour_an_arm_leave_the_intervals_as_they_were(small):
    plain, weighted = (
        DRIVLearner("took").fit(experiment_of(small.with_columns(w=w), weight="w"))
        for w in (pl.lit(1), 5 - 4 * pl.col("z"))
    )
    for name in ("compliance_", "average_effect_"):
        expected = getattr(plain, name)["1"].stderr
        assert getattr(weighted, name)["1"].stderr == pytest.approx(expected, rel=0.05)


def test_several_offers_by_flag_or_by_name():
    table = draw(9000, arms=3).with_columns(got=pl.col("z") * pl.col("took"))
    flagged, named = (
        DRIVLearner(name).fit(experiment_of(table, features="x", exclude=None))
        for name in ("took", "got")
    )
    assert_frame_equal(flagged.predict(table), named.predict(table))
    assert all(found.low < int(arm) < found.high for arm, found in named.average_effect_.items())


def test_it_follows_the_model_protocol(small, tmp_path):
    train, test = experiment_of(small, exclude="took").split(test_share=0.3)
    model = DRIVLearner("took", learner=lw.BoostedRegressor(n_estimators=5), n_jobs=1).fit(train)
    model.save(tmp_path / "model.lw")
    loaded, twin = lw.load(tmp_path / "model.lw"), clone(model).set_params(n_jobs=2).fit(train)
    for other in (loaded, twin):
        assert_frame_equal(other.predict(test), model.predict(test), check_exact=True)
        assert other.average_effect_ == model.average_effect_
    with pytest.warns(lw.LiftwoodWarning, match="effect of taking an offer"):
        assert lw.evaluate(loaded, test).rows == len(test)
    with pytest.raises(lw.LiftwoodError, match="was fitted on"):
        lw.evaluate(loaded, train)
    with pytest.raises(lw.LiftwoodError, match="effect of taking an offer"):
        lw.Policy(loaded, value=1.0, cost=0.1)


def test_arrays_and_outside_learners(small):
    model = DRIVLearner("took", learner=LinearRegression())
    model.fit(small.drop("y", "z"), small["y"], treatment=small["z"])
    assert model.predict_array(small).mean() == pytest.approx(1, abs=0.4)
    with pytest.raises(lw.LiftwoodError, match="weighted regression"):
        DRIVLearner("took", learner=KNeighborsRegressor()).fit(experiment_of(small))


@pytest.mark.parametrize(
    ("taken", "columns", "roles", "message"),
    [
        (None, {}, {}, "Name the column"),
        ("nope", {}, {}, "nope"),
        ("z", {}, {}, "both the treatment and the taken"),
        ("x", {}, {}, "For a dose"),
        ("took", {"took": pl.col("x") > 0}, {}, "too weak an instrument"),
        ("took", {"took": ~pl.col("took")}, {}, "too weak an instrument"),
        ("took", {"took": False}, {}, "too weak an instrument"),
        ("took", {"took": pl.when("took").then(1)}, {}, "is missing"),
        ("took", {"z": pl.int_range(2600) % 3}, {}, "not made to them"),
        ("took", {}, {"propensity": "estimate"}, "estimated from 'took'"),
    ],
)
@pytest.mark.filterwarnings("ignore:Overlap is poor")
def test_what_has_no_answer_is_refused(small, taken, columns, roles, message):
    with pytest.raises(lw.LiftwoodError, match=message):
        DRIVLearner(taken).fit(experiment_of(small.with_columns(**columns), **roles))


def test_a_learners_seed_is_added_to_the_models():
    rows = draw(2_000)

    def effects(own, learners):
        learner = lw.BoostedRegressor(5, random_state=learners)
        model = DRIVLearner("took", learner=learner, random_state=own)
        return model.fit(experiment_of(rows)).predict_array(rows).tolist()

    assert effects(0, 1) == effects(1, 0) != effects(0, 0)
