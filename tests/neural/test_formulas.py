"""The networks' arithmetic against plain twins."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax

from liftwood.neural.architecture import Batch
from liftwood.neural.balance import imbalance
from liftwood.neural.latent import Latent
from liftwood.neural.layers import unpacked
from liftwood.neural.representation import Dragon

SHAPE = {"inputs": 3, "arms": 2, "trunk_sizes": (5,), "head_sizes": (4,)}


def random_weights(architecture, rng):
    start = architecture.start(rng, np.zeros(2), np.full(2, 0.5))
    weights = unpacked(architecture.layout(), start.astype(float))
    noisy = {name: each + rng.normal(0, 0.3, each.shape) for name, each in weights.items()}
    return noisy | {name: weights[name] for name in weights.keys() & {"draws"}}


def test_the_loss_of_dragonnet_is_the_published_one():
    rng, net = np.random.default_rng(0), Dragon(**SHAPE, is_binary=False)
    weights, x, y = random_weights(net, rng), rng.normal(size=(9, 3)), rng.normal(size=9)
    w = np.arange(9) % 2

    def dense(name, inputs, arm=None):
        own = 0 if arm is None else weights[f"{name}.departures"][arm]
        biases = weights[f"{name}.biases"]
        return inputs @ (weights[f"{name}.weights"] + own) + (
            biases[arm] if biases.ndim > 1 else biases
        )

    def elu(values):
        return np.where(values > 0, values, np.expm1(values))

    shared = elu(dense("trunk.0", x))
    q0, q1 = (dense("outcome.1", elu(dense("outcome.0", shared, a)), a)[:, 0] for a in (0, 1))
    q, g = np.where(w, q1, q0), softmax(dense("assignment.0", shared), axis=1)[:, 1]
    targeted = q + weights["epsilons"] * (w / (g + 0.01) - (1 - w) / (1 - g + 0.01))
    expected = np.mean((y - q) ** 2 - 2 * np.log(np.where(w, g, 1 - g)) + 3 * (y - targeted) ** 2)
    batch = Batch(x, np.array([1 - w, w]), y, np.ones(9), None)
    terms = {"propensity_weight": 2, "targeted_weight": 3}
    assert net.loss(np, weights, batch, terms) == pytest.approx(expected)
    assert net.outcomes(np, weights, x) == pytest.approx(np.array([q0, q1]))


@pytest.mark.parametrize("is_binary", [False, True])
def test_the_fixed_draws_of_cevae_agree_with_plain_sampling(is_binary):
    rng, count = np.random.default_rng(0), 40_000
    net = Latent(**SHAPE, is_binary=is_binary, latent_size=2, draws=1000, is_confounded=True)
    weights, x = random_weights(net, rng), rng.normal(size=(1, 3))
    shared, rows = net.represent(np, weights, np.repeat(x, count, axis=0)), np.arange(count)
    w = (rng.random(count) < softmax(net.arm_guess(np, weights, shared), axis=1)[:, 1]).astype(int)
    guess = net.outcome_guess(np, weights, shared)[w, rows, 0]
    spread = np.exp(4 * np.tanh(weights["guess_spreads"][w, 0] / 4))
    y = rng.random(count) < expit(guess) if is_binary else rng.normal(guess, spread)
    news = y - (expit(guess) if is_binary else guess)
    posterior = net.encoder(np, weights, np.column_stack([shared, news]))[w, rows]
    z = rng.normal(posterior[:, :2], np.exp(4 * np.tanh(posterior[:, 2:] / 4)))
    outputs = net.heads(np, weights, z)[..., 0]
    sampled = expit(outputs) if is_binary else outputs
    found = net.outcomes(np, weights, x)[:, 0]
    assert (np.abs(found - sampled.mean(axis=1)) < 0.08 * sampled.std(axis=1)).all()


def test_the_distances_agree_with_exact_ones():
    points = np.random.default_rng(0).normal(size=(40, 8)) + np.repeat([[0], [1]], 20, axis=0)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    control, treated, masses = points[:20], points[20:], np.repeat(np.eye(2), 20, axis=1)
    gap = np.sum((treated.mean(axis=0) - control.mean(axis=0)) ** 2)
    assert imbalance(np, "mmd", points, masses) == pytest.approx(gap)
    costs = cdist(treated, control)
    exact = costs[linear_sum_assignment(costs)].mean()
    assert exact < imbalance(np, "wasserstein", points, masses) < min(exact + 0.12, costs.mean())


@pytest.mark.parametrize("distance", ["mmd", "wasserstein"])
@pytest.mark.parametrize("present", [0, 1])
def test_an_arm_missing_from_a_batch_is_at_no_distance(distance, present):
    masses = np.zeros((2, 4), dtype=np.float32)
    masses[present] = 1
    assert imbalance(np, distance, np.eye(4, dtype=np.float32), masses) == 0
