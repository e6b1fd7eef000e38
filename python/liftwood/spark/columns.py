"""Between Spark's columns and polars'.

Spark reads a dot or a backtick in a name as syntax and ignores letter case, so columns are picked
by position and travel as `c0`, `c1`, ...
"""

from collections.abc import Iterable, Iterator, Sequence

import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame, functions, types

from liftwood.errors import LiftwoodError, quoted
from liftwood.tables import Schema, collect, require_columns, scan

_UTC = ("UTC", "Etc/UTC", "GMT", "Etc/GMT", "Z", "+00:00")
_NOT_IN_ARROW = (types.YearMonthIntervalType, types.CalendarIntervalType)


def header(frame: DataFrame) -> pl.DataFrame:
    """The frame's names alone, for the checks that local rows get."""
    if not isinstance(frame, DataFrame):
        raise LiftwoodError(
            f"liftwood.spark takes a Spark DataFrame, not a {type(frame).__name__} from "
            f"{type(frame).__module__.partition('.')[0]}. Other rows go to the model itself."
        )
    return pl.DataFrame(schema=dict.fromkeys(frame.columns, pl.Null))


def plain_names(count: int) -> list[str]:
    return [f"c{place}" for place in range(count)]


def select(frame: DataFrame, names: Sequence[str]) -> DataFrame:
    """The columns, under plain names."""
    known = frame.columns
    if twins := [name for name in names if known.count(name) > 1]:
        raise LiftwoodError(
            f"Several columns are named {quoted(twins)}, as happens after a join. Keep one of each."
        )
    plain = plain_names(len(known))
    chosen = frame.toDF(*plain).select(*(plain[known.index(name)] for name in names))
    for name, field in zip(names, chosen.schema.fields, strict=True):
        if isinstance(field.dataType, _NOT_IN_ARROW):
            raise LiftwoodError(
                f"Column {name!r} has type {field.dataType.simpleString()}, which Spark cannot "
                "hand to Python. Cast it to a number, or leave it out."
            )
    return chosen.toDF(*plain_names(len(names)))


def gathered(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[pa.Table]:
    """Tables of about `size` bytes. Spark's own batches are too small to be worth a call each."""
    held, total = [], 0
    for batch in batches:
        held.append(batch)
        total += batch.get_total_buffer_size()
        if total >= size:
            yield pa.Table.from_batches(held)
            held, total = [], 0
    if held:
        yield pa.Table.from_batches(held)


def to_polars(rows: pa.Table, names: Sequence[str]) -> pl.DataFrame:
    """The first columns, under `names`."""
    arrays = [_in_utc(array) for array in rows.columns[: len(names)]]
    return collect(scan(pa.table(arrays, names=list(names))))


def _in_utc(array: pa.Array) -> pa.Array:
    # Executors label instants with the session's zone, which polars may not know.
    is_instant = pa.types.is_timestamp(array.type) and array.type.tz
    return array.cast(pa.timestamp(array.type.unit, "UTC")) if is_instant else array


def no_rows(selected: DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """The first columns' types as the executors will see them. No job is run."""
    fields = selected.schema.fields[: len(names)]
    nulls = (functions.lit(None).cast(field.dataType).alias(field.name) for field in fields)
    return to_polars(selected.sparkSession.range(1).select(*nulls).limit(0).toArrow(), names)


def check_features(schema: Schema, frame: DataFrame) -> None:
    """Refuse missing columns, and types that the features cannot be read from."""
    require_columns(header(frame), schema.names, "feature")
    selected = select(frame, schema.names)
    dtypes = no_rows(selected, schema.names).dtypes
    zone = frame.sparkSession.conf.get("spark.sql.session.timeZone")
    for feature, dtype, plain in zip(schema.features, dtypes, selected.columns, strict=True):
        try:
            feature.check(dtype)
            is_local = feature.kind in ("date", "datetime") and feature.time_zone is None
            if is_local and getattr(dtype, "time_zone", None) and zone not in _UTC:
                raise LiftwoodError(
                    f"The model knows column {feature.name!r} without a time zone, but here it is "
                    f"a timestamp in a session in {zone}, so the hours could be read in two ways. "
                    "Cast it to timestamp_ntz, or set spark.sql.session.timeZone to UTC."
                )
        except LiftwoodError:
            # A column of nothing but nulls gets whatever type its writer defaults to.
            if frame.isStreaming or not selected.where(selected[plain].isNotNull()).isEmpty():
                raise
