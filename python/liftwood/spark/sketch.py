"""Recognising training rows that have no ids and no order.

A model keeps the smallest hashes of its rows' contents, which are a random sample of the distinct
rows, and how often each occurred. Equal rows alone are no evidence: how many to expect in other
data follows from how many repeat within the training rows (Good and Turing).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from liftwood.errors import LiftwoodError

Integers = NDArray[np.int64]
_HASHES = 1 << 10


@dataclass(frozen=True)
class RowSketch:
    hashes: list[int]
    counts: list[int]

    @classmethod
    def of(cls, hashes: Integers) -> "RowSketch":
        distinct, counts = np.unique(hashes, return_counts=True)
        return cls(distinct[:_HASHES].tolist(), counts[:_HASHES].tolist())

    @classmethod
    def merged(cls, parts: Sequence["RowSketch"]) -> "RowSketch":
        hashes, places = np.unique(np.concatenate([p.hashes for p in parts]), return_inverse=True)
        counts = np.bincount(places, np.concatenate([part.counts for part in parts]))
        return cls(hashes[:_HASHES].tolist(), counts[:_HASHES].astype(np.int64).tolist())

    def occurrences(self, hashes: Integers) -> Integers:
        """How often each of its own hashes is among these."""
        own, ordered = np.array(self.hashes), np.sort(hashes[hashes <= self.hashes[-1]])
        return ordered.searchsorted(own, "right") - ordered.searchsorted(own, "left")

    def refuse_overlap(self, found: Integers, rows: int, fitted_rows: int) -> None:
        """`found` is the `occurrences` in a table of `rows`."""
        counts = np.array(self.counts)
        twice = np.count_nonzero(counts == 2)
        # Generous bounds on the matches to expect of independent rows, and on their spread.
        expected = 2 * rows / fitted_rows * (twice + 3 * math.sqrt(twice) + 3)
        is_beyond_chance = np.count_nonzero(found[counts == 1]) > expected + 5 * (expected**0.5 + 1)
        if is_beyond_chance or (rows == fitted_rows and np.array_equal(found, counts)):
            raise LiftwoodError(
                "The model was fitted on some or all of these rows: they hold "
                f"{np.count_nonzero(found):,} of the {len(counts):,} training rows that it "
                "remembers. On its own training rows even pure noise looks like a strong model. "
                "Hold rows out before fitting, by a hash of their id, and judge it on those."
            )
