"""A column as its distinct values and a code for each row, so that slow work is done once each."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood.tables.frames import operable

# Slots that fit the cache, and are enough for most columns.
_BITS_AT_FIRST = 15


class Distinct(NamedTuple):
    #: In no particular order. Null is a value like any other. Those of an Enum need not occur.
    values: pl.Series
    codes: NDArray[np.uint32]

    @classmethod
    def of(cls, column: pl.Series) -> "Distinct":
        """Goes by 64-bit hashes, which polars makes ten times as fast as it groups text."""
        column = operable(column)
        if column.null_count() == len(column):
            return cls(column.head(1), np.zeros(len(column), np.uint32))
        if isinstance(column.dtype, pl.Enum) and len(column.dtype.categories) < len(column):
            levels = pl.concat([column.dtype.categories, pl.Series([None], dtype=pl.String)])
            own = column.to_physical().cast(pl.UInt32).fill_null(len(levels) - 1)
            return cls(levels.cast(column.dtype), own.to_numpy())
        owners, codes, rest = _claim_slots(column, _BITS_AT_FIRST, seed=0)
        found, count = [column.gather(owners)], len(owners)
        while len(rest):
            others = column.gather(rest)
            owners, own_codes, losers = _claim_slots(others, 32, seed=len(found))
            codes[rest], rest = own_codes + count, rest[losers]
            found.append(others.gather(owners))
            count += len(owners)
        return cls(pl.concat(found), codes)

    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes, minlength=len(self.values))


def _claim_slots(
    column: pl.Series, most_bits: int, seed: int
) -> tuple[NDArray[np.uint32], NDArray[np.uint32], NDArray[np.intp]]:
    """The row that owns each slot in use, each row's slot among those, and the rows that lost."""
    hashes, bits = column.hash(seed).to_numpy(), min(len(column).bit_length() + 1, most_bits)
    slots = (hashes >> np.uint64(64 - bits)).view(np.int64)
    table = np.zeros(1 << bits, np.uint32)
    table[slots] = np.arange(1, len(slots) + 1, dtype=np.uint32)
    used = np.flatnonzero(table)
    owners = table[used] - 1
    table[used] = np.arange(len(used))
    codes = table.take(slots)
    return owners, codes, np.flatnonzero(hashes[owners].take(codes) != hashes)
