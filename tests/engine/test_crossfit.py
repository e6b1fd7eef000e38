"""Folds, held-out predictions, and which fits are shared."""

import copy

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

import liftwood as lw
from liftwood.engine import Recipe, Task, crossfit, learning
from liftwood.engine.outside import OutsideLearner
from liftwood.experiment.learning import NUISANCE, cross_fit

ROWS = 600
MEMORISERS = {
    "boosting": Recipe(rounds=20, learning_rate=1, max_leaves=256, min_leaf_rows=1),
    "scikit-learn": OutsideLearner(DecisionTreeRegressor(), "learner"),
}


def noise(rows_in_shop=1, **roles):
    """Rows of a shop share their arm, features and outcome."""
    rng, shop = np.random.default_rng(0), np.arange(ROWS) // rows_in_shop
    columns = {name: rng.normal(size=ROWS)[shop] for name in ("a", "b", "y")}
    arm = rng.choice(3, ROWS, p=[0.6, 0.3, 0.1])[shop]
    table = pl.DataFrame({**columns, "arm": arm, "shop": shop})
    named = {"treatment": "arm", "control": 0, "outcome": "y", "features": ["a", "b"]}
    return lw.Experiment(table, propensity="constant", **named, **roles)


def test_each_arm_is_dealt_out_evenly():
    experiment = noise()
    folds = cross_fit(experiment, 0, 1, 7).folds
    for arm in range(3):
        assert np.ptp(np.bincount(folds[experiment.arm_codes == arm], minlength=7)) <= 1
    assert np.mean(folds == cross_fit(experiment, 1, 1, 7).folds) < 0.25


@pytest.mark.parametrize("role", ["cluster", "id"])
def test_groups_stay_whole_and_each_fold_has_each_arm(role):
    experiment = noise(5, **{role: "shop"})
    folds = cross_fit(experiment, 0, 1, 4).folds
    assert not np.ptp(folds.reshape(-1, 5), axis=1).any()
    assert len(set(zip(folds, experiment.arm_codes, strict=True))) == 12


@pytest.mark.parametrize("learner", MEMORISERS.values(), ids=MEMORISERS)
def test_a_learner_that_memorises_knows_nothing_of_held_out_rows(learner):
    def correlation(experiment, is_crossed):
        task = Task(learner, experiment.outcomes, is_crossed=is_crossed)
        (fit,) = cross_fit(experiment, 0, 1, 4).fit(task)
        return np.corrcoef(fit.predictions, experiment.outcomes)[0, 1]

    assert correlation(noise(), False) > 0.95
    assert abs(correlation(noise(), True)) < 0.15
    assert correlation(noise(4), True) > 0.9
    assert abs(correlation(noise(4, cluster="shop"), True)) < 0.3


@pytest.mark.parametrize(
    "learner",
    [*MEMORISERS.values(), Recipe(additive=True, rounds=0)],
    ids=[*MEMORISERS, "additive"],
)
def test_a_folds_predictions_follow_the_other_folds_rows_of_the_task(learner):
    experiment = noise()
    folds, rows = cross_fit(experiment, 0, 1, 4), experiment.arm_codes == 0
    targets = np.where(rows, 10.0 * (folds.folds == 2), 1000)
    (fit,) = folds.fit(Task(learner, targets, rows=rows, is_crossed=True))
    assert fit.predictions[folds.folds == 2] == pytest.approx(0, abs=1e-4)
    assert fit.predictions[folds.folds != 2].mean() == pytest.approx(10 / 3, abs=1)


@pytest.fixture
def fits(monkeypatch):
    """Grows by one for each task of boosting, and each estimator, that is fitted."""
    seen, learn, fit = [], crossfit.learn, OutsideLearner.fit
    monkeypatch.setattr(
        crossfit, "learn", lambda rows, jobs, *rest: seen.extend(jobs) or learn(rows, jobs, *rest)
    )
    monkeypatch.setattr(OutsideLearner, "fit", lambda *given: seen.append(given) or fit(*given))
    return seen


@pytest.mark.parametrize("learner", [None, Ridge()], ids=["boosting", "scikit-learn"])
def test_learners_of_one_experiment_share_the_models_of_its_arms(learner, fits):
    experiment = noise()
    lw.TLearner(learner).fit(experiment)
    assert len(fits) == 3
    lw.XLearner(copy.deepcopy(learner)).fit(experiment)
    assert len(fits) == 3 + 4


def test_sharing_never_changes_a_result():
    rng = np.random.default_rng(1)
    table = noise().frame.with_columns(y=pl.Series(rng.normal(size=ROWS)) < pl.col("a"))
    experiment = lw.Experiment(table, treatment="arm", control=0, outcome="y", features=["a", "b"])
    boosting = {"n_estimators": 5, "early_stopping": False}
    learners = [Ridge(1), Ridge(300), None]
    learners += [lw.BoostedRegressor(**boosting), lw.BoostedClassifier(**boosting)]
    models = [
        *(kind(each) for kind in (lw.TLearner, lw.DRLearner, lw.RLearner) for each in learners),
        lw.DRLearner(random_state=1),
        lw.DRLearner(n_folds=3),
        lw.AutoUplift(),
        lw.UpliftForest("causal", 4, min_samples_leaf=10),
        lw.UpliftForest("causal", 4, min_samples_leaf=10, max_bins=4),
    ]
    shared = [model.fit(experiment).predict_array(table).tobytes() for model in models]
    for model, expected in zip(models, shared, strict=True):
        assert model.fit(copy.copy(experiment)).predict_array(table).tobytes() == expected, model
    assert len(set(shared)) == len(models)


def test_the_sides_of_a_split_share_nothing_with_their_parent(fits):
    experiment = noise()
    lw.TLearner(Ridge()).fit(experiment)
    for side in experiment.split(test_share=0.5):
        fits.clear()
        lw.TLearner(Ridge()).fit(side)
        assert [len(matrix) for _, matrix, *_ in fits] == side.arm_counts.tolist()


def test_a_learner_that_was_changed_in_place_is_fitted_again():
    experiment, model = noise(), lw.TLearner(Ridge(1))
    before = model.fit(experiment).predict_array(experiment)
    after = model.set_params(learner__alpha=1e9).fit(experiment).predict_array(experiment)
    assert after.std(axis=0).max() < 1e-4 < before.std(axis=0).min()


def test_many_rows_get_fewer_and_longer_steps_that_reach_as_far():
    assert NUISANCE.for_rows(100_000) == NUISANCE
    paced = NUISANCE.for_rows(800_000)
    assert (paced.rounds, paced.learning_rate, paced.patience) == (200, pytest.approx(0.3), 6)
    assert NUISANCE.for_rows(10**8).learning_rate == pytest.approx(0.5)
    chosen = lw.BoostedRegressor().recipe()
    assert chosen.for_rows(10**7) == chosen


def test_a_task_is_paced_by_its_own_rows(monkeypatch):
    monkeypatch.setattr(learning, "_ROWS_AT_OWN_PACE", ROWS // 8)
    experiment = noise()
    line, recipe = experiment.frame["a"].to_numpy(), Recipe(rounds=1, keeps_pace=True)

    def slope(rows):
        (fit,) = cross_fit(experiment, 0, 1).fit(Task(recipe, line, rows=np.arange(ROWS) < rows))
        return np.polyfit(line, fit.predictions, 1)[0]

    monkeypatch.setattr(learning, "_LONGEST_STEP", 0.19)
    assert slope(ROWS) == pytest.approx(0.19, rel=0.1)
    assert slope(ROWS // 8) < 0.1
