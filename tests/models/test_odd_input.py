"""Small and odd experiments give finite predictions or a clear refusal."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import Ridge

import liftwood as lw

pytestmark = pytest.mark.filterwarnings("ignore::liftwood.LiftwoodWarning")
ROWS = 200
AT = np.arange(ROWS)


@pytest.fixture
def table(rng):
    x, arm = rng.random(ROWS), AT % 2
    y = rng.normal(arm * x)
    return pl.DataFrame({"x": x, "kind": rng.choice(["a", "b"], ROWS), "arm": arm, "y": y})


def effects(model, rows, propensity="constant"):
    roles = {"weight": "weight"} if "weight" in rows else {}
    roles |= {"cluster": "cluster"} if "cluster" in rows else {}
    model.fit(
        rows, treatment="arm", control=0, outcome="y", exclude=[], propensity=propensity, **roles
    )
    return model.predict_array(pl.concat([rows, rows.clear(1)]))


def changed(**columns):
    return lambda rows: rows.with_columns(**columns)


Y, ARM, X = pl.col("y"), pl.col("arm"), pl.col("x")
ODD = {
    "four rows": lambda rows: rows.head(4),
    "ten rows": lambda rows: rows.head(10),
    "ten rows of 0 and 1": lambda rows: rows.head(10).with_columns(Y > 0),
    "an arm of two rows": changed(arm=np.where(AT < 2, 2, AT % 2)),
    "an arm of five rows": changed(arm=AT < 5, y=Y > 0),
    "a control of three rows": changed(arm=AT >= 3),
    "no events in the control": changed(y=(Y > 0) & (ARM == 1)),
    "one event": changed(y=AT == 7),
    "the outcome is the arm": changed(y=ARM),
    "constant features": changed(x=1.0, kind=pl.lit("a")),
    "null features": changed(x=pl.lit(None, pl.Float64), kind=pl.lit(None, pl.String)),
    "infinite features": changed(x=np.where(AT % 3, np.inf, -np.inf)),
    "huge features": changed(x=X * 1e308),
    "one huge outcome": changed(y=pl.when(pl.Series(AT == 3)).then(1e30).otherwise(Y)),
    "most weights zero": changed(weight=(AT < 6) * 1.0),
    "one dominant weight": changed(weight=np.where(AT == 0, 1e12, 1.0)),
    "two clusters": changed(cluster=AT < 100),
    "a cluster for each arm": changed(cluster=ARM),
}


@pytest.mark.parametrize("change", ODD.values(), ids=ODD)
def test_predictions_are_finite(model, change, table):
    assert np.isfinite(effects(model, change(table))).all()


@pytest.mark.parametrize("change", ODD.values(), ids=ODD)
def test_estimated_propensities_leave_them_finite(change, table):
    assert np.isfinite(effects(lw.DRLearner(n_folds=2), change(table), "estimate")).all()


@pytest.mark.parametrize("change", ODD.values(), ids=ODD)
def test_intervals_are_finite_or_refused(change, table):
    forest, rows = lw.UpliftForest("causal", 20, min_samples_leaf=5), change(table)
    effects(forest, rows)
    if forest.fitted_.details["too_thin"]:
        with pytest.raises(lw.LiftwoodError, match="far too narrow"):
            forest.predict_interval(rows)
    else:
        assert np.isfinite(forest.predict_interval(rows).to_numpy()).all()


@pytest.mark.parametrize("change", ODD.values(), ids=ODD)
def test_a_scikit_learn_learner_gets_numbers_that_it_can_use(change, table):
    assert np.isfinite(effects(lw.DRLearner(Ridge(), n_folds=2), change(table))).all()


@pytest.mark.parametrize("value", [0, 1, 7.3])
def test_a_constant_outcome_has_no_effect(model, value, table):
    assert effects(model, table.with_columns(y=value)) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_effects_follow_the_outcomes_scale(model, scale, table):
    scaled = effects(model, table.with_columns(Y * scale))
    assert scaled / scale == pytest.approx(effects(model, table), abs=1e-5)


@pytest.mark.parametrize("scale", [1e-300, 1e200])
def test_outcomes_whose_squares_do_not_fit_a_float_work_or_are_refused(model, scale, table):
    try:
        scaled = effects(model, table.with_columns(Y * scale))
    except lw.LiftwoodError as error:
        refusal = str(error)
    else:
        refusal = None
        assert scaled / scale == pytest.approx(effects(model, table), abs=1e-5)
    assert refusal is None or "outcome" in refusal


def test_the_outcomes_of_rows_without_weight_change_nothing(model, table):
    rows = table.with_columns(weight=(AT % 5 > 0) * 1.0)
    spoiled = rows.with_columns(Y + 50 * (1 - pl.col("weight")))
    assert effects(model, spoiled) == pytest.approx(effects(model, rows), abs=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (changed(y=np.where(AT == 3, np.inf, 1.0)), "'y'"),
        (changed(weight=ARM), "weight"),
        (changed(weight=((AT % 2 == 0) | (AT == 1)) * 1.0), "one row"),
    ],
    ids=["an infinite outcome", "an arm without weight", "an arm with one weighted row"],
)
def test_what_cannot_be_estimated_is_refused(model, change, message, table):
    with pytest.raises(lw.LiftwoodError, match=message):
        effects(model, change(table))
