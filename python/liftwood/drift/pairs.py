"""Pairs of features whose relation has changed while each alone has not.

A tree finds such a pair only by chance, as its first split gains nothing.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from liftwood.drift.marginals import FALSE_ALARMS
from liftwood.engine import BINS, Binned
from liftwood.engine.bins import spread_sample

_MOST_ROWS = 20_000
_MOST_FEATURES = 2_000
_MOST_PAIRS = 20


class Pair(NamedTuple):
    """Two places among the features."""

    first: int
    second: int
    #: On the scale of the stability index: about the squared change in their correlation.
    divergence: float


def changed_pairs(
    rows: Binned, reference_rows: int, candidates: list[int], min_psi: float
) -> list[Pair]:
    """Worst first. It compares how often the two lie on the same side of their medians."""
    places = np.array(candidates[:_MOST_FEATURES], dtype=np.intp)
    if len(places) < 2:
        return []
    counts = rows.bin_counts[places, 1:]
    middles = counts.cumsum(axis=1) - counts / 2
    signs = np.zeros((len(places), BINS), dtype=np.float32)
    signs[:, 1:] = np.where(2 * middles > counts.sum(axis=1, keepdims=True), 1, -1)
    sides = [
        side[spread_sample(len(side), min(len(side), _MOST_ROWS))][:, places]
        for side in np.split(rows.matrix, [reference_rows])
    ]
    before, after = (_covariances(signs, side) for side in sides)
    changes = np.abs(np.triu(after - before, 1))
    tests = len(places) * (len(places) - 1)
    # A product of signs has a variance of at most 1.
    noise = (
        -NormalDist().inv_cdf(FALSE_ALARMS / tests) * sum(1 / len(side) for side in sides) ** 0.5
    )
    divergences = np.where(changes > noise, (np.pi / 2 * changes) ** 2, 0)
    found = np.argwhere((divergences >= min_psi) & (divergences > 0)).tolist()
    found.sort(key=lambda pair: -divergences[*pair])
    return [
        Pair(int(places[one]), int(places[other]), float(divergences[one, other]))
        for one, other in found[:_MOST_PAIRS]
    ]


def _covariances(signs: NDArray[np.float32], bins: NDArray[np.uint8]) -> NDArray[np.float64]:
    values = signs.take(bins + np.arange(len(signs), dtype=np.int32) * BINS)
    means = values.mean(axis=0, dtype=np.float64)
    # Sums of so few signs are exact, whatever order BLAS adds them in.
    products: NDArray[np.float64] = (values.T @ values).astype(np.float64) / len(values)
    return products - np.outer(means, means)
