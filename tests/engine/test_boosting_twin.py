"""Boosting against a plain NumPy twin, and against LightGBM."""

import lightgbm
import numpy as np
import pytest
from sklearn.metrics import log_loss, mean_squared_error

import liftwood as lw

either_loss = pytest.mark.parametrize("logistic", [False, True], ids=["squared", "logistic"])


def sigmoid(scores):
    return 1 / (1 + np.exp(-scores))


def leaves_of(x, gradients, hessians, most_leaves, max_depth, l2, min_rows):
    """Masks of rows. The leaf whose best split gains most is split first."""

    def fall(rows):
        return gradients[rows].sum() ** 2 / (hessians[rows].sum() + l2)

    def splits(node):
        least = min_rows * hessians.mean()
        for values in x.T:
            for edge in np.unique(values[node])[:-1]:
                sides = node & (values <= edge), node & (values > edge)
                if min(hessians[side].sum() for side in sides) >= least:
                    yield sum(map(fall, sides)) - fall(node), sides

    leaves = [(np.ones(len(x), dtype=bool), 0)]
    while len(leaves) < most_leaves:
        options = [
            (gain, at, sides)
            for at, (node, depth) in enumerate(leaves)
            if depth != max_depth
            for gain, sides in splits(node)
            if gain > 0
        ]
        if not options:
            break
        _, at, sides = max(options, key=lambda option: option[0])
        _, depth = leaves.pop(at)
        leaves += [(side, depth + 1) for side in sides]
    return [node for node, _ in leaves]


def twin(x, y, weights, logistic, max_depth=None, l2_regularization=0, min_samples_leaf=1):
    weights, mean = weights / weights.mean(), np.average(y, weights=weights)
    scores = np.full(len(y), np.log(mean / (1 - mean)) if logistic else mean)
    for _ in range(4):
        means = sigmoid(scores) if logistic else scores
        gradients = weights * (y - means)
        hessians = weights * (means * (1 - means) if logistic else 1)
        limits = max_depth, l2_regularization, min_samples_leaf
        for leaf in leaves_of(x, gradients, hessians, 6, *limits):
            step = gradients[leaf].sum() / (hessians[leaf].sum() + l2_regularization)
            scores[leaf] += 0.3 * step
    return sigmoid(scores) if logistic else scores


def ours(x, y, weights, logistic, at=None, **settings):
    kind = lw.BoostedClassifier if logistic else lw.BoostedRegressor
    settings = {"n_estimators": 4, "learning_rate": 0.3, "max_leaf_nodes": 6} | settings
    model = kind(early_stopping=False, **{"min_samples_leaf": 1} | settings).fit(x, y, weights)
    at = x if at is None else at
    return model.predict_proba(at)[:, 1] if logistic else model.predict(at)


def drawn(logistic, rows=600, values=6):
    rng = np.random.default_rng(3)
    x = rng.integers(0, values, (rows, 3))
    a, b, c = (6 * x / values).T
    signal = np.sin(a) + 0.2 * (b - 2) * (c - 3)
    y = (rng.random(rows) < sigmoid(signal)) * 1.0 if logistic else rng.normal(40 + signal)
    return x, y, rng.integers(1, 4, rows)


@either_loss
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("settings", [{}, {"l2_regularization": 25.0}, {"max_depth": 2}], ids=str)
def test_against_the_twin(logistic, weighted, settings):
    x, y, weights = drawn(logistic)
    found = ours(x, y, weights if weighted else None, logistic, **settings)
    expected = twin(x, y, weights if weighted else np.ones(len(y)), logistic, **settings)
    assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("features", [*range(4, 18), 31, 47, 129, 300])
def test_constant_features_change_nothing_at_any_width(features):
    x, y, _ = drawn(False)
    wide = np.zeros((len(x), features), dtype=int)
    wide[:, [0, features // 2, -1]] = x
    expected = twin(x, y, np.ones(len(y)), False, min_samples_leaf=40)
    assert ours(wide, y, None, False, min_samples_leaf=40) == pytest.approx(expected, abs=1e-4)


def test_leaves_keep_their_size():
    x, y, _ = drawn(False)
    expected = twin(x, y, np.ones(len(y)), False, min_samples_leaf=90)
    assert ours(x, y, None, False, min_samples_leaf=90) == pytest.approx(expected, abs=1e-4)


@either_loss
def test_weights_are_repeated_rows(logistic):
    x, y, weights = drawn(logistic)
    weights -= 1
    repeated = ours(x.repeat(weights, axis=0), y.repeat(weights), None, logistic, at=x)
    assert ours(x, y, weights, logistic) == pytest.approx(repeated, abs=1e-4)


@either_loss
def test_held_out_loss_is_near_lightgbms(logistic):
    x, y, _ = drawn(logistic, rows=20_000, values=1000)
    (x, new_x), (y, new_y) = np.split(x, 2), np.split(y, 2)
    found = ours(x, y, None, logistic, new_x, n_estimators=40, min_samples_leaf=20)
    settings = {"objective": "binary" if logistic else "l2", "num_threads": 1, "verbose": -1}
    settings |= {"num_leaves": 6, "learning_rate": 0.3}
    theirs = lightgbm.train(settings, lightgbm.Dataset(x, y), 40).predict(new_x)
    loss = log_loss if logistic else mean_squared_error
    assert loss(new_y, found) < 1.015 * loss(new_y, theirs)


@either_loss
@pytest.mark.parametrize("early_stopping", [False, True])
def test_threads_that_share_a_tree_give_the_same_bits(logistic, early_stopping):
    x, y, weights = drawn(logistic, rows=70_000, values=1000)
    kind = lw.BoostedClassifier if logistic else lw.BoostedRegressor
    models = [kind(8, 0.3, 15, early_stopping, n_jobs=n).fit(x, y, weights) for n in (1, 2, 3)]
    scores = [model.predict_proba(x) if logistic else model.predict(x) for model in models]
    assert len({each.tobytes() for each in scores}) == 1
    assert len(np.unique(scores[0])) > 100
