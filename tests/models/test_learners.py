"""What a meta-learner does with the learners that it is given."""

import pickle

import numpy as np
import polars as pl
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier, XGBRegressor

import liftwood as lw

TREES = {"n_estimators": 15, "max_depth": 2, "learning_rate": 0.3, "n_jobs": 1}
LEARNERS = [
    LGBMRegressor(verbose=-1, **TREES),
    LGBMClassifier(verbose=-1, **TREES),
    XGBRegressor(**TREES),
    XGBClassifier(**TREES),
    make_pipeline(StandardScaler(), Ridge()),
    LogisticRegression(),
]


@pytest.fixture
def untidy(trial, rng):
    """An experiment with text and gaps, and its true effects."""
    region = pl.Series(["north", "süd", "a [b]", None]).gather(rng.integers(0, 4, 3000))
    age = pl.Series(rng.integers(18, 80, 3000)).scatter(np.arange(0, 3000, 5), None)
    effect = 0.4 * (region == "süd").fill_null(False) - 0.3 * age.is_null()
    return trial({"region": region, "age <years>": age}, effect), effect.to_numpy()


@pytest.mark.parametrize("learner", LEARNERS, ids=lambda learner: type(learner).__name__)
def test_real_learners_on_text_and_gaps(meta_learner, learner, untidy, tmp_path):
    experiment, truth = untidy
    model = meta_learner(learner).fit(experiment)
    effects = model.predict_array(experiment)
    assert effects.mean() == pytest.approx(truth.mean(), abs=0.05)
    # A linear model gives the arm one coefficient, whatever the row.
    if meta_learner is not lw.SLearner or hasattr(learner, "n_estimators"):
        assert np.sqrt(np.mean((effects - truth) ** 2)) < truth.std() / 2
    assert not hasattr(learner, "n_features_in_")
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict_array(experiment), effects)
    with pytest.raises(lw.LiftwoodError, match=r"cannot hold .* Pickle the model"):
        model.save(tmp_path / "model.lw")
    assert not list(tmp_path.iterdir())


def test_a_classifier_gives_probabilities(trial, rng):
    experiment = trial(rng.random((4000, 1)), 0.2, baseline=0.1)
    outcomes = lw.TLearner(LogisticRegression()).fit(experiment).predict_outcomes(experiment)
    assert np.abs(outcomes.to_numpy() - [0.1, 0.3]).max() < 0.06


def test_a_few_infinities_do_not_flatten_a_linear_learner(trial, rng):
    x = rng.random(4000)
    experiment = trial({"x": np.where(x > 0.998, np.inf, x)}, 0.6 * x - 0.3)
    effects = lw.TLearner(Ridge()).fit(experiment).predict_array(pl.DataFrame({"x": [0.0, 1.0]}))
    assert effects[1] - effects[0] > 0.3


@pytest.fixture
def never_fitted(monkeypatch):
    def fail(*_):
        pytest.fail("something was fitted before the refusal")

    monkeypatch.setattr("liftwood.engine.CrossFit.fit", fail)


@pytest.mark.usefixtures("never_fitted")
def test_weights_need_a_learner_that_takes_them(meta_learner, trial, rng):
    experiment = trial(rng.random((300, 2)), 0.1, weight=rng.random(300))
    with pytest.raises(lw.LiftwoodError, match="KNeighborsRegressor takes no sample_weight"):
        meta_learner(KNeighborsRegressor()).fit(experiment)


@pytest.mark.usefixtures("never_fitted")
@pytest.mark.parametrize(
    ("unfitted", "message"),
    [
        (lw.RLearner(KNeighborsRegressor()), "weighted regression"),
        (lw.RLearner(effect_learner=KNeighborsRegressor()), "effect_learner=KNeighbors"),
        (lw.TransformedOutcome(KNeighborsClassifier()), "takes no sample_weight"),
        (lw.TLearner(LinearSVC()), "no predict_proba"),
        (lw.TLearner(Ridge), "must be an instance"),
        (lw.TLearner("ridge"), "must be an instance"),
        (lw.TLearner(lw.UpliftTree()), "learner"),
        (lw.XLearner(effect_learner=LogisticRegression()), "effects are amounts"),
        (lw.TLearner(Ridge(), n_folds=3), "n_folds does nothing"),
        (lw.DRLearner(n_folds=1), "n_folds"),
        (lw.DRLearner(random_state=-1), "random_state"),
        (lw.TLearner(lw.BoostedRegressor(max_bins=9)), "max_bins"),
        (lw.TLearner(lw.BoostedRegressor(validation_fraction=0.3)), "validation_fraction"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_what_cannot_work_is_refused_before_any_fitting(unfitted, message, trial, rng):
    with pytest.raises(lw.LiftwoodError, match=message):
        unfitted.fit(trial(rng.random((300, 2)), 0.1))


def test_a_classifier_needs_an_outcome_of_0_and_1(meta_learner, rng):
    x, y, arm = rng.random((99, 2)), rng.integers(0, 3, 99), np.arange(99) % 2
    with pytest.raises(lw.LiftwoodError, match="is a classifier"):
        meta_learner(LogisticRegression()).fit(x, y, treatment=arm)


@pytest.mark.parametrize("propensity", [None, {1: 0.5}], ids=["observed", "stated"])
def test_a_learner_without_weights_works_where_none_are_needed(propensity, trial, rng):
    experiment = trial(rng.random((2000, 1)), 0.3, propensity=propensity)
    for kind in (lw.SLearner, lw.TLearner, lw.XLearner, lw.DRLearner, lw.TransformedOutcome):
        effects = kind(KNeighborsRegressor(30)).fit(experiment).predict_array(experiment)
        assert effects.mean() == pytest.approx(0.3, abs=0.07)


def test_a_search_reaches_the_learners_arguments(untidy):
    unfitted = lw.TLearner(lw.BoostedRegressor(20, 0.3, 4))
    grid = {"learner__min_samples_leaf": [5000, 20]}
    search = GridSearchCV(unfitted, grid, cv=2, error_score="raise").fit(*untidy[0].to_sklearn())
    assert search.best_estimator_.learner.min_samples_leaf == 20
    assert search.cv_results_["mean_test_score"][0] == pytest.approx(0)
    nested = lw.RLearner(effect_learner=make_pipeline(Ridge()))
    changed = clone(nested).set_params(effect_learner__ridge__alpha=7)
    assert (changed.effect_learner[0].alpha, nested.effect_learner[0].alpha) == (7, 1)
    with pytest.raises(lw.LiftwoodError, match="learner__alpha cannot be set"):
        nested.set_params(learner__alpha=1)


def test_each_argument_changes_the_result(meta_learner, untidy):
    def effects(**settings):
        return meta_learner(**{"n_folds": 3} | settings).fit(untidy[0]).predict_array(untidy[0])

    stumps = lw.BoostedRegressor(3, 0.5, 2)
    changes = {"learner": stumps, "effect_learner": stumps, "n_folds": 2, "random_state": 1}
    usual = effects()
    for name in meta_learner().get_params().keys() - {"n_jobs", "progress"}:
        assert not np.allclose(effects(**{name: changes[name]}), usual), name


def test_the_seed_reaches_a_learner_that_has_none_of_its_own(untidy):
    def effects(own, seed):
        learner = RandomForestRegressor(2, max_depth=3, random_state=own)
        model = lw.TLearner(learner, random_state=seed)
        return model.fit(untidy[0]).predict_array(untidy[0]).tobytes()

    assert effects(None, 0) == effects(0, 1) != effects(None, 1)


@pytest.mark.parametrize("kind", [lw.RLearner, lw.TransformedOutcome])
def test_models_of_effects_alone_name_those_that_give_outcomes(kind, untidy):
    with pytest.raises(lw.LiftwoodError, match="AutoUplift"):
        kind(Ridge()).fit(untidy[0]).predict_outcomes(untidy[0])


def test_the_dr_learner_survives_a_wrong_outcome_model_under_weights_that_favour_an_arm():
    random = np.random.default_rng(0)
    x, arm = random.normal(size=(20_000, 1)), random.integers(2, size=20_000)
    y = arm * x[:, 0] + random.normal(size=20_000)
    model = lw.DRLearner(learner=DummyRegressor(), effect_learner=LinearRegression())
    model.fit(x, y, treatment=arm, sample_weight=1 + 4 * arm, propensity="constant")
    assert model.predict_array(np.array([[-1.0], [1.0]])) == pytest.approx([-1, 1], abs=0.06)
