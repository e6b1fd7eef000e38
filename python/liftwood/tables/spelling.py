"""The one spelling of an arm or a level, whatever type it arrived in."""

import numpy as np
import polars as pl

from liftwood.errors import LiftwoodError
from liftwood.tables.frames import operable

TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)


def is_plain(dtype: pl.DataType) -> bool:
    """Whether a column of this type holds one number, text, truth value or time a row."""
    return (
        dtype.is_numeric()
        or dtype.is_temporal()
        or isinstance(dtype, pl.String | pl.Categorical | pl.Enum | pl.Boolean | pl.Null)
    )


def require_plain(name: str, dtype: pl.DataType) -> None:
    if not is_plain(dtype):
        raise LiftwoodError(
            f"Column {name!r} has type {dtype}, but must hold numbers, text, true/false or "
            "times. Convert it, or leave it out."
        )


def spell(values: pl.Series) -> pl.Series:
    """Values as text: `1`, never `1.0`; `true`; a midnight as its date. NaN is null."""
    require_plain(values.name, values.dtype)
    return _spelled(operable(values)).alias(values.name)


def _spelled(values: pl.Series) -> pl.Series:
    dtype = values.dtype
    if dtype.is_float():
        numbers = pl.first().fill_nan(None)
        whole = pl.when(numbers == numbers.floor()).then(numbers.cast(pl.Int128, strict=False))
        spelled = pl.coalesce(whole.cast(pl.String), numbers.cast(pl.String))
        return values.to_frame().select(spelled).to_series()
    if isinstance(dtype, pl.Decimal) and dtype.scale:
        return values.cast(pl.String).str.strip_chars_end("0").str.strip_suffix(".")
    if isinstance(dtype, pl.Datetime):
        in_utc = values.dt.convert_time_zone("UTC") if dtype.time_zone else values
        return in_utc.dt.to_string("%Y-%m-%d %H:%M:%S%.f").str.strip_suffix(" 00:00:00")
    if isinstance(dtype, pl.Duration):
        return values.dt.to_string("polars")
    if isinstance(dtype, pl.Time):
        return values.dt.to_string("%H:%M:%S%.f")
    return values.cast(pl.String)


def spell_value(value: object) -> str:
    """One value, as `spell` gives it in a column."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, int) and not isinstance(value, bool):
        return str(value)
    values = pl.Series(np.array([value]) if isinstance(value, np.generic) else [value])
    spelled: str | None = spell(values).item() if is_plain(values.dtype) else None
    if spelled is None:
        raise LiftwoodError(
            f"{value!r} cannot name an arm or a level. Give text, a number, true/false or a date."
        )
    return spelled
