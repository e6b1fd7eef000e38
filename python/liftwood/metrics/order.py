"""Rows in order of priority, and the area under the curve of their scores' running mean."""

import numpy as np

from liftwood.experiment.columns import Floats
from liftwood.metrics.inputs import Scores
from liftwood.metrics.policy import Mean

_EULER = 0.5772156649015329
_SERIES_HOLDS_FROM = 20


class Order:
    """The rows that weigh anything, best first for the goal's `sign`, in blocks of tied scores."""

    def __init__(self, scores: Scores, sign: float, weights: Floats) -> None:
        counted = np.flatnonzero(weights)
        rising = counted[np.argsort(scores[counted])]
        self.rows = np.ascontiguousarray(rising[::-1]) if sign > 0 else rising
        ordered = scores[self.rows]
        #: Where in `rows` each block starts, and where the last one ends.
        self.edges = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
        self.weights = weights[self.rows]
        #: The weight before each edge.
        self.reached = np.append(0, self.weights.cumsum())[self.edges]


def autoc_mean(scores: Scores, sign: float, effects: Floats, weights: Floats) -> Mean:
    """The mean over k of how far the best k rows' `effects` beat those of all rows.

    Tied rows share their block's mean. Weights are scaled to mean 1 and stretch the ranks.
    """
    order, influences = Order(scores, sign, weights), np.zeros(len(scores))
    if len(order.edges) == 2:
        return Mean(0.0, influences)
    count, sizes = len(order.rows), np.diff(order.edges)
    shares, ranks = order.weights / order.reached[-1], order.reached * (count / order.reached[-1])
    gains = sign * effects[order.rows]
    gains -= (shares * gains).sum()

    # Row k is among the best k, k + 1, ..., n rows, so it counts H(n) - H(k - 1) times.
    harmonic, widths = _harmonic(ranks), np.diff(ranks)
    steps = np.diff(harmonic)
    slopes = np.divide(steps, widths, out=np.zeros(len(widths)), where=widths > 0)
    counts = harmonic[-1] - harmonic[1:] - ranks[:-1] * slopes
    sums = np.add.reduceat(shares * gains, order.edges[:-1]) * count
    value = float((sums * counts).sum() / count)

    # A row also pushes the rest of its block, and every later block, down the order.
    pushes = sums * slopes
    within = np.divide(
        sums - pushes * ranks[:-1], widths, out=np.zeros(len(sums)), where=widths > 0
    )
    pulls = gains * counts.repeat(sizes) + (pushes.cumsum() - within).repeat(sizes)
    influences[order.rows] = shares * (pulls - (shares * pulls).sum())
    return Mean(value, influences)


def _harmonic(ranks: Floats) -> Floats:
    """1 + 1/2 + ... + 1/x, for rising values of x that need not be whole."""
    small = np.searchsorted(ranks, _SERIES_HOLDS_FROM)
    shifted = ranks.copy()
    shifted[:small] += _SERIES_HOLDS_FROM
    inverse = 1 / shifted
    square = inverse * inverse
    found: Floats = np.log(shifted) + _EULER + inverse / 2 - square * (1 / 12 - square / 120)
    found[:small] -= (1 / (shifted[:small, None] - np.arange(_SERIES_HOLDS_FROM))).sum(axis=1)
    return found
