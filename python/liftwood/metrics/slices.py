"""Sums over the best 0%, 1%, ..., 100% of the rows, and the variance of figures made of them."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from liftwood.experiment.columns import Floats
from liftwood.experiment.hashing import random_keys
from liftwood.experiment.splitting import Codes
from liftwood.metrics.order import Order

CUTS = 100
SHARES = np.arange(CUTS + 1) / CUTS
#: For each of several figures, a cut and the figure's slope in each channel's sum up to it.
Term: TypeAlias = tuple[NDArray[np.int_], Floats]

# A smaller part of a block is a rounding error, and must not stand in for a missing arm.
_SMALLEST_PART = 1e-9
# Pooling clusters at random keeps variances unbiased; this many pools leave errors 1% noise.
_MOST_POOLS = 4096


class Slices:
    """Rows are merged into at most 201 cells that no cut tells apart, so all else is cheap.

    Each channel has a value for each row, to be summed with the order's weights. Channel 0 of
    the sums is the weight itself. A cut that falls among tied rows takes the same part of each.
    """

    def __init__(self, order: Order, channels: Sequence[Floats], groups: Codes | None) -> None:
        cuts = SHARES * order.reached[-1]
        after = np.searchsorted(order.reached, cuts[1:])
        edges = np.unique(np.concatenate([[0, len(order.edges) - 1], after - 1, after]))
        starts, ends = order.reached[edges[:-1]], order.reached[edges[1:]]
        parts = ((cuts[:, None] - starts) / np.maximum(ends - starts, 1e-300)).clip(0, 1)
        parts[parts < _SMALLEST_PART], parts[parts > 1 - _SMALLEST_PART], parts[-1] = 0, 1, 1
        self._parts = parts

        weighted = [order.weights, *(order.weights * values[order.rows] for values in channels)]
        first_rows = order.edges[edges]
        by_cell = np.array([np.add.reduceat(values, first_rows[:-1]) for values in weighted])
        #: Cuts x channels.
        self.sums: Floats = np.einsum("pc,kc->pk", parts, by_cell)
        self._radius = max(round(CUTS / np.cbrt(len(order.rows))), 1)
        self._squares = _squares(weighted, first_rows) if groups is None else None
        if groups is not None:
            self._by_pool = self._pooled(weighted, first_rows, groups[order.rows])

    def variances(self, *terms: Term) -> Floats:
        """The summed squared influences of each figure, allowing for the cuts being estimates."""
        moved, of_all = [], np.zeros_like(terms[0][1])
        for cuts, slopes in terms:
            # More weight above a cut pushes out rows like those found around it.
            pushed = (slopes * self._around(cuts)).sum(axis=1)
            moved.append((cuts, np.column_stack([slopes[:, 0] - pushed, slopes[:, 1:]])))
            of_all[:, 0] += pushed * SHARES[cuts]
        moved.append((np.full(len(of_all), CUTS), of_all))
        if self._squares is None:
            pulls = sum(np.einsum("fk,fkg->fg", s, self._by_pool[cuts]) for cuts, s in moved)
            return np.asarray(np.square(pulls).sum(axis=1))
        by_cell = sum(self._parts[cuts] * s.T[:, :, None] for cuts, s in moved)
        halves = np.einsum("kfc,klc->lfc", by_cell, self._squares)
        return np.asarray(np.einsum("lfc,lfc->f", halves, by_cell).clip(0))

    def _around(self, cuts: NDArray[np.int_]) -> Floats:
        """Each channel's mean in a window that narrows as rows are added, yet holds ever more."""
        radius = np.minimum(cuts, self._radius).clip(1)
        window = self.sums[(cuts + radius).clip(0, CUTS)] - self.sums[(cuts - radius).clip(0)]
        return np.asarray(window / window[:, :1])

    def _pooled(
        self, weighted: list[Floats], first_rows: NDArray[np.int_], groups: Codes
    ) -> Floats:
        """The sums as cuts x channels x pools of clusters."""
        count, cells = int(groups.max()) + 1, len(first_rows) - 1
        if count > _MOST_POOLS:
            groups = (random_keys(count, 0) % _MOST_POOLS).astype(np.uint32)[groups]
            count = _MOST_POOLS
        places = np.arange(cells).repeat(np.diff(first_rows)) * count + groups
        tallies = [np.bincount(places, values, cells * count) for values in weighted]
        by_cell = np.stack([tally.reshape(cells, count) for tally in tallies], axis=1)
        last = np.maximum(np.count_nonzero(self._parts, axis=1) - 1, 0)
        left_out = 1 - self._parts[np.arange(CUTS + 1), last]
        return np.asarray(by_cell.cumsum(axis=0)[last] - left_out[:, None, None] * by_cell[last])


def _squares(weighted: list[Floats], first_rows: NDArray[np.int_]) -> Floats:
    """The sums of products, as channels x channels x cells."""
    squares = np.empty((len(weighted), len(weighted), len(first_rows) - 1))
    for one, other in zip(*np.triu_indices(len(weighted)), strict=True):
        products = np.add.reduceat(weighted[one] * weighted[other], first_rows[:-1])
        squares[one, other] = squares[other, one] = products
    return squares
