import itertools
import math

import numpy as np
import pytest

import liftwood as lw


@pytest.fixture(scope="session")
def halves():
    return lw.datasets.make_campaign(9000).split(test_share=0.5)


@pytest.fixture(scope="session")
def forest(halves):
    return lw.UpliftForest("euclidean", n_estimators=30).fit(halves[0])


@pytest.fixture(scope="session")
def customers(halves):
    return halves[1].frame.head(300)


def _mean_leaf(nodes, node, bins, known):
    _, values, split = nodes[node]
    if split is None:
        return np.array(values)
    feature, left, _, right_bins = split
    if feature in known:
        return _mean_leaf(nodes, left + (int(bins[feature]) in right_bins), bins, known)
    rows = [nodes[left][0], nodes[left + 1][0]]
    means = [_mean_leaf(nodes, child, bins, known) for child in (left, left + 1)]
    return np.average(means, axis=0, weights=rows if any(rows) else None)


@pytest.fixture(scope="session")
def by_definition():
    """For one row of a model of one ensemble: the base, or the Shapley index of some features."""

    def game_of(model, row, output, averages):
        predictor = model.fitted_.predictor
        (ensemble,), count = predictor.ensembles, len(model.features_)
        bins = predictor.binning.matrix(row, 1, 1)[0]
        trees = [ensemble.nodes(tree) for tree in range(len(ensemble.leaf_counts))]
        worth = {
            frozenset(known): sum(_mean_leaf(nodes, 0, bins, known)[output] for nodes in trees)
            / (len(trees) if averages else 1)
            for size in range(count + 1)
            for known in itertools.combinations(range(count), size)
        }

        def index(*members):
            if not members:
                return worth[frozenset()]
            others, members = count - len(members), set(members)
            return sum(
                (-1) ** len(members - known) * value / math.comb(others, len(known - members))
                for known, value in worth.items()
            ) / (others + 1)

        return index

    return game_of
