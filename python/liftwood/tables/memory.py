"""pandas, Arrow and NumPy rows as polars frames. Neither pandas nor pyarrow is imported."""

import math
import sys
from typing import Any
from uuid import UUID

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood.errors import LiftwoodError
from liftwood.tables.frames import distinct_names, reading
from liftwood.tables.spelling import is_plain, spell, spell_value

_MOST_SPARSE_CELLS = 250_000_000


def to_frame(source: Any) -> pl.DataFrame:
    pandas, sparse = sys.modules.get("pandas"), sys.modules.get("scipy.sparse")
    if sparse and sparse.issparse(source):
        if math.prod(source.shape) > _MOST_SPARSE_CELLS:
            raise LiftwoodError(
                f"A sparse matrix of shape {source.shape} is too large to make dense unasked: the "
                f"limit is {_MOST_SPARSE_CELLS:,} cells. Pass categories without one-hot encoding, "
                "or make it dense yourself with sparse_output=False or .toarray()."
            )
        source = source.toarray()
    with reading():
        if isinstance(source, np.ndarray):
            return _from_array(source)
        if pandas and isinstance(source, pandas.DataFrame):
            names = distinct_names([str(name) for name in source.columns])
            columns = (_from_pandas(values) for _, values in source.items())
            return pl.DataFrame(dict(zip(names, columns, strict=True)))
        is_column = len(getattr(source, "shape", ())) == 1 or hasattr(source, "chunks")
        if hasattr(source, "__arrow_c_stream__") and not is_column:
            return pl.DataFrame(source)
    raise LiftwoodError(
        "Rows must be a polars or pandas frame, an Arrow table, a 2-D NumPy array, or the path or "
        f"glob of files, not {type(source).__name__}."
    )


def series_of(value: Any) -> pl.Series:
    """One value, with the type that it would have in a frame."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(value, pandas.Timestamp | pandas.Timedelta):
        return _from_pandas(pandas.Series([value]))  # They may hold nanoseconds.
    if isinstance(value, np.number | np.datetime64):
        return _from_numpy(np.array([value]))
    return _from_objects([value])


def _from_array(array: NDArray[Any]) -> pl.DataFrame:
    if array.ndim != 2:
        raise LiftwoodError(
            f"A NumPy array of rows must be 2-D, not of shape {array.shape}. "
            "Use array.reshape(-1, 1) for one feature, or array.reshape(1, -1) for one row."
        )
    names = [f"x{index}" for index in range(array.shape[1])]
    if type(array) is np.ndarray and _is_native_number(array.dtype) and array.size:
        return pl.from_numpy(array, schema=names, orient="row")
    columns = array.T if np.ma.isMaskedArray(array) else np.asarray(array).T
    return pl.DataFrame(dict(zip(names, map(_from_numpy, columns), strict=True)))


def _is_native_number(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "biuf" and dtype.isnative and dtype.itemsize <= 8


def _from_numpy(values: NDArray[Any]) -> pl.Series:
    if values.dtype.kind in "mM" and np.datetime_data(values.dtype)[0] not in ("ms", "us", "ns"):
        values = values.astype(f"{values.dtype.kind}8[ms]")
    is_typed = _is_native_number(values.dtype) or values.dtype.kind in "mM"
    if is_typed and not np.ma.isMaskedArray(values):
        return pl.Series(np.ascontiguousarray(values))
    return _from_objects(values.tolist())


def _from_pandas(values: Any) -> pl.Series:
    if isinstance(values.dtype, np.dtype) and values.dtype.kind != "O":
        return _from_numpy(values.to_numpy())
    try:
        converted = pl.from_pandas(values.to_frame("values")).to_series()
    except (ImportError, TypeError, ValueError, OverflowError, NotImplementedError):
        # pyarrow is not installed, or the column mixes types.
        converted = _from_objects(_objects(values))
    except pl.exceptions.ComputeError:
        if getattr(values.dtype, "tz", None) is None:
            raise
        # polars has no zone for an offset such as +05:30.
        return _from_pandas(values.dt.tz_convert("UTC"))
    if isinstance(converted.dtype, pl.BaseExtension | pl.Binary):
        # Arrow holds periods, intervals and UUIDs as codes that nobody would recognise.
        converted = _from_objects(_objects(values))
    if values.dtype.name == "category" and is_plain(converted.dtype):
        is_category = isinstance(converted.dtype, pl.Categorical | pl.Enum)
        return converted if is_category else spell(converted).cast(pl.Categorical)
    return converted


def _objects(values: Any) -> list[Any]:
    if values.dtype.name != "category":
        return list(values)
    # By code, since pandas turns the level (0, 5] into (0.0, 5.0] in a column with gaps.
    levels = [*values.cat.categories, None]
    return [levels[code] for code in values.cat.codes]


def _from_objects(objects: list[Any]) -> pl.Series:
    """Python values. A mix of text and others becomes text, as it would in a file."""
    values = [
        value.item() if isinstance(value, np.number | np.bool_) else value for value in objects
    ]
    values = [None if isinstance(value, float) and math.isnan(value) else value for value in values]
    labels: tuple[type, ...] = (UUID,)
    if pandas := sys.modules.get("pandas"):
        labels += (pandas.Period, pandas.Interval)
        values = [None if value is pandas.NA or value is pandas.NaT else value for value in values]
    values = [str(value) if isinstance(value, labels) else value for value in values]
    types = set(map(type, values)) - {type(None)}
    try:
        if len(types) > 1 and types <= {bool, int, float}:
            return pl.Series(values, dtype=pl.Float64 if float in types else pl.Int64, strict=False)
        if len(types) > 1:
            values = [None if value is None else spell_value(value) for value in values]
        return pl.Series(values)
    except (TypeError, ValueError, OverflowError):
        # Refused by name if the column is ever used.
        return pl.Series(objects, dtype=pl.Object)
