import numpy as np
import pytest
import sklearn
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import liftwood as lw

DEPTHS = [0, 2]


@pytest.fixture
def experiment(trial, rng):
    x = rng.random((1500, 3))
    return trial(x, np.where(x[:, 0] > 0.5, 0.3, -0.3), goal="min")


def forest(criterion="kl"):
    return lw.UpliftForest(criterion, n_estimators=5, max_features=None)


def pipeline():
    return Pipeline([("scale", StandardScaler()), ("model", forest())])


@pytest.mark.parametrize("model", [forest(), lw.UpliftTree("cts", n_reg=1.5)], ids=repr)
def test_a_clone_has_the_arguments_and_not_the_fit(model, experiment):
    copy = clone(model.fit(experiment))
    assert copy.get_params() == model.get_params()
    assert not hasattr(copy, "arms_")
    with pytest.raises(lw.LiftwoodError, match="no argument 'depth'"):
        copy.set_params(depth=3)


def test_x_and_y_give_the_model_that_the_experiment_does(campaign):
    x, y = campaign.to_sklearn()
    assert forest().fit(x, y).predict(x).equals(forest().fit(campaign).predict(x))


def test_a_pipeline_carries_the_goal(experiment):
    x, y = experiment.to_sklearn()
    fitted = pipeline().fit(x, y)
    assert fitted[-1].goal_ == "min"
    assert fitted.predict(x).equals(forest().fit(experiment).predict(x))


@pytest.mark.parametrize(
    ("model", "depth"),
    [(forest(), "max_depth"), (forest("cts"), "max_depth"), (pipeline(), "model__max_depth")],
    ids=["qini", "policy value", "pipeline"],
)
def test_a_search_prefers_the_trees_that_split(model, depth, experiment):
    search = GridSearchCV(model, {depth: DEPTHS}, cv=3, error_score="raise")
    assert search.fit(*experiment.to_sklearn()).best_params_ == {depth: 2}


def test_cross_validation_scores_are_the_mean_qini_of_the_held_out_rows(campaign):
    x, y = campaign.to_sklearn()
    train, test = next(KFold(2).split(x))
    roles = {"treatment": "offer", "control": "control", "outcome": "purchased"}
    held_out = lw.Experiment(campaign.frame[test], **roles)
    scores = forest().fit(x[train], y[train]).predict(x[test])
    by_arm = [lw.metrics.qini(held_out, scores, arm).value for arm in campaign.arms[1:]]
    assert cross_val_score(forest(), x, y, cv=KFold(2))[0] == pytest.approx(np.mean(by_arm))


@pytest.mark.parametrize("model", [forest(), pipeline()], ids=["alone", "pipeline"])
def test_metadata_routing_gives_the_same_scores(model, experiment):
    x, y = experiment.to_sklearn()
    params = {"treatment": experiment.arm_codes, "goal": "min"}
    with sklearn.config_context(enable_metadata_routing=True):
        routed = cross_val_score(model, x, experiment.outcomes, cv=3, params=params)
    assert routed == pytest.approx(cross_val_score(model, x, y, cv=3))


def test_routed_weights_and_propensities_reach_a_search(experiment, rng):
    x, arms, y = experiment.to_sklearn()[0], experiment.arm_codes, experiment.outcomes
    roles = {"sample_weight": rng.random(len(y)), "propensity": rng.uniform(0.4, 0.6, len(y))}
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(forest(), {"max_depth": DEPTHS}, cv=3, error_score="raise")
        search.fit(x, y, treatment=arms, **roles)
    direct = forest().set_params(max_depth=2).fit(x, y, treatment=arms, **roles)
    assert search.predict(x).equals(direct.predict(x))
