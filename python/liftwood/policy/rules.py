"""A few readable rules that divide rows by their predicted profits. No outcome takes part."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood.engine import BINS, Binning
from liftwood.experiment.columns import Floats, Mask
from liftwood.models.rules import describe_bins
from liftwood.tables import Schema

_MOST_BINS = 32
_MOST_CONDITIONS = 3
# A split must explain this share of all the variance in the predictions.
_LEAST_GAIN = 0.01
_ROUNDING = 1e-12

#: The variance that it explains, its feature, and the bins that go to one side.
_Split: TypeAlias = tuple[float, int, frozenset[int]]


@dataclass(frozen=True, eq=False)
class _Leaf:
    members: NDArray[np.intp]
    #: For each feature that the rule tests, the bins that pass.
    path: dict[int, frozenset[int]]
    split: _Split


class Rules:
    """`targets` is arms x rows, and `weights` add up to 1."""

    def __init__(
        self, schema: Schema, rows: pl.DataFrame, targets: Floats, weights: Floats, threads: int
    ) -> None:
        binning = Binning.fit(schema, rows, rows.height, _MOST_BINS, threads)
        self._features, self._edges = schema.features, binning.bins.edges()
        self._bins = binning.matrix(rows, rows.height, threads).T[: len(self._features)]
        centred = targets - (weights * targets).sum(axis=1, keepdims=True)
        self._sums = np.vstack([weights, weights * centred])
        variance, size = ((weights * part**2).sum() for part in (centred, targets))
        self._least_gain = max(_LEAST_GAIN * variance, _ROUNDING * size)

    def grow(self, most: int, least_share: float) -> list[tuple[str, Mask]]:
        """Each rule and its rows. Every row has one rule."""
        size = self._sums.shape[1]
        leaves = [self._leaf(np.arange(size), {}, least_share)]
        while len(leaves) < most:
            leaf = max(leaves, key=lambda leaf: leaf.split[0])
            gain, feature, bins = leaf.split
            if gain <= self._least_gain:
                break
            leaves.remove(leaf)
            reaching = leaf.path.get(feature, frozenset(range(BINS)))
            for side in (reaching & bins, reaching - bins):
                members = leaf.members[np.isin(self._bins[feature, leaf.members], list(side))]
                leaves.append(self._leaf(members, leaf.path | {feature: side}, least_share))
        return [(self._text(leaf), np.bincount(leaf.members, None, size) > 0) for leaf in leaves]

    def _leaf(
        self, members: NDArray[np.intp], path: dict[int, frozenset[int]], least_share: float
    ) -> _Leaf:
        best: _Split = (0.0, 0, frozenset())
        sums = self._sums[:, members]
        for feature in path if len(path) == _MOST_CONDITIONS else range(len(self._features)):
            bins = self._bins[feature, members].astype(np.intp)
            cells = np.array([np.bincount(bins, part, BINS) for part in sums], dtype=np.float64)
            whole = cells.sum(axis=1, keepdims=True)
            for order in self._orders(feature, cells):
                left = cells[:, order].cumsum(axis=1)
                right = whole - left
                cuts = np.flatnonzero(np.minimum(left[0], right[0]) >= least_share)
                gains = _explained(left[:, cuts]) + _explained(right[:, cuts]) - _explained(whole)
                if len(cuts) and gains.max() > best[0]:
                    inside = order[: cuts[gains.argmax()] + 1]
                    best = (float(gains.max()), feature, frozenset(inside.tolist()))
        return _Leaf(members, path, best)

    def _orders(self, feature: int, cells: Floats) -> Iterator[NDArray[np.intp]]:
        if self._features[feature].is_category:
            present = np.flatnonzero(cells[0])
            yield from present[np.argsort(cells[1:, present] / cells[0, present], kind="stable")]
        else:
            # Missing values go with the low ones, or with the high ones.
            yield from (np.arange(BINS), np.roll(np.arange(BINS), -1))

    def _text(self, leaf: _Leaf) -> str:
        tests = (
            describe_bins(self._features[at], self._edges[at], bins, not self._bins[at].all())
            for at, bins in leaf.path.items()
        )
        return " and ".join(tests) or "all rows"


def _explained(sums: Floats) -> Floats:
    return np.asarray(np.square(sums[1:]).sum(axis=0) / sums[0])
