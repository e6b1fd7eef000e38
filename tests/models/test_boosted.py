"""BoostedRegressor and BoostedClassifier, as a user of scikit-learn meets them."""

import pickle

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import liftwood as lw

either_kind = pytest.mark.parametrize("kind", [lw.BoostedRegressor, lw.BoostedClassifier])
SIZES = {"n_estimators": 60, "learning_rate": 0.3, "max_leaf_nodes": 8}


@pytest.fixture
def xy(rng):
    x = rng.random((1000, 3))
    return x, (rng.random(len(x)) < np.where(x[:, 1] > 0.5, 0.9, 0.1)).astype(int)


def scores(model, x):
    return model.predict_proba(x)[:, 1] if is_classifier(model) else model.predict(x)


@either_kind
def test_early_stopping_keeps_few_trees_on_noise_and_many_on_signal(kind, rng):
    x, noise = rng.random((3000, 3)), rng.integers(0, 2, 3000)
    assert kind(100, 0.1, 31).fit(x, noise).n_estimators_ < 10
    assert kind(100, 0.1, 31).fit(x, (x.sum(axis=1) > 1.5) * 1).n_estimators_ > 30
    assert kind(30, early_stopping=False).fit(x, noise).n_estimators_ == 30


@either_kind
def test_categories_and_gaps_are_used_as_they_are(kind, rng):
    level, x = rng.choice(list("abcdef"), 2000), rng.choice([np.nan, -np.inf, 0, np.inf], 2000)
    y = (np.isin(level, list("ade")) | np.isnan(x)) * 1
    rows = pl.DataFrame({"level": level, "x": pl.Series(x).fill_nan(None), "idle": x == 5})
    model = kind(30, 0.5, 3, early_stopping=False).fit(rows, y)
    assert scores(model, rows.select(rows.columns[::-1])) == pytest.approx(y, abs=0.01)
    assert model.feature_importances_[2] == 0
    assert model.feature_importances_.sum() == pytest.approx(1)
    with pytest.warns(lw.LiftwoodWarning, match="'level'"):
        unseen = scores(model, rows.with_columns(level=pl.lit("z")))
    assert np.array_equal(unseen, scores(model, rows.with_columns(level=None)))


@either_kind
def test_saved_and_pickled_models_give_the_same_bits(kind, xy, tmp_path):
    model = kind(**SIZES).fit(*xy)
    model.save(tmp_path / "model.lw")
    for restored in (lw.load(tmp_path / "model.lw"), pickle.loads(pickle.dumps(model))):
        assert repr(restored) == repr(model)
        assert np.array_equal(scores(restored, xy[0]), scores(model, xy[0]))


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([-1, 7]),
        np.array([0.5, 2.5]),
        np.array(["left", "stayed"]),
        np.array(["left", "stayed"], dtype=object),
        pl.Series(["left", "stayed"], dtype=pl.Categorical),
        pl.Series(["left", "stayed"], dtype=pl.Enum(["stayed", "left", "unused"])),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_come_back_as_they_were_given(labels, xy, tmp_path):
    x, y = xy
    plain, model = (lw.BoostedClassifier(**SIZES).fit(x, each) for each in (y, labels[y]))
    model.save(tmp_path / "model.lw")
    for each in (model, lw.load(tmp_path / "model.lw")):
        assert each.classes_.tolist() == list(labels)
        assert each.predict(x).tolist() == list(labels[plain.predict(x)])
        assert np.array_equal(each.predict_proba(x), plain.predict_proba(x))
        assert each.score(x, labels[y]) > 0.85


@either_kind
def test_scikit_learn_can_clone_search_and_score(kind, xy, rng):
    model, (x, y), weights = kind(**SIZES).fit(*xy), xy, rng.random(1000)
    assert is_classifier(model) != is_regressor(model) == (kind is lw.BoostedRegressor)
    assert clone(model).get_params() == model.get_params()
    assert not hasattr(clone(model), "n_estimators_")
    metric = accuracy_score if is_classifier(model) else r2_score
    expected = metric(y, model.predict(x), sample_weight=weights)
    assert model.score(x, y, weights) == pytest.approx(expected)
    name = f"{kind.__name__.lower()}__min_samples_leaf"
    pipeline = make_pipeline(StandardScaler(), model)
    search = GridSearchCV(pipeline, {name: [900, 10]}, cv=3, error_score="raise").fit(x, y)
    assert search.best_params_ == {name: 10}


def test_scikit_learn_can_score_probabilities(xy):
    assert cross_val_score(lw.BoostedClassifier(**SIZES), *xy, scoring="roc_auc").min() > 0.8


@either_kind
def test_each_argument_changes_the_result(kind, rng):
    x = rng.random((2000, 3))
    y = (rng.normal(x.sum(axis=1), 0.2) > 1.5) * 1
    changes = {
        "n_estimators": 2,
        "learning_rate": 0.2,
        "max_leaf_nodes": 3,
        "early_stopping": False,
        "max_depth": 1,
        "min_samples_leaf": 300,
        "l2_regularization": 30,
        "validation_fraction": 0.95,
        "max_bins": 4,
        "random_state": 1,
    }
    assert kind().get_params().keys() == {*changes, "n_iter_no_change", "n_jobs", "progress"}
    usual = scores(kind(**SIZES).fit(x, y), x)
    for name, value in changes.items():
        assert not np.allclose(scores(kind(**SIZES | {name: value}).fit(x, y), x), usual), name
    hasty, patient = (kind(200, 0.1, 2, n_iter_no_change=n).fit(x, y) for n in (1, 50))
    assert hasty.n_estimators_ < patient.n_estimators_


@pytest.mark.parametrize(
    "wrong",
    [
        {"n_estimators": 0},
        {"learning_rate": 0},
        {"max_leaf_nodes": 1},
        {"early_stopping": "auto"},
        {"max_depth": -1},
        {"min_samples_leaf": 0.5},
        {"l2_regularization": -1},
        {"validation_fraction": 1},
        {"validation_fraction": 0.2, "early_stopping": False},
        {"n_iter_no_change": 5, "early_stopping": False},
        {"max_bins": 256},
        {"random_state": None},
        {"n_jobs": 0},
    ],
    ids=str,
)
def test_a_wrong_value_is_refused_by_name(wrong, xy):
    with pytest.raises(lw.LiftwoodError, match=next(iter(wrong))):
        lw.BoostedRegressor(**wrong).fit(*xy)


@either_kind
def test_bad_input_is_refused(kind, xy):
    x, y = xy
    for given, message in [
        ((x, y[1:]), "999"),
        ((x[:0], y[:0]), "no rows"),
        ((x, np.where(y, np.nan, 1)), "target"),
        ((x, np.column_stack([y, y])), "y"),
        ((x, y, y - 0.5), "sample_weight"),
        ((x, y, y * 0), "sample_weight"),
        ((x, y, y[1:]), "sample_weight"),
        ((x[:4], [0, 1, 0, 1]), "early_stopping=False"),
    ]:
        with pytest.raises(lw.LiftwoodError, match=message):
            kind().fit(*given)
    with pytest.raises(lw.LiftwoodError, match="not fitted"):
        kind().predict(x)
    with pytest.raises(lw.LiftwoodError, match="'x2'"):
        kind(**SIZES).fit(x, y).predict(x[:, :2])


@pytest.mark.parametrize("classes", [1, 3])
def test_a_classifier_needs_two_classes(classes, xy):
    with pytest.raises(lw.LiftwoodError, match=f"two classes.* has {classes}"):
        lw.BoostedClassifier().fit(xy[0], np.arange(1000) % classes)


@pytest.mark.parametrize("scale", [1e-300, 1e-30, 1e30, 1e200])
def test_predictions_follow_the_targets_scale(scale, xy, rng):
    x, y = xy[0], rng.normal(xy[1])
    usual, scaled = (lw.BoostedRegressor(**SIZES).fit(x, y * by).predict(x) for by in (1, scale))
    assert scaled / scale == pytest.approx(usual, abs=1e-5)


@either_kind
@pytest.mark.parametrize("event", [0, 9, 19])
def test_one_event_in_twenty_rows_with_idle_features(kind, event):
    rows = pl.DataFrame({"same": [1.0] * 20}).with_columns(gaps=pl.lit(None, pl.Float64))
    model = kind().fit(rows, (np.arange(20) == event) * 1)
    assert scores(model, rows) == pytest.approx(0.05, abs=0.02)
