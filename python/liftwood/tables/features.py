"""One feature of a model, and how a column of any type becomes its array."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood.errors import LiftwoodError
from liftwood.tables.frames import UnreadableRows, operable
from liftwood.tables.levels import POOLED_BIN, LevelBins
from liftwood.tables.notation import (
    CLEAR_DATES,
    TRUTH_WORDS,
    Notation,
    Number,
    Truth,
    evaluate,
    is_missing,
    moments,
    without_symbol,
)
from liftwood.tables.readings import TIME_OF_DAY, best_reading
from liftwood.tables.spelling import TEXT_TYPES, require_plain, spell

Column: TypeAlias = tuple[NDArray[Any], NDArray[np.bool_] | None]
Kind: TypeAlias = Literal[
    "float", "float32", "integer", "boolean", "date", "datetime", "time", "duration", "category"
]
TimeUnit: TypeAlias = Literal["ms", "us", "ns"]

_NUMBER_KINDS = ("float", "float32", "integer", "boolean")
_ENGINE_TYPES: set[type[pl.DataType]] = {pl.Float32, pl.Float64, pl.Int32, pl.Int64, pl.UInt64}
TICKS_A_DAY = {"ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}
_LARGEST_INT64 = 2**63 - 1
_LARGEST_EXACT_FLOAT = 2**53
_DESCRIPTIONS = {
    "boolean": "true or false",
    "date": "dates",
    "datetime": "dates and times",
    "time": "times of day",
    "duration": "durations",
}


@dataclass(frozen=True)
class Feature:
    """What a model knows of a column.

    `levels` are commonest first. A feature that was trained on text remembers how that was
    written: `style` is its decimal mark or date format, and `symbol` its currency or `%`.
    """

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    time_unit: TimeUnit = "us"
    time_zone: str | None = None
    style: str = ""
    symbol: str = ""

    @property
    def is_category(self) -> bool:
        return self.kind == "category"

    @property
    def is_integer(self) -> bool:
        """Whether the values are compared as integers, as truth values and times are."""
        return self.kind not in ("float", "float32", "category")

    @property
    def takes_numbers(self) -> bool:
        return self.kind in _NUMBER_KINDS and self.symbol != "%"

    @property
    def level_bins(self) -> int:
        """The bins that a category uses, with bin 0 for missing and unseen values."""
        return min(len(self.levels), POOLED_BIN) + 1

    def bin_levels(self, bin: int) -> list[str]:
        return list(self.levels[max(bin - 1, 0) : None if bin == POOLED_BIN else bin])

    def show(self, value: float | int) -> str:
        """A value of the encoded column in the user's terms: a date as a date."""
        if self.kind == "boolean" and value in (0, 1):
            return "true" if value else "false"
        if self.kind in _NUMBER_KINDS:
            shortest = str(np.float32(value) if self.kind == "float32" else value)
            return shortest.removesuffix(".0") + ("%" if self.symbol == "%" else "")
        types: dict[str, pl.DataType] = {
            "date": pl.Date(),
            "datetime": pl.Datetime(self.time_unit, self.time_zone),
            "time": pl.Time(),
            "duration": pl.Duration(self.time_unit),
        }
        shown = spell(pl.Series([int(value)]).cast(types[self.kind])).item()
        return f"{shown} UTC" if self.time_zone else str(shown)

    def check(self, dtype: pl.DataType) -> None:
        """Refuse a type in which this feature cannot arrive."""
        require_plain(self.name, dtype)
        if self.is_category or isinstance(dtype, (*TEXT_TYPES, pl.Null)):
            return
        if self.symbol == "%":
            raise self._refusal(f"type {dtype}", "Write them with %, since 12% may be 12 or 0.12.")
        if self.kind in _NUMBER_KINDS:
            fits = dtype.is_numeric() or isinstance(dtype, pl.Boolean)
        elif self.kind in ("date", "datetime"):
            fits = isinstance(dtype, pl.Date | pl.Datetime)
        else:
            fits = isinstance(dtype, pl.Time if self.kind == "time" else pl.Duration)
        if not fits:
            raise self._refusal(f"type {dtype}", "Convert it to the type used in training.")
        zones = {self.time_zone, getattr(dtype, "time_zone", None)}
        if None in zones and (zone := (zones - {None, "UTC"})):
            raise self._refusal(
                f"type {dtype}",
                f"Only one of the two is in the zone {zone.pop()}, so the hours could be read in "
                "two ways. Make them agree with dt.replace_time_zone.",
            )

    def encode(self, values: pl.Series) -> tuple[Column, int]:
        """The engine's array, and the number of rows whose level is unseen."""
        values, dtype = operable(values), values.dtype
        if type(dtype) not in self._ready_types:
            if self.is_category:
                bins, unseen = self._level_bins.encode(values)
                return (bins, None), unseen
            values = self._converted(values)
            dtype = values.dtype
        if dtype.is_float() or not values.null_count():
            return (values.to_numpy(), None), 0
        return (values.fill_null(0).to_numpy(), values.is_null().to_numpy()), 0

    @cached_property
    def _ready_types(self) -> set[type[pl.DataType]]:
        if not self.takes_numbers:
            return set()
        return {pl.Float32} if self.kind == "float32" else _ENGINE_TYPES

    @cached_property
    def _level_bins(self) -> LevelBins:
        return LevelBins(self.levels)

    def _converted(self, values: pl.Series) -> pl.Series:
        if isinstance(values.dtype, TEXT_TYPES):
            values = self._parsed(values.cast(pl.String))
        elif values.null_count() < len(values):
            self.check(values.dtype)
        if values.null_count() == len(values):
            values = pl.Series(dtype=pl.Int64 if self.is_integer else pl.Float64).extend_constant(
                None, len(values)
            )
        elif values.dtype.is_temporal():
            return self._ticks(values)
        if isinstance(values.dtype, pl.Decimal) and values.dtype.scale:
            # Through text, to round exactly as the same number in a file does.
            values = values.cast(pl.String).cast(pl.Float64)
        if self.kind == "float32":
            return values.cast(pl.Float32)
        if type(values.dtype) in _ENGINE_TYPES:
            return values
        if values.dtype.is_float() or not self.is_integer:
            return values.cast(pl.Float64)
        is_wide = isinstance(values.dtype, pl.UInt32 | pl.Int128 | pl.UInt128 | pl.Decimal)
        integers = values.cast(pl.Int64 if is_wide else pl.Int32, strict=False)
        if integers.null_count() > values.null_count():
            raise self._refusal("integers of more than 64 bits", "Cast it to Float64.")
        return integers

    def _ticks(self, values: pl.Series) -> pl.Series:
        """Times as whole numbers of the unit used in training."""
        ticks = values.to_physical().cast(pl.Int64)
        dtype = values.dtype
        if isinstance(dtype, pl.Time):
            return ticks
        given = TICKS_A_DAY[dtype.time_unit] if isinstance(dtype, pl.Datetime | pl.Duration) else 1
        wanted = 1 if self.kind == "date" else TICKS_A_DAY[self.time_unit]
        if given >= wanted:
            return ticks if given == wanted else ticks // (given // wanted)
        # 9999-12-31 does not fit in nanoseconds, but must stay later than everything else.
        factor = wanted // given
        return ticks.clip(-(_LARGEST_INT64 // factor), _LARGEST_INT64 // factor) * factor

    def _parsed(self, text: pl.Series) -> pl.Series:
        """Only notations that agree with each other are tried, so the batch decides nothing."""
        bare = without_symbol(pl.first(), self.symbol)
        typed = text
        text = evaluate(pl.when(~is_missing(pl.first())).then(bare), text)
        examples = text.drop_nulls()
        if examples.is_empty():
            return text
        notations = list(self._notations())
        for notation in best_reading(notations, examples):
            values = notation.read(text)
            if self.kind not in _NUMBER_KINDS:
                self.check(values.dtype)
            elif self.is_integer and values.dtype.is_float() and _has_rounded_integers(text):
                raise self._refusal("both fractions and very large integers", "Convert it.")
            return values
        unread = text.is_not_null()
        for notation in notations:
            unread &= notation.read(text).is_null()
        example = typed.filter(unread if unread.any() else text.is_not_null())[0]
        option = "decimal_comma=" if self.kind in _NUMBER_KINDS else "date_format="
        raise self._refusal(
            f"the text {example!r}",
            f"Correct it, or say how to read the file with null_values= or {option}.",
        )

    def _notations(self) -> Iterator[Notation]:
        if self.kind in _NUMBER_KINDS:
            if self.is_integer:
                yield from (Number(pl.Int64(), self.style), Number(pl.UInt64(), self.style))
            yield Number(pl.Float64(), self.style)
            yield Truth(pl.Boolean(), tuple(TRUTH_WORDS))
        elif self.kind == "time":
            yield TIME_OF_DAY
        elif self.kind != "duration":
            for date_format in (self.style, *CLEAR_DATES) if self.style else CLEAR_DATES:
                yield from moments(date_format)

    def _refusal(self, found: str, fix: str) -> LiftwoodError:
        trained_on = (
            "percentages" if self.symbol == "%" else _DESCRIPTIONS.get(self.kind, "numbers")
        )
        return UnreadableRows(
            f"The model knows column {self.name!r} as {trained_on}, but here it has {found}. {fix}"
        )


def _has_rounded_integers(text: pl.Series) -> bool:
    return bool((text.cast(pl.Int128, strict=False).abs() > _LARGEST_EXACT_FLOAT).any())
