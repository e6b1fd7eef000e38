"""Each meta-learner on a linear model, against the published formulas in plain NumPy."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression

import liftwood as lw
from liftwood.experiment.learning import cross_fit
from liftwood.models.nuisance import Pair

ROWS, FOLDS = 900, 3


@dataclass
class Twin:
    """Each method gives one treated arm's effect in every row."""

    x: np.ndarray
    t: np.ndarray
    y: np.ndarray
    w: np.ndarray
    #: Arms x rows.
    e: np.ndarray
    folds: np.ndarray
    #: For each treated arm, with the overlap as an additive model of the features has it.
    r_weights: list[np.ndarray]

    def line(self, targets, weights, x=None):
        design, root = np.column_stack([np.ones(ROWS), self.x if x is None else x]), weights**0.5
        return np.linalg.lstsq(design * root[:, None], targets * root)[0]

    def regress(self, targets, weights):
        intercept, *slopes = self.line(targets, weights)
        return intercept + self.x @ slopes

    def crossed(self, weights):
        by_fold = [self.regress(self.y, weights * (self.folds != fold)) for fold in range(FOLDS)]
        return np.choose(self.folds, by_fold)

    def of(self, arm):
        """Models of an arm are weighted to resemble all rows."""
        return (self.t == arm) * self.w / self.e[arm]

    def pair(self, k):
        return np.isin(self.t, (0, k)) * self.w, self.e[k] / (self.e[k] + self.e[0])

    def SLearner(self, k):
        weights = sum(self.of(a) * np.sum(self.t == a) / self.of(a).sum() for a in range(3))
        x = np.column_stack([self.x, self.t == 1, self.t == 2])
        return np.full(ROWS, self.line(self.y, weights, x)[k - 3])

    def TLearner(self, k):
        return self.regress(self.y, self.of(k)) - self.regress(self.y, self.of(0))

    def XLearner(self, k):
        control, treated = (self.regress(self.y, self.of(arm)) for arm in (0, k))
        a = self.regress(self.y - control, self.of(k))
        b = self.regress(treated - self.y, self.of(0))
        g = self.pair(k)[1]
        return g * b + (1 - g) * a

    def RLearner(self, k):
        weights, e = self.pair(k)
        centred = (self.t == k) - e
        assert np.abs(self.r_weights[k - 1] - weights).mean() < 0.01
        targets = (self.y - self.crossed(weights)) / centred
        return self.regress(targets, self.r_weights[k - 1] * centred**2)

    def DRLearner(self, k):
        def scores(arm):
            mean = self.crossed(self.of(arm))
            # Under weights, each arm is made to stand for all rows.
            scale = self.w.sum() / self.of(arm).sum() if np.ptp(self.w) else 1
            return mean + scale * (self.t == arm) * (self.y - mean) / self.e[arm]

        return self.regress(scores(k) - scores(0), self.w)

    def TransformedOutcome(self, k):
        weights, e = self.pair(k)
        weights = weights / (self.e[0] + self.e[k])
        centred = self.y - np.average(self.y, weights=weights)
        return self.regress(centred * ((self.t == k) - e) / (e * (1 - e)), weights)


def drawn(rng, by_row, weighted, binary=False):
    x = rng.normal(size=(ROWS, 2))
    odds = np.array([[2], [1], [0.7]]) * np.exp(np.outer([0, 0.4, -0.3], x[:, 0]) * by_row)
    e = odds / odds.sum(axis=0)
    t = (rng.random(ROWS) > e.cumsum(axis=0)[:-1]).sum(axis=0)
    y = rng.normal(x[:, 0] ** 2 + t * (1 + np.sin(2 * x[:, 1])))
    y, w = (y > 1) * 1.0 if binary else y, rng.uniform(0.2, 3, ROWS) ** weighted
    experiment = lw.Experiment(
        pl.DataFrame({"a": x[:, 0], "b": x[:, 1], "t": t, "y": y}),
        treatment="t",
        control=0,
        outcome="y",
        exclude=[],
        weight=w if weighted else None,
        propensity={1: e[1], 2: e[2]},
    )
    folds = cross_fit(experiment, 0, 1, FOLDS)
    r_weights = [pair.weights * w.mean() for pair in Pair.all_of(experiment, folds)]
    return experiment, Twin(x, t, y, w, e, folds.folds, r_weights)


@pytest.mark.parametrize("by_row", [False, True], ids=["constant", "by row"])
@pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])
def test_against_the_twin(meta_learner, by_row, weighted, rng):
    experiment, twin = drawn(rng, by_row, weighted)
    settings = {"n_folds": FOLDS} if meta_learner in (lw.RLearner, lw.DRLearner) else {}
    found = meta_learner(LinearRegression(), **settings).fit(experiment).predict_array(experiment)
    expected = np.column_stack([getattr(twin, meta_learner.__name__)(k) for k in (1, 2)])
    assert found == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("by_row", [False, True], ids=["constant", "by row"])
def test_the_x_learners_propensity_multiplies_the_model_of_the_control_rows(by_row, rng):
    """With one linear model for both stages the two agree, so here the last is a constant."""
    experiment, twin = drawn(rng, by_row, True)
    model = lw.XLearner(LinearRegression(), effect_learner=DummyRegressor()).fit(experiment)
    for k in (1, 2):
        control, treated = (twin.regress(twin.y, twin.of(arm)) for arm in (0, k))
        a = np.average(twin.y - control, weights=twin.of(k))
        b = np.average(treated - twin.y, weights=twin.of(0))
        g = twin.pair(k)[1]
        # Chances that vary are predicted from the features, and so are close but not exact.
        tolerance = abs(a - b) * (0.1 if by_row else 1e-6)
        found = model.predict_array(experiment, k)
        assert found == pytest.approx(g * b + (1 - g) * a, abs=tolerance)


def test_the_class_transformation(rng):
    experiment, twin = drawn(rng, True, True, binary=True)
    learner = LogisticRegression(C=1e9, tol=1e-10)
    model = lw.TransformedOutcome(learner).fit(experiment)
    for k in (1, 2):
        weights = twin.of(0) + twin.of(k)
        learner.fit(twin.x, twin.y == (twin.t == k), weights)
        expected = 2 * learner.predict_proba(twin.x)[:, 1] - 1
        assert model.predict_array(experiment, k) == pytest.approx(expected, abs=1e-5)
