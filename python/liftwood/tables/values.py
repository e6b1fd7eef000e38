"""One row as Python values, encoded as a column of each of them would be."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from liftwood.errors import LiftwoodError, warn
from liftwood.tables.features import TICKS_A_DAY, Column, Feature
from liftwood.tables.frames import require_columns
from liftwood.tables.levels import POOLED_BIN, unseen_message
from liftwood.tables.memory import series_of

#: A value of an encoded column: None if it is missing, and for a category its bin.
Number: TypeAlias = float | int | np.float32 | None

_VALUES_REMEMBERED = 4096
_LONGEST_REMEMBERED = 256
_EPOCHS = {False: datetime(1970, 1, 1), True: datetime(1970, 1, 1, tzinfo=UTC)}
_MICROSECOND = timedelta(microseconds=1)
_ISO_MOMENT = re.compile(
    r"[12]\d{3}-\d\d-\d\d([T ]([01]\d|2[0-3]):\d\d:\d\d(\.\d{1,6})?(Z|[+-][01]\d:[0-5]\d)?)?",
    re.ASCII,
)
_PLAIN_INTEGER = re.compile(r"-?(0|[1-9]\d{0,14})", re.ASCII)
_PLAIN_FRACTION = re.compile(r"-?\d{1,15}\.\d+", re.ASCII)
_INT64 = range(-(2**63), 2**63)


class ValueReader:
    """Reads one feature. The common types take a short cut; the rest go through a column."""

    def __init__(self, feature: Feature) -> None:
        self.feature, self.name = feature, feature.name
        self.takes_numbers = feature.takes_numbers
        self.is_float32 = feature.kind == "float32"
        self.levels: dict[str, int] | None = None
        if feature.is_category:
            self.levels = {it: min(at, POOLED_BIN) for at, it in enumerate(feature.levels, 1)}
        self._is_dated = feature.kind in ("date", "datetime")
        self._remembered = lru_cache(_VALUES_REMEMBERED, typed=True)(self._through_column)

    def encode(self, value: Any) -> Number:
        if (number := self._short_cut(value)) is not None:
            return number
        is_short = type(value) is str and len(value) <= _LONGEST_REMEMBERED
        # Other values can be equal and yet differ, as one moment in two zones does.
        is_key = is_short or type(value) is date or isinstance(value, int | float | np.integer)
        read = self._remembered if is_key or value is None else self._through_column
        number, is_unseen = read(value)
        if is_unseen:
            warn(unseen_message({self.name: 1}))
        return number

    def column(self, value: Any) -> Column:
        """The value as a column of one row."""
        number = self.encode(value)
        if self.levels is not None:
            return np.array([number], dtype=np.uint8), None
        if self.is_float32 or number is None:
            return np.array([number], dtype=np.float32), None
        return np.array([number]), None

    def _short_cut(self, value: Any) -> Number:
        kind = type(value)
        if self.levels is not None:
            return self.levels.get(value) if kind is str else None
        if self._is_dated:
            if kind is str and _ISO_MOMENT.fullmatch(value):
                with suppress(ValueError):
                    return self._ticks(datetime.fromisoformat(value))
            if kind is date:
                return self._ticks(datetime(value.year, value.month, value.day))
            return self._ticks(value) if kind is datetime else None
        if not self.takes_numbers:
            return None
        if kind is float or kind is np.float32:
            return value  # type: ignore[no-any-return]
        if kind is str and self.feature.style != ",":
            if _PLAIN_FRACTION.fullmatch(value):
                return float(value)
            if _PLAIN_INTEGER.fullmatch(value):
                return int(value) if self.feature.is_integer else float(value)
        if kind is Decimal and _PLAIN_FRACTION.fullmatch(str(value)):
            return float(value)
        is_whole = kind in (int, bool) or (
            isinstance(value, np.generic) and value.dtype.kind in "biu"
        )
        return int(value) if is_whole and int(value) in _INT64 else None

    def _ticks(self, moment: datetime) -> int | None:
        zone, is_zoned = self.feature.time_zone, moment.utcoffset() is not None
        if (zone is None) if is_zoned else (zone not in (None, "UTC")):
            return None
        ticks_a_day = 1 if self.feature.kind == "date" else TICKS_A_DAY[self.feature.time_unit]
        ticks = (moment - _EPOCHS[is_zoned]) // _MICROSECOND * ticks_a_day // TICKS_A_DAY["us"]
        return ticks if ticks in _INT64 else None

    def _through_column(self, value: Any) -> tuple[Number, bool]:
        values = series_of(value).alias(self.name)
        if values.null_count() == 0:
            self.feature.check(values.dtype)
        (array, missing), unseen = self.feature.encode(values)
        if missing is not None and missing[0]:
            return None, False
        return array[0] if array.dtype == np.float32 else array.item(), bool(unseen)


def row_reader(names: list[str]) -> Callable[[Any], dict[str, Any]]:
    """Gives a function that takes the features out of any mapping, or refuses it."""

    def as_dict(row: Mapping[str, Any]) -> dict[str, Any]:
        if not hasattr(row, "keys") or len(getattr(row, "shape", ())) > 1:
            raise LiftwoodError(
                f"predict_one takes one row as a mapping from feature to value, such as a dict, "
                f"not {type(row).__name__}. For many rows, use predict."
            )
        keys = {str(key): key for key in row.keys()}  # noqa: SIM118 (a Series iterates its values)
        if not all(name in keys for name in names):
            require_columns(pl.DataFrame(schema=list(keys)), names, "feature")
        return {name: row[keys[name]] for name in names}

    return as_dict
