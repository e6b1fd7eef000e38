import datetime as dt
import json

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

import liftwood as lw
from liftwood import explain


def trial(seed, rows=4000, slope=1.0, **roles):
    """The effect varies with `x` and `kind`. `z` moves only the outcome, and `noise` nothing."""
    rng = np.random.default_rng(seed)
    x, z, noise, error = rng.normal(size=(4, rows))
    kind, t = rng.choice(["a", "b", "c"], rows), rng.integers(2, size=rows)
    y = 2 * z + t * (1 + slope * (x + (kind == "b"))) + error
    table = pl.DataFrame({"x": x, "kind": kind, "z": z, "noise": noise, "t": t, "y": y})
    return lw.Experiment(table, treatment="t", outcome="y", exclude=[], **roles)


@pytest.fixture(scope="module")
def learner():
    return lw.DRLearner().fit(trial(0))


@pytest.fixture(scope="module")
def line():
    x = np.random.default_rng(0).normal(size=(4000, 3))
    y = x @ [2.0, 1.0, 0.0]
    return LinearRegression().fit(x, y), x, y


def test_importance_finds_what_modifies_the_effect_and_not_what_moves_the_outcome(learner):
    found = explain.importance(learner, trial(1))
    assert found.features == ["x", "kind"]
    # Shuffling an additive part raises the squared error by twice its variance.
    assert found.frame["importance"][:2].to_list() == pytest.approx([2, 4 / 9], rel=0.25)
    assert json.loads(json.dumps(found.to_dict()))["features"][0]["feature"] == "x"
    grouped = explain.importance(learner, trial(1), groups={"both": ["x", "kind"]})
    assert grouped.features == ["both"]


def test_what_an_overfitted_model_leans_on_stays_under_the_noise_floor():
    model = lw.UpliftTree("euclidean", max_depth=8, min_samples_leaf=5).fit(trial(0, 1000, 0))
    found = [explain.importance(model, trial(seed, 600, 0)) for seed in range(1, 21)]
    assert found[0].frame["mean_change"].max() > 0.3
    assert sum(bool(each.features) for each in found) <= 2


@pytest.mark.parametrize("model", [lw.AutoUplift(), lw.UpliftForest(n_estimators=10)], ids=repr)
def test_importance_from_bins_equals_that_from_values(model, monkeypatch):
    model.fit(trial(0, 1500))
    held_out = trial(1, 900).frame.with_columns(x=pl.when(pl.col("z") < 1).then("x"))
    held_out = lw.Experiment(held_out, treatment="t", outcome="y", exclude=[])
    quick = explain.importance(model, held_out).frame
    monkeypatch.setattr(explain.probes._Own, "for_shuffling", lambda probe: probe)
    assert quick.equals(explain.importance(model, held_out).frame)


def test_importance_of_a_regressor_and_a_classifier(line):
    model, x, y = line
    found = explain.importance(model, x, y=y).frame
    assert found["importance"].to_list() == pytest.approx([8, 2, 0], abs=0.4)
    labels = np.where(y > 0, "yes", "no")
    for classifier in (LogisticRegression(), lw.BoostedClassifier(20)):
        classifier.fit(x[:2000], labels[:2000])
        assert explain.importance(classifier, x[2000:], y=labels[2000:]).features == ["x0", "x1"]


def test_importance_refuses_training_rows_and_missing_targets(learner, line):
    with pytest.raises(lw.LiftwoodError, match="fitted on some or all"):
        explain.importance(learner, trial(0))
    with pytest.raises(lw.LiftwoodError, match="Experiment"):
        explain.importance(learner, trial(1).frame)
    with pytest.raises(lw.LiftwoodError, match="as y="):
        explain.importance(*line[:2])


@pytest.mark.parametrize("feature", ["age", "region", "has_newsletter"])
def test_each_curve_is_the_models_prediction_with_the_value_set(forest, customers, feature):
    found = explain.partial_dependence(forest, customers, feature, points=5)
    values = found.frame.filter(output="uplift_discount")["value"]
    assert values.null_count() == (customers[feature].null_count() > 0)
    for value in values:
        changed = customers.with_columns(pl.lit(value, customers.schema[feature]).alias(feature))
        for expected in forest.predict(changed):
            here = pl.col("value").eq_missing(value), pl.col("output") == expected.name
            assert found.curves.filter(here)["prediction"].to_numpy() == pytest.approx(expected)
            assert found.frame.filter(here)["mean"].item() == pytest.approx(expected.mean())
    assert len(json.loads(json.dumps(found.to_dict()))["points"]) == 2 * len(values)


def test_dependence_of_other_models_and_on_dates(line):
    model, x, _ = line
    found = explain.partial_dependence(model, x, "x0", values=[0, 1.5])
    assert np.diff(found.frame["mean"]) == pytest.approx([3])
    learner = lw.TLearner(Ridge()).fit(trial(0))
    found = explain.partial_dependence(learner, trial(1), "x", values=[-1, 1])
    assert np.diff(found.frame["mean"]) == pytest.approx([2], abs=0.2)
    days = pl.DataFrame(
        {"day": pl.date_range(dt.date(2024, 1, 1), dt.date(2025, 1, 1), eager=True)}
    )
    dated = lw.BoostedRegressor(early_stopping=False).fit(days, days["day"].dt.month() > 6)
    found = explain.partial_dependence(dated, days, "day", points=2)
    assert found.frame["mean"].to_list() == pytest.approx([0, 1], abs=0.2)
    assert found.to_dict()["points"][0]["value"] == "2024-01-04"


@pytest.mark.parametrize(
    ("feature", "options", "message"),
    [
        ("y", {}, "does not read 'y'"),
        ("kind", {"values": ["a", "d"]}, "never saw 1 in 'kind'"),
        ("x", {"values": "abc"}, "must be a list"),
        ("x", {"values": [1], "points": 3}, "Leave one out"),
    ],
)
def test_dependence_refuses_what_the_model_cannot_know(learner, feature, options, message):
    with pytest.raises(lw.LiftwoodError, match=message):
        explain.partial_dependence(learner, trial(1, 100), feature, **options)


def test_modifiers_recover_the_effect_in_each_segment():
    found = explain.effect_modifiers(trial(0))
    assert found.features == ["x", "kind"]
    # The means of a normal variable's fifths have a standard deviation of 0.947.
    assert found.frame["spread"][:2].to_list() == pytest.approx([0.947, 2**0.5 / 3], abs=0.1)
    effect, segment = found.extremes("1", "kind")[1]
    assert (effect, segment) == (pytest.approx(2, abs=0.2), "kind in {'b'}")
    shares = found.segments.group_by("feature").agg(pl.sum("share"))
    assert shares["share"].to_list() == pytest.approx([1] * 4)


def test_modifiers_of_features_that_cannot_be_cut():
    table = trial(0, 60).frame.with_columns(same=1, empty=pl.lit(None, pl.Float64))
    experiment = lw.Experiment(table, treatment="t", outcome="y", features=["same", "empty", "x"])
    found = explain.effect_modifiers(experiment)
    assert found.frame["p_value"].to_list() == [1, 1, 1]
    assert found.segments["share"].to_list() == [1, 1, 1]
    assert "No single feature" in str(found).replace("\n", " ")


def test_modifiers_seldom_find_anything_in_a_constant_effect():
    found = [explain.effect_modifiers(trial(seed, 500, 0)).features for seed in range(40)]
    assert sum(map(bool, found)) <= 4


def test_copies_of_a_row_in_one_cluster_add_no_evidence():
    table = trial(0, 600, 0).frame.with_row_index("person")
    roles = {"treatment": "t", "outcome": "y", "features": ["x", "kind", "noise"]}
    copies = lw.Experiment(pl.concat([table] * 20), cluster="person", **roles)
    assert explain.effect_modifiers(copies).features == []


def test_a_confounder_gets_no_credit_for_the_difference_between_arms():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(8000, 2))
    t = rng.random(8000) < 1 / (1 + np.exp(-x[:, 0]))
    y = 3 * x[:, 0] + t * (1 + x[:, 1]) + 0.1 * rng.normal(size=8000)
    model = lw.TLearner().fit(x, y, treatment=t, propensity="estimate")
    found = explain.shap(model, x)
    assert found["base"][0] == pytest.approx(1, abs=0.1)
    assert found["x0"].abs().mean() < 0.15
