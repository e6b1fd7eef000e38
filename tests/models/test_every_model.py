"""The properties of `check_model`, for each kind of model and of experiment."""

from functools import cache

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB

import liftwood as lw
from liftwood.testing import check_model
from liftwood.testing.simulation import Shape, simulate

KINDS = ("float", "string", "large_integer", "boolean")


@cache
def experiment(arms, binary, *, weights=False, propensity="constant", clusters=False):
    shape = Shape(
        rows=700,
        arms=("c", "b", "a")[:arms],
        binary=binary,
        goal="max" if binary else "min",
        features=KINDS,
        weights=weights,
        propensities=propensity != "constant",
    )
    drawn = simulate(shape, seed=arms)
    chances = {arm: f"chance_{code}" for code, arm in enumerate(shape.arms) if code}
    return lw.Experiment(
        drawn.frame.with_columns(shop=np.arange(len(drawn)) // 5),
        treatment="arm",
        control="c",
        outcome="outcome",
        features=KINDS,
        goal=shape.goal,
        weight=drawn.weight,
        cluster="shop" if clusters else None,
        propensity=chances if propensity == "given" else propensity,
    )


@pytest.mark.parametrize(
    "roles",
    [
        {"arms": 3, "binary": True},
        {"arms": 2, "binary": False, "weights": True, "clusters": True},
        {"arms": 3, "binary": False, "propensity": "given"},
        {"arms": 2, "binary": True, "propensity": "estimate"},
    ],
    ids=["three arms", "weighted clusters", "given", "estimate"],
)
def test_with_the_default_learners(model, roles):
    check_model(model, experiment(**roles))


def test_with_a_scikit_learn_regressor(meta_learner):
    rows = experiment(3, False, weights=True, propensity="given", clusters=True)
    check_model(meta_learner(Ridge()), rows)


def test_with_a_scikit_learn_classifier(meta_learner):
    check_model(meta_learner(GaussianNB()), experiment(2, True))


def test_with_plain_boosting(meta_learner):
    learner = lw.BoostedRegressor(5, 0.3, 4, early_stopping=False)
    check_model(meta_learner(learner), experiment(3, False))
