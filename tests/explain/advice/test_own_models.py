import pickle

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.linear_model import Ridge

import liftwood as lw
from liftwood.explain import what_if

RNG = np.random.default_rng(0)
ROWS = pl.DataFrame(
    {
        "dose": pl.Series(RNG.normal(size=3000)).scatter(range(0, 3000, 9), None),
        "plan": RNG.choice(["a", "b", "c"], 3000),
        "flag": RNG.random(3000) < 0.5,
    }
)
ARMS = RNG.integers(0, 3, 3000)
EFFECT = (ROWS["dose"].fill_null(0) * (ROWS["plan"] == "a") + ROWS["flag"]).to_numpy()
Y = EFFECT * np.array([0.2, 1, -1])[ARMS] + RNG.normal(size=3000)
TRIAL = ROWS.with_columns(arm=ARMS, y=Y)
ACTIONS = {"dose": [-1.0, 0.5, 2.0], "plan": ["a", "b", "c"], "flag": [False, True]}
FEW = ROWS.head(70)


def experiment(goal="max"):
    return lw.Experiment(TRIAL, treatment="arm", control=0, outcome="y", exclude=[], goal=goal)


@pytest.mark.parametrize(
    "model",
    [
        lw.UpliftForest(n_estimators=20),
        lw.UpliftForest("cts", n_estimators=20),
        lw.UpliftTree(),
        lw.SLearner(),
        lw.XLearner(),
        lw.AutoUplift(),
        lw.TLearner(learner=Ridge()),
    ],
    ids=repr,
)
def test_gains_are_changes_in_the_best_arms_uplift(model, check_by_predicting):
    model.fit(experiment())
    advice = what_if(model, FEW, ACTIONS, top=3, caution=0)
    check_by_predicting(advice, lambda rows: model.predict_array(rows).max(axis=1), FEW, ACTIONS)
    cautious = what_if(model, FEW, ACTIONS)
    assert (cautious["gain"] > 2 * cautious["noise"]).all()
    assert cautious.height < advice.height


@pytest.mark.parametrize(("goal", "sign"), [("max", 1), ("min", -1)])
def test_an_arm_or_an_outcome_can_be_raised_and_the_goal_is_followed(
    goal, sign, check_by_predicting
):
    model = lw.TLearner().fit(experiment(goal))
    scores = [
        ({"arm": 2}, lambda rows: sign * model.predict_array(rows, arm=2)),
        ({"of": "outcome"}, lambda rows: (sign * model.predict_outcomes(rows).to_numpy()).max(1)),
        (
            {"of": "outcome", "arm": 0},
            lambda it: sign * model.predict_outcomes(it).to_numpy()[:, 0],
        ),
    ]
    for wish, score in scores:
        check_by_predicting(what_if(model, FEW, ACTIONS, caution=0, **wish), score, FEW, ACTIONS)


@pytest.mark.parametrize("leaves", [8, 100, 1000])
def test_boosting_of_any_size(leaves, check_by_predicting):
    model = lw.BoostedRegressor(18, 0.1, leaves, False, min_samples_leaf=1).fit(ROWS, Y)
    check_by_predicting(what_if(model, FEW, ACTIONS, caution=0), model.predict, FEW, ACTIONS)


@pytest.mark.parametrize(
    ("wish", "place"), [({}, 1), ({"goal": "min"}, 0), ({"positive": False}, 0)]
)
def test_a_classifiers_gains_are_probabilities(
    wish, place, booking, drivers, actions, check_by_predicting
):
    advice = what_if(booking, drivers, actions, caution=0, **wish)
    check_by_predicting(advice, lambda it: booking.predict_proba(it)[:, place], drivers, actions)


def test_advice_owes_nothing_to_the_batch_the_threads_or_the_form(
    booking, rides, actions, tmp_path
):
    rows = rides.head(6000).with_columns(id=pl.int_range(pl.len()) * 2)
    whole = what_if(booking, rows, actions, keep="id")
    assert whole.columns[:5] == ["row", "rank", "feature", "value", "gain"]
    assert (whole["id"] == whole["row"] * 2).all()
    assert_frame_equal(whole, whole.sort("row", "rank"))
    rows.write_parquet(tmp_path / "rows.parquet", row_group_size=700)
    lazy = what_if(booking, tmp_path / "rows.parquet", actions, keep="id")
    assert_frame_equal(lazy.collect(engine="streaming"), whole)
    assert_frame_equal(
        lazy.filter(rank=2).select("id").collect(), whole.filter(rank=2).select("id")
    )
    assert_frame_equal(lazy.head(5).collect(), whole.head(5))
    serial = pickle.loads(pickle.dumps(booking)).set_params(n_jobs=1)
    assert_frame_equal(what_if(serial, rows.to_pandas(), actions, keep="id"), whole)
    for row in range(3):
        alone = what_if(booking, rows[row], actions, keep="id")
        assert_frame_equal(alone.drop("row"), whole.filter(row=row).drop("row"))
    assert_frame_equal(what_if(booking, rows.clear(), actions, keep="id"), whole.clear())


@pytest.mark.parametrize("is_uplift", [False, True])
def test_a_saved_model_knows_its_noise(is_uplift, tmp_path):
    model = (
        lw.TLearner().fit(experiment()) if is_uplift else lw.BoostedRegressor().fit(ROWS, EFFECT)
    )
    model.save(tmp_path / "model.lw")
    advice = what_if(model, FEW, ACTIONS)
    assert advice.height
    assert_frame_equal(what_if(lw.load(tmp_path / "model.lw"), FEW, ACTIONS), advice)


def test_the_outcomes_unit_changes_no_advice():
    y = EFFECT + Y / 4
    plain, scaled = (
        what_if(lw.BoostedRegressor().fit(ROWS, it), FEW, ACTIONS) for it in (y, y * 1024)
    )
    assert plain.height
    assert_frame_equal(scaled, plain.with_columns(pl.col("gain", "noise", "joint_gain") * 1024))


def test_unseen_levels_in_the_rows_are_counted(booking, drivers, actions):
    with pytest.warns(lw.LiftwoodWarning, match="60 in 'car_colour'"):
        what_if(booking, drivers.with_columns(car_colour=pl.lit("pink")), actions)


@pytest.mark.parametrize("kind", ["network", "instrument"])
def test_networks_and_instruments_advise_alike_once_saved(kind, tmp_path, check_by_predicting):
    if kind == "network":
        model = lw.neural.TARNet(max_epochs=3).fit(experiment())
    else:
        trial = TRIAL.with_columns(took=ARMS > 0)
        roles = {"treatment": "arm", "control": 0, "outcome": "y", "features": ROWS.columns}
        model = lw.iv.DRIVLearner("took").fit(lw.Experiment(trial, **roles))
    advice = what_if(model, FEW, ACTIONS, caution=0)
    check_by_predicting(advice, lambda rows: model.predict_array(rows).max(axis=1), FEW, ACTIONS)
    model.save(tmp_path / "model.lw")
    loaded = what_if(lw.load(tmp_path / "model.lw"), FEW, ACTIONS, caution=0)
    assert_frame_equal(loaded, advice)


def test_few_takers_make_an_instruments_advice_noisier():
    rng = np.random.default_rng(1)
    rows = pl.DataFrame(rng.normal(size=(6000, 4)), schema=["a", "b", "c", "d"])
    offered, flag = rng.random((2, 6000)) < 0.5
    took = offered & (rng.random(6000) < 0.2)
    trial = rows.with_columns(
        flag=flag, arm=offered, took=took, y=3 * took * flag + rng.normal(size=6000)
    )
    roles = {"treatment": "arm", "outcome": "y", "exclude": ["took"]}
    model = lw.iv.DRIVLearner("took").fit(lw.Experiment(trial, **roles))
    advice = what_if(model, trial.head(200), {"flag": [True]} | dict.fromkeys("abcd", (-1.0, 1.0)))
    assert set(advice["feature"]) == {"flag"}
    # Four cells of 1,500 rows, of which a fifth take the offer.
    assert advice["noise"].min() > 0.9 * (4 / 1500) ** 0.5 / 0.2


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ({"code": lw.explain.Action(steps=[1])}, "as a category"),
        ({"empty": ["a"]}, "always missing"),
        ({"count": [10**30]}, "too large"),
    ],
)
def test_changes_that_lead_where_the_model_cannot_follow_are_refused(action, message):
    rows = pl.DataFrame({"code": ARMS, "count": ARMS, "empty": [None] * len(ARMS)})
    model = lw.BoostedRegressor(5).fit(
        rows.cast({"code": pl.String}).cast({"code": pl.Categorical}), Y
    )
    with pytest.raises(lw.LiftwoodError, match=message):
        what_if(model, rows, action)
