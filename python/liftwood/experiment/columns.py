"""Role columns as checked NumPy arrays."""

from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood.errors import LiftwoodError, quoted
from liftwood.experiment.labels import find_label
from liftwood.tables import is_missing_word, operable, spell_levels

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Scalar = TypeVar("Scalar", bound=np.generic)


def read_only(values: NDArray[Scalar]) -> NDArray[Scalar]:
    """A view that cannot be written to, since every model and metric shares these arrays."""
    view = values.view()
    view.flags.writeable = False
    return view


def is_text(column: pl.Series) -> bool:
    return isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum)


def as_series(values: Any, argument: str, rows: int) -> pl.Series:
    """An array, a list or a Series that was given beside the table, under its argument's name."""
    try:
        column = values if isinstance(values, pl.Series) else _converted(values)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise LiftwoodError(
            f"{argument} must hold one value for each row, all of one type: an array, a list or "
            f"a Series. Found {type(values).__name__}: {str(error).splitlines()[0]}"
        ) from error
    if len(column) != rows:
        raise LiftwoodError(
            f"{argument} has {len(column):,} values, but the data has {rows:,} rows. "
            "Give one value for each row, in the same order."
        )
    return column.alias(argument)


def _converted(values: Any) -> pl.Series:
    if np.ma.isMaskedArray(values):
        values = values.tolist()  # None where masked.
    # NumPy would spell a NaN among text as "nan", and so make an arm of it.
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"its shape is {array.shape}.")
    if array.dtype != object:
        return pl.Series(array)
    if hasattr(values, "isna"):
        array = np.where(np.asarray(values.isna()).ravel(), np.array(None), array)
    items = [item.item() if isinstance(item, np.generic) else item for item in array]
    return pl.Series([item if item == item else None for item in items], strict=False)


def require_complete(column: pl.Series, role: str) -> None:
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        raise LiftwoodError(
            f"The {role} column {column.name!r} has type {column.dtype}. "
            "Give a column with one number or text in each row."
        )
    missing = column.null_count()
    if column.dtype.is_float():
        missing += int(operable(column).is_nan().sum())
    if missing:
        raise LiftwoodError(
            f"The {role} column {column.name!r} is missing (null or NaN) in {missing:,} of "
            f"{len(column):,} rows. Fill those in, or drop those rows."
        )


def level_names(column: pl.Series, levels: pl.Series, role: str, named: object) -> list[str]:
    """A name for each distinct value. Words such as NA are missing, unless the user `named` one."""
    names = spell_levels(levels)
    is_gap = [
        is_missing_word(name) and not (name and find_label([name], named) == 0) for name in names
    ]
    if any(is_gap):
        gaps = levels.filter(is_gap)
        count = operable(column).is_in(gaps.implode()).sum()
        raise LiftwoodError(
            f"The {role} column {column.name!r} is missing ({quoted(sorted(gaps))}) in {count:,} "
            f"of {len(column):,} rows. Fill those in, drop those rows, or rename a real value."
        )
    return names


def finite_numbers(column: pl.Series, role: str, fix: str = "Convert it to numbers.") -> Floats:
    if isinstance(column.dtype, pl.Categorical | pl.Enum):
        # A pandas category of numbers or Booleans arrives with its levels as text.
        text = operable(column).cast(pl.String).replace({"false": "0", "true": "1"})
        numbers = text.cast(pl.Float64, strict=False).alias(column.name)
        column = numbers if numbers.null_count() == column.null_count() else column
    require_complete(column, role)
    if not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
        found = operable(column).unique(maintain_order=True).head(5).cast(pl.String, strict=False)
        raise LiftwoodError(
            f"The {role} column {column.name!r} must hold numbers, but has type {column.dtype}, "
            f"with values such as {quoted(found)}. {fix}"
        )
    values: Floats = column.cast(pl.Float64).to_numpy()
    if column.dtype.is_float() and (infinite := np.count_nonzero(np.isinf(values))):
        raise LiftwoodError(
            f"The {role} column {column.name!r} is infinite in {infinite:,} of {len(column):,} "
            "rows. Correct those values, or drop those rows."
        )
    return read_only(np.ascontiguousarray(values))
