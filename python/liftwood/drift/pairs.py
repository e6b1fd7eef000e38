"""Pairs of features whose relation has changed while each alone has not.

A tree finds such a pair only by chance, as its first split gains nothing.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from liftwood.drift.marginals import FALSE_ALARMS
from liftwood.engine import Binned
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
    is_low = 2 * counts.cumsum(axis=1, dtype=np.int64) - counts <= counts.sum(axis=1, keepdims=True)
    medians = is_low.sum(axis=1).astype(np.uint8)
    sides = [
        side[spread_sample(len(side), min(len(side), _MOST_ROWS))][:, places]
        for side in np.split(rows.matrix, [reference_rows])
    ]
    before, after = (_covariances(side > medians) for side in sides)
    changes = np.abs(after - before)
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


def _covariances(is_high: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Of signs that are 1 where a row is high and else -1, above the diagonal."""
    rows, width = is_high.shape
    padded = np.zeros((width, rows + -rows % 64), dtype=np.bool_)
    padded[:, :rows] = is_high.T
    words = np.packbits(padded, axis=1).view(np.uint64)
    shares, found = np.bitwise_count(words).sum(axis=1) / rows, np.zeros((width, width))
    for at in range(width - 1):
        both = np.bitwise_count(words[at] & words[at + 1 :]).sum(axis=1, dtype=np.uint32) / rows
        found[at, at + 1 :] = 4 * (both - shares[at] * shares[at + 1 :])
    return found
