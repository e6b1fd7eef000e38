"""UpliftTree against a brute-force tree, written from the published formulas."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl
import pytest

import liftwood as lw

TIE = 1e-10


def entropy(s):
    return -s * np.log2(s) - (1 - s) * np.log2(1 - s)


def gini(s):
    return 2 * s * (1 - s)


#: Each divergence, and the impurity in its normaliser.
MEASURES = {
    "kl": (lambda p, q: p * np.log2(p / q) + (1 - p) * np.log2((1 - p) / (1 - q)), entropy),
    "chi2": (lambda p, q: (p - q) ** 2 / q + (p - q) ** 2 / (1 - q), gini),
    "euclidean": (lambda p, q: 2 * (p - q) ** 2, gini),
}


@dataclass
class Twin:
    """A node is a mask over the rows. The arguments mean what they do for UpliftTree."""

    x: np.ndarray
    arm: np.ndarray
    y: np.ndarray
    w: np.ndarray
    criterion: str
    goal: str
    max_depth: int
    min_samples_leaf: int
    min_samples_treatment: int = 1
    min_split: int = 1
    n_reg: float = 0
    control_weight: float = 1
    normalize: bool = True
    min_child_share: float = 0

    def by_arm(self, node, values=None):
        values = None if values is None else values[node]
        return np.bincount(self.arm[node], values, self.arm.max() + 1)

    def means(self, node, prior=0, prior_rows=0):
        total, weight = self.by_arm(node, self.w * self.y), self.by_arm(node, self.w)
        with np.errstate(invalid="ignore"):
            return (total + prior_rows * prior) / (weight + prior_rows)

    def estimates(self, node, parent):
        if self.criterion == "cts":
            shrunk = self.means(node, parent, self.n_reg)
            return np.where(self.by_arm(node) < self.min_split, parent, shrunk)
        means, is_thin = self.means(node), self.by_arm(node) < self.min_samples_treatment
        return np.where(is_thin, means[0] + parent - parent[0], means)

    def cts_gain(self, left, right, parent):
        sign = 1 if self.goal == "max" else -1
        best = [(sign * self.estimates(side, parent)).max() for side in (left, right)]
        after = np.average(best, weights=[self.w[left].sum(), self.w[right].sum()])
        return after - (sign * parent).max()

    def divergence_gain(self, left, right, treated):
        divergence, impurity = MEASURES[self.criterion]
        a, arms = self.control_weight if len(treated) > 1 else 1, [0, *treated]
        sizes, lefts = self.by_arm(left | right, self.w), self.by_arm(left, self.w)
        n, n_treated = sizes[arms].sum(), sizes[treated].sum()
        shares = sizes / n_treated
        laplace_rows = 2 * np.isin(self.y, (0, 1)).all()

        def apart(node):
            p = self.means(node, 0.5, laplace_rows)
            control = sum(shares[i] * divergence(p[i], p[0]) for i in treated)
            pairs = product(treated, treated)
            others = sum(shares[i] * shares[j] * divergence(p[i], p[j]) for i, j in pairs)
            return a * control + (1 - a) * others

        share = lefts[arms].sum() / n
        gain = share * apart(left) + (1 - share) * apart(right) - apart(left | right)
        s, pooled = (lefts + 1) / (sizes + 2), (lefts[treated].sum() + 1) / (n_treated + 2)
        normaliser = (
            a * impurity(n_treated / n) * divergence(pooled, s[0])
            + (1 - a)
            * sum(
                impurity(sizes[i] / (sizes[i] + sizes[0])) * divergence(s[i], s[0]) for i in treated
            )
            + sum(sizes[i] / n * impurity(s[i]) for i in arms)
            + 1 / 2
        )
        return gain / normaliser if self.normalize else gain

    def significance_gain(self, left, right, treated):
        """F for the arm-by-side terms, from two least-squares fits, per row."""
        node = left | right
        arms = (self.arm[:, None] == np.unique(self.arm[node]))[node]
        cells = (left[:, None] & (self.arm[:, None] == [0, *treated]))[node]
        root = np.sqrt(self.w[node])

        def squared_error(*columns):
            design, target = np.column_stack(columns) * root[:, None], self.y[node] * root
            return np.sum((target - design @ np.linalg.lstsq(design, target)[0]) ** 2)

        full, additive = squared_error(arms, cells), squared_error(arms, cells.any(axis=1))
        freedom = node.sum() - (self.arm.max() + 1) - cells.shape[1]
        return (additive - full) / len(treated) / (full / freedom) / node.sum()

    def gain(self, left, right, parent):
        """None if the split is not allowed."""
        counts = self.by_arm(left | right)
        least = max(self.min_samples_leaf, self.min_child_share * counts.sum())
        if min(left.sum(), right.sum()) < least:
            return None
        if self.criterion == "cts":
            gain = self.cts_gain(left, right, parent)
            return gain if counts.max() >= self.min_split and gain >= -TIE else None
        # An arm that is too small to be on both sides takes no part.
        arms = list(np.flatnonzero(counts >= 2 * self.min_samples_treatment))
        smaller = np.minimum(self.by_arm(left), self.by_arm(right))
        if 0 not in arms or len(arms) < 2 or smaller[arms].min() < self.min_samples_treatment:
            return None
        score = self.divergence_gain if self.criterion in MEASURES else self.significance_gain
        gain = score(left, right, arms[1:])
        return gain if gain > TIE else None

    def candidates(self, node):
        for values in self.x.T:
            missing = node & np.isnan(values)
            cuts = [node & (values <= edge) for edge in np.unique(values[node & ~missing])[:-1]]
            if missing.any():
                yield from (missing | cut for cut in [missing, *cuts])
            yield from cuts

    def grow(self, node, estimates, depth=0):
        """Each node's rows, outcomes and gain, depth first."""
        splits = []
        if depth < self.max_depth and np.ptp(self.y[node]) > 0:
            splits = [(self.gain(c, node & ~c, estimates), c) for c in self.candidates(node)]
            splits = [(gain, left) for gain, left in splits if gain is not None]
        if not splits:
            yield node, estimates, None
            return
        top = max(gain for gain, _ in splits)
        tied = [left for gain, left in splits if gain >= top - TIE]
        left = min(tied, key=lambda left: abs(2 * left.sum() - node.sum()))
        yield node, estimates, top
        for side in (left, node & ~left):
            yield from self.grow(side, self.estimates(side, estimates), depth + 1)


def depth_first(nodes, at=0):
    yield nodes[at]
    if (split := nodes[at][2]) is not None:
        yield from depth_first(nodes, split[1])
        yield from depth_first(nodes, split[1] + 1)


def compare(seed, arms, binary, weighted, goal="max", **settings):
    """Checks every node and every row, and returns the gains."""
    rng, rows = np.random.default_rng([seed, arms, binary, weighted]), 400
    x = rng.integers(0, 5, (rows, 3)).astype(float)
    # The last arm is small, so that it inherits or sits out further down.
    arm = rng.choice(arms, rows, p={2: [0.6, 0.4], 3: [0.4, 0.48, 0.12]}[arms])
    mean = 0.3 + 0.05 * x[:, 2] + 0.12 * (arm > 0) * (x[np.arange(rows), arm % 2] - 2)
    y = (rng.random(rows) < mean) * 1.0 if binary else rng.normal(40 * mean, 8)
    x[rng.random(x.shape) < [0.15, 0.15, 0]] = np.nan
    weights = rng.uniform(0.2, 5, rows) if weighted else np.ones(rows)
    settings = {"max_depth": 4, "min_samples_leaf": 15} | settings
    tree = lw.UpliftTree(**settings).fit(
        x, y, treatment=arm, control=0, weight=weights, goal=goal, propensity="constant"
    )

    balanced = weights / (np.bincount(arm, weights) / np.bincount(arm))[arm]
    twin, root = Twin(x, arm, y, balanced, goal=goal, **settings), np.ones(rows, dtype=bool)
    expected = list(twin.grow(root, twin.means(root)))
    found = list(depth_first(tree.fitted_.predictor.ensemble.nodes(0)))
    assert [size for size, _, _ in found] == [node.sum() for node, _, _ in expected]
    # The engine's gains are those of a continuous outcome with variance 1.
    unit = 1 if binary else y.std() ** {"cts": 1, "euclidean": 2}.get(twin.criterion, 0)
    outcomes = tree.predict_outcomes(x).to_numpy()
    for (_, values, split), (node, estimates, gain) in zip(found, expected, strict=True):
        assert values == pytest.approx([estimates[0], *estimates[1:] - estimates[0]], abs=1e-9)
        if gain is None:
            assert np.abs(outcomes[node] - estimates).max() < 1e-9
        else:
            assert split[2] * unit == pytest.approx(gain, rel=1e-7, abs=1e-9)
    return [gain for _, _, gain in expected if gain is not None]


arms_and_weights = pytest.mark.parametrize(("arms", "weighted"), list(product((2, 3), (0, 1))))


@arms_and_weights
@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize(
    ("goal", "min_split", "n_reg"), [("max", 1, 0), ("min", 12, 3), ("max", 40, 10)]
)
def test_cts(arms, weighted, binary, goal, min_split, n_reg):
    settings = {"criterion": "cts", "min_split": min_split, "n_reg": n_reg}
    assert len(compare(1, arms, binary, weighted, goal, **settings)) >= 2


def test_cts_takes_the_most_even_of_the_splits_that_gain_nothing():
    gains = compare(2, 2, True, False, criterion="cts", min_split=60, n_reg=0, max_depth=6)
    assert min(np.abs(gains)) < TIE


@arms_and_weights
@pytest.mark.parametrize(
    ("criterion", "binary"), [*product(MEASURES, [True]), ("euclidean", False)]
)
@pytest.mark.parametrize(("normalize", "a"), [(True, 0.3), (False, 0), (True, 1)])
def test_divergences(arms, weighted, criterion, binary, normalize, a):
    settings = {"criterion": criterion, "normalize": normalize, "min_samples_treatment": 6}
    settings |= {"control_weight": a} if arms > 2 else {}
    assert len(compare(3, arms, binary, weighted, **settings)) >= 2


@arms_and_weights
@pytest.mark.parametrize("binary", [True, False])
def test_significance_against_least_squares(arms, weighted, binary):
    settings = {"criterion": "significance", "min_samples_treatment": 6}
    assert len(compare(4, arms, binary, weighted, **settings)) >= 5


def test_each_child_keeps_its_share():
    assert compare(5, 2, True, False, criterion="kl", min_samples_treatment=3, min_child_share=0.4)


@pytest.mark.parametrize(
    ("settings", "gain"),
    [
        ({"criterion": "kl"}, 0.161724 / 1.581210),
        ({"criterion": "kl", "normalize": False}, 0.161724),
        ({"criterion": "euclidean"}, 0.094724 / 1.018491),
        ({"criterion": "euclidean", "normalize": False}, 0.094724),
        ({"criterion": "chi2"}, 0.290890 / 1.058314),
        ({"criterion": "chi2", "normalize": False}, 0.290890),
        ({"criterion": "significance"}, 6.605505 / 100),
        ({"criterion": "cts", "n_reg": 0, "min_split": 20}, 0.02),
    ],
)
def test_the_gain_of_a_worked_split(settings, gain):
    tree = lw.UpliftTree(min_samples_leaf=1, **settings).fit(worked_split())
    assert tree.fitted_.predictor.ensemble.nodes(0)[0][2][2] == pytest.approx(gain, abs=1e-6)


def test_shrinkage_turns_the_worked_split_into_a_loss():
    with pytest.warns(lw.LiftwoodWarning, match="No split"):
        lw.UpliftTree("cts", min_samples_leaf=1, n_reg=10, min_split=20).fit(worked_split())


def worked_split():
    cells = [(0, 1, 18, 30), (0, 0, 4, 20), (1, 1, 6, 20), (1, 0, 12, 30)]
    rows = [(side, arm, row < events) for side, arm, events, n in cells for row in range(n)]
    table = pl.DataFrame(rows, schema=["side", "arm", "y"], orient="row")
    return lw.Experiment(table, treatment="arm", outcome="y", exclude=[], propensity="constant")
