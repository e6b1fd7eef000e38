"""Ids of any type, and the numbers that the engine knows them by."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood.errors import LiftwoodError
from liftwood.tables import reading, spell

Codes: TypeAlias = NDArray[np.uint32]
UNSEEN = 2**32 - 1
#: Integer ids are looked up in an array, if it needs no more than this many places for each.
_MOST_PLACES_PER_ID = 16
_ROWS_IN_CACHE = 1 << 16
#: pandas writes whole numbers with a point once their column has held a missing value.
_WHOLE_NUMBER = r"^-?[0-9]+(\.0)?$"


def in_cache(rows: int) -> Iterator[slice]:
    """Slices so short that the steps of a calculation on them need no fresh memory."""
    return (slice(first, first + _ROWS_IN_CACHE) for first in range(0, rows, _ROWS_IN_CACHE))


def checked_ids(values: pl.Series, role: str) -> pl.Series:
    """The ids without their column's name, once it is clear that none is missing."""
    name, ids = values.name, values.alias("")
    if ids.dtype == pl.Object:
        raise LiftwoodError(
            f"The {role} column {name!r} holds Python objects. Convert them to text or numbers."
        )
    if isinstance(ids.dtype, pl.Categorical | pl.Enum):
        ids = ids.cast(pl.String)
    missing = ids.null_count() + (int(ids.is_nan().sum()) if ids.dtype.is_float() else 0)
    if missing:
        raise LiftwoodError(
            f"The {role} column {name!r} is missing (null or NaN) in {missing:,} of "
            f"{len(ids):,} rows. Fill those in, or drop those rows."
        )
    return ids


@dataclass(frozen=True)
class Vocabulary:
    #: In order of first appearance, so that a fit does not depend on how ids are spelled.
    ids: pl.Series

    @classmethod
    def of(cls, columns: Sequence[pl.Series]) -> tuple["Vocabulary", Codes]:
        """Also the codes of the columns, one after another."""
        values = pl.concat(in_one_type(columns))
        ids = values.unique(maintain_order=True)
        if ids.dtype == pl.String and ids.str.contains(_WHOLE_NUMBER).all():
            ids = ids.str.strip_suffix(".0").unique(maintain_order=True)
        vocabulary = cls(ids)
        return vocabulary, vocabulary.codes(values)

    def __len__(self) -> int:
        return len(self.ids)

    def codes(self, values: pl.Series) -> Codes:
        """7, 7.0, "7" and "7.0" are one id. One that is not known gets `UNSEEN`."""
        known = self.ids
        if values.is_empty():
            return np.empty(0, np.uint32)
        if known.dtype.is_integer() and values.dtype.is_integer():
            values = values.cast(known.dtype, strict=False)
            if self._by_offset is not None and not values.has_nulls():
                return _looked_up(values.to_numpy(), *self._by_offset)
        elif known.dtype != values.dtype:
            known, values = self._spelled, as_text(values)
        codes = _joined(values, known)
        if values.dtype == pl.String and (unseen := np.flatnonzero(codes == UNSEEN)).size:
            others = values.gather(unseen)
            is_pointed = others.str.ends_with(".0") & others.str.contains(_WHOLE_NUMBER)
            if is_pointed.any():
                plain = others.filter(is_pointed).str.strip_suffix(".0")
                codes[unseen[is_pointed.to_numpy()]] = _joined(plain, known)
        return codes

    @cached_property
    def _by_offset(self) -> tuple[int, Codes] | None:
        """The lowest id, and the codes from it up to one past the highest."""
        if self.ids.is_empty() or self.ids.dtype in (pl.Int128, pl.UInt128):
            return None
        ids = self.ids.to_numpy()
        low, high = int(ids.min()), int(ids.max())
        if high - low > _MOST_PLACES_PER_ID * len(ids):
            return None
        codes = np.full(high - low + 2, UNSEEN, np.uint32)
        codes[_offsets(ids, low)] = np.arange(len(ids))
        return low, codes

    @cached_property
    def _spelled(self) -> pl.Series:
        return as_text(self.ids)


def _joined(values: pl.Series, known: pl.Series) -> Codes:
    table = pl.DataFrame({"id": known}).with_row_index("code")
    if len(values) < len(known):
        # A few ids do not pay for a hash table of all the known ones.
        table = table.join(pl.DataFrame({"id": values}), on="id", how="semi")
    found = pl.DataFrame({"id": values}).join(table, on="id", how="left", maintain_order="left")
    codes: Codes = found["code"].cast(pl.UInt32).fill_null(UNSEEN).to_numpy(writable=True)
    return codes


def _offsets(ids: NDArray[np.integer], low: int) -> NDArray[np.uint64]:
    """Ids below `low` wrap around to offsets beyond all others."""
    return ids.astype(np.uint64) - np.uint64(low % 2**64)


def _looked_up(ids: NDArray[np.integer], low: int, by_offset: Codes) -> Codes:
    codes = np.empty(len(ids), np.uint32)
    for part in in_cache(len(ids)):
        places = np.minimum(_offsets(ids[part], low), len(by_offset) - 1)
        codes[part] = by_offset.take(places.view(np.int64))
    return codes


def in_one_type(columns: Sequence[pl.Series]) -> Sequence[pl.Series]:
    """The first column's type if it holds all the ids, as it does 7.0 and "7", or else text."""
    first, *others = columns
    if all(other.dtype == first.dtype for other in others):
        return columns
    texts = [as_text(other) for other in others]
    if first.dtype.is_integer():
        numbers = [text.cast(first.dtype, strict=False) for text in texts]
        if all(each.cast(pl.String).equals(it) for each, it in zip(numbers, texts, strict=True)):
            return [first, *numbers]
    return [as_text(first), *texts]


def as_text(ids: pl.Series) -> pl.Series:
    if ids.dtype == pl.Binary:
        return ids.bin.encode("hex")
    if ids.dtype.is_nested():
        with reading():
            return ids.to_frame().to_struct("").struct.json_encode()
    return spell(ids)
