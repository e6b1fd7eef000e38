"""Scoring files into a file, in bounded memory."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

from liftwood import arguments
from liftwood.engine import Census
from liftwood.errors import LiftwoodError
from liftwood.models.base import Keep, UpliftModel
from liftwood.storage.atomic import Location, replacing, writable
from liftwood.tables import Rows, reading, scan, source_files

_SINKS: dict[str, Callable[[pl.LazyFrame, Path], object]] = {
    ".parquet": pl.LazyFrame.sink_parquet,
    ".csv": pl.LazyFrame.sink_csv,
    ".arrow": pl.LazyFrame.sink_ipc,
}


def score_files(
    model: UpliftModel, source: Rows, destination: Location, keep: Keep = (), **options: Any
) -> int:
    """Write `model.predict(source, keep)` to a Parquet, CSV or Arrow file; return the row count.

    The file appears whole or not at all. `options` are those of `scan`.
    """
    sink = _SINKS.get(Path(destination).suffix.lower())
    if sink is None:
        raise LiftwoodError(
            f"The name {os.fspath(destination)!r} does not tell which format to write. "
            f"It must end in one of {', '.join(_SINKS)}."
        )
    writable(destination, inputs=source_files(source))
    if isinstance(source, pl.LazyFrame):
        _refuse_likely_input(model, destination)
    kept, census = arguments.names(keep), Census()
    rows = scan(source, schema=model.schema_, keep=kept, **options).lazy()
    scores = model._predict(rows, kept, census).lazy()
    with replacing(destination) as draft, reading():
        sink(scores, draft)
    census.warn()
    return census.rows


def _refuse_likely_input(model: UpliftModel, destination: Location) -> None:
    """A lazy query does not tell which files it reads, so go by what the destination holds."""
    try:
        held = set(scan(destination).collect_schema())
    except LiftwoodError:
        return
    if held.intersection(model.features_) and f"uplift_{model.arms_[1]}" not in held:
        raise LiftwoodError(
            f"Cannot write {os.fspath(destination)!r}: it holds features and no scores, as if it "
            "were also an input, which would be lost. Choose another path, or delete it first."
        )
