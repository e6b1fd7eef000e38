"""Each estimator against its formula, written out plainly."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special

from liftwood.drift.matching import match_nearest
from liftwood.effects import estimators
from liftwood.effects.sample import Sample

RANDOM = np.random.default_rng(0)
E = RANDOM.uniform(0.1, 0.9, 500)
W = (RANDOM.random(500) < E).astype(np.uint8)
Y = 1.0 * (RANDOM.random(500) < 0.1 + 0.4 * E + 0.3 * W)
MU = np.array([0.2 + 0.2 * E, 0.3 + 0.3 * E]) + RANDOM.uniform(0, 0.1, (2, 500))
SAMPLE = Sample(W, Y, np.ones(500), None, np.array([1 - E, E]), np.zeros(2), MU)


def found(estimator, on_treated=False):
    value, influences = estimator(estimators.Contrast(SAMPLE, 1, on_treated)).effect
    return value, np.linalg.norm(influences)


def test_aipw():
    inverse = np.array([(1 - W) / (1 - E), W / E])
    scores = MU + inverse / inverse.mean(axis=1, keepdims=True) * (Y - MU)
    value, stderr = found(estimators.aipw)
    assert value == pytest.approx((scores[1] - scores[0]).mean())
    assert stderr == pytest.approx((scores[1] - scores[0]).std() / 500**0.5, rel=0.02)


def test_tmle():
    levers, offsets = np.array([1 / (1 - E), 1 / E]), special.logit(MU)

    def targeted(steps):
        return special.expit(offsets + steps[:, None] * levers)

    def scores(steps):
        return (np.array([1 - W, W]) * levers * (Y - targeted(steps))).sum(axis=1)

    control, treated = targeted(optimize.root(scores, np.zeros(2)).x)
    curve = W / E * (Y - treated) - (1 - W) / (1 - E) * (Y - control) + treated - control
    value, stderr = found(estimators.tmle)
    assert value == pytest.approx((treated - control).mean())
    assert stderr == pytest.approx(curve.std() / 500**0.5, rel=0.05)


def test_dml():
    w, y = W - E, Y - (E * MU[1] + (1 - E) * MU[0])
    theta = w @ y / (w @ w)
    value, stderr = found(estimators.dml)
    assert value == pytest.approx(theta, rel=0.02)
    assert stderr == pytest.approx(np.linalg.norm(w * (y - theta * w)) / (w @ w), rel=0.02)


def test_matching_on_the_treated():
    scores, errors = special.logit(E), Y - MU[0]
    nearest = np.abs(scores[W == 1, None] - scores[W == 0]).argmin(axis=1)
    expected = (errors[W == 1] - errors[W == 0][nearest]).mean()
    assert found(estimators.matching, on_treated=True)[0] == pytest.approx(expected)


POINTS = st.lists(st.tuples(st.integers(-5, 5), st.integers(1, 3)), min_size=1, max_size=12)


@given(POINTS, POINTS)
def test_equally_near_rows_share_a_match(pool, targets):
    (pool, sizes), (targets, weights) = (np.array(each, float).T for each in (pool, targets))
    distances = np.abs(targets[:, None] - pool)
    claims = sizes * (distances == distances.min(axis=1, keepdims=True))
    expected = weights @ (claims / claims.sum(axis=1, keepdims=True))
    assert match_nearest(pool, sizes, targets, weights) == pytest.approx(expected)
