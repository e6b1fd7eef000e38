"""Nearest neighbours on one score."""

import numpy as np
from numpy.typing import NDArray

from liftwood.engine import _core
from liftwood.experiment.columns import Floats

#: In standard deviations of the log-odds: the usual limit on the distance within a pair.
CALIPER = 0.2


def match_once(pool: Floats, targets: Floats, width: float, seed: int) -> NDArray[np.intp]:
    """Each target's row of the `pool`, or -1 if none is free within `width`. None serves twice.

    Targets choose in random order, and equal scores are drawn at random.
    """
    random = np.random.default_rng(seed)
    shuffled, turns = random.permutation(len(pool)), random.permutation(len(targets))
    order = shuffled[np.argsort(pool[shuffled], kind="stable")]
    places = _core.match_once(pool[order], targets[turns], width)
    matches = np.empty(len(targets), dtype=np.intp)
    matches[turns] = np.append(order, -1)[np.minimum(places, len(pool))]
    return matches


def match_nearest(pool: Floats, sizes: Floats, targets: Floats, weights: Floats) -> Floats:
    """The weight that each row of the `pool` gets from the targets whose nearest it is.

    A row may serve many targets. Rows that are equally near share in proportion to their `sizes`.
    """
    scores, places = np.unique(pool, return_inverse=True)
    totals = np.bincount(places, sizes)
    above = np.searchsorted(scores, targets).clip(max=len(scores) - 1)
    below = (above - 1).clip(min=0)
    up, down = np.abs(scores[above] - targets), np.abs(targets - scores[below])
    claims = totals[above] * (up <= down), totals[below] * (down <= up)
    each = weights / (claims[0] + claims[1])
    given = np.bincount(above, each * claims[0], len(scores))
    given += np.bincount(below, each * claims[1], len(scores))
    return np.asarray((given / totals)[places] * sizes)
