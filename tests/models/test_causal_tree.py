"""The honest causal tree, against the expression of Athey and Imbens."""

import numpy as np
import pytest

import liftwood as lw

ROWS, LEAF, ARM_ROWS = 160, 10, 3


def fitted(x, y, arm, depth, share):
    tree = lw.UpliftTree("causal", depth, LEAF, min_samples_treatment=ARM_ROWS, honest_share=share)
    return tree.fit(x, y, treatment=arm, propensity="constant")


def estimating_rows(x, arm, share):
    """The halves do not depend on the outcomes, so each row's can spell its number in binary."""
    found = np.zeros(ROWS, dtype=bool)
    for rows in np.split(np.arange(ROWS), 8):
        y = np.zeros(ROWS)
        y[rows] = 2.0 ** np.arange(len(rows))
        means = fitted(x, y, arm, 0, share).predict_outcomes(x[:1]).row(0)
        total = round(np.dot(means, np.bincount(arm) * share))
        found[rows] = total >> np.arange(len(rows)) & 1
    return found


def twin(x, y, arm, estimating, depth):
    growing, p = ~estimating, arm.mean()
    penalty = 1 / growing.sum() + 1 / estimating.sum()

    def arms(rows):
        return y[rows & (arm == 0)], y[rows & (arm == 1)]

    def worth(node):
        control, treated = arms(node & growing)
        size = len(control) + len(treated)
        if size < LEAF or min(len(control), len(treated)) < ARM_ROWS:
            return -np.inf
        variance = treated.var(ddof=1) / p + control.var(ddof=1) / (1 - p)
        return size * (treated.mean() - control.mean()) ** 2 / growing.sum() - penalty * variance

    def grow(node, inherited, depth):
        control, treated = arms(node & estimating)
        effect = treated.mean() - control.mean() if len(control) and len(treated) else inherited
        cuts = [values <= edge for values in x.T for edge in np.unique(values[node & growing])]
        cut = max(cuts, key=lambda cut: worth(node & cut) + worth(node & ~cut))
        if depth == 0 or worth(node & cut) + worth(node & ~cut) <= worth(node):
            return node * effect
        return grow(node & cut, effect, depth - 1) + grow(node & ~cut, effect, depth - 1)

    return grow(np.ones(ROWS, dtype=bool), None, depth)


@pytest.mark.filterwarnings("ignore:No split was found")
@pytest.mark.parametrize("share", [0.5, 0.25])
def test_against_the_twin(share, rng):
    x, arm = rng.integers(0, 4, (ROWS, 3)), rng.permutation(np.arange(ROWS) < 64) * 1
    estimating, leaves = estimating_rows(x, arm, share), set()
    assert np.bincount(arm[estimating]).tolist() == [96 * share, 64 * share]
    for strength in np.linspace(0, 1, 12):
        y = rng.normal(0.3 * x[:, 2] + strength * arm * (x[:, 0] - x[:, 1]), 1 + arm)
        tree = fitted(x, y, arm, 3, share)
        assert tree.predict_array(x) == pytest.approx(twin(x, y, arm, estimating, 3), abs=1e-9)
        leaves |= set(tree.leaf_counts_)
    assert len(leaves) >= 3
