"""Each kind of model, on simulations whose average effects are known."""

import numpy as np
import pytest

import liftwood as lw


def test_unequal_arms_are_each_compared_with_the_control_alone(model, rng):
    x, arm = rng.random((6000, 2)), rng.choice(3, 6000, p=[0.5, 0.25, 0.25])
    y = rng.normal(x[:, 0] + np.array([0, 1, 5])[arm], 0.3)
    effects = model.fit(x, y, treatment=arm, control=0).predict_array(x)
    assert effects.mean(axis=0) == pytest.approx([1, 5], abs=0.08)


@pytest.mark.parametrize("is_given", [True, False], ids=["given", "estimated"])
def test_confounding_is_removed(model, is_given, rng):
    x = rng.random((8000, 3))
    chance = 0.15 + 0.7 * x[:, 0]
    arm = rng.random(len(x)) < chance
    y = rng.normal(4 * x[:, 0] + 2 * arm * x[:, 1], 0.5)
    assert y[arm].mean() - y[~arm].mean() > 1.8
    model.fit(x, y, treatment=arm, propensity=chance if is_given else "estimate")
    effects = model.predict_array(x)
    assert effects.mean() == pytest.approx(1, abs=0.12)
    assert np.corrcoef(effects, x[:, 1])[0, 1] > 0.7


def test_given_propensities_may_rest_on_what_the_features_lack(model, rng):
    hidden, x = rng.random(8000), rng.random((8000, 2))
    chance = 0.15 + 0.7 * hidden
    arm = rng.random(len(x)) < chance
    y = rng.normal(10 + 3 * hidden + arm, 0.3)
    model.fit(x, y, treatment=arm, propensity=chance)
    assert model.predict_array(x).mean() == pytest.approx(1, abs=0.12)


def test_a_rare_outcome_with_most_rows_treated(meta_learner, rng):
    x, arm = rng.random((20_000, 2)), rng.random(20_000) < 0.85
    y = rng.random(len(x)) < 0.03 + 0.1 * arm * (x[:, 0] > 0.5)
    for learner in (None, lw.BoostedClassifier(40, 0.2, 4)):
        effects = meta_learner(learner).fit(x, y, treatment=arm).predict_array(x)
        assert effects.mean() == pytest.approx(0.05, abs=0.02)
        # The class transformation's target is then nearly the arm itself, which drowns the rest.
        if learner is None or meta_learner is not lw.TransformedOutcome:
            assert effects[x[:, 0] > 0.5].mean() > effects[x[:, 0] < 0.5].mean() + 0.03
