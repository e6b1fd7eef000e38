"""Streaming rows into a Parquet, CSV or Arrow file that appears whole or not at all."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from threading import Lock
from typing import IO

import polars as pl

from liftwood import arguments
from liftwood.batch.formulas import defused, defused_names
from liftwood.errors import LiftwoodError, quoted
from liftwood.progress import Total, progress_bar
from liftwood.storage.atomic import Location, replacing, writable
from liftwood.tables import reading

_SINKS: dict[str, Callable[[pl.LazyFrame, IO[bytes]], object]] = {
    ".parquet": pl.LazyFrame.sink_parquet,
    ".csv": pl.LazyFrame.sink_csv,
    ".arrow": pl.LazyFrame.sink_ipc,
}
_NOT_IN_CSV = (pl.Duration, pl.Binary, pl.Object)
# What only writing can meet, in the words of Linux, macOS and Windows.
_NO_ROOM = re.compile(
    "No space left on device|File too large|(Disk|Disc) quota exceeded|not enough space on the disk"
)


class Output:
    """A destination. It is checked at once, so make it before the work that fills it.

    Args:
        path: Its ending tells the format.
        inputs: Files that must not be overwritten.
        escape_formulas: Whether text in a CSV file that a spreadsheet would run gets a leading '.
    """

    def __init__(
        self, path: Location, inputs: Iterable[Location] = (), escape_formulas: bool = True
    ) -> None:
        writable(path, inputs)
        self.path, self._ending = os.fspath(path), Path(path).suffix.lower()
        if self._ending not in _SINKS:
            raise LiftwoodError(
                f"The name {self.path!r} does not tell which format to write. "
                f"It must end in one of {', '.join(_SINKS)}."
            )
        self._escapes = arguments.flag("escape_formulas", escape_formulas)
        if not self._escapes and self._ending != ".csv":
            raise LiftwoodError("escape_formulas= applies only to a CSV output. Leave it out.")
        #: Written so far.
        self.rows = 0
        #: By column, the cells that got a leading apostrophe.
        self.escaped: Counter[str] = Counter()

    def write(self, rows: pl.LazyFrame, total: Total = None, progress: bool | None = None) -> int:
        """Run the query into the file, and return the number of rows. `total` is for the bar."""
        self.rows, self.escaped = 0, Counter()
        lock, is_over = Lock(), False
        escapes = self._escapes and self._ending == ".csv"

        def watch(batch: pl.DataFrame) -> pl.DataFrame:
            batch, escaped = defused(batch) if escapes else (batch, {})
            with lock:
                # polars leaves a query running after Ctrl-C or a failure.
                if is_over:
                    raise InterruptedError
                self.rows += batch.height
                self.escaped.update(escaped)
                if report:
                    report(self.rows)
            return batch

        with reading():
            empty = self._checked(rows.collect_schema())
        types = (defused(empty)[0] if escapes else empty).schema
        watched = rows.map_batches(watch, schema=types, streamable=True)
        if escapes:
            watched = watched.rename(defused_names(types.names()))
        with replacing(self.path) as draft, progress_bar("Writing rows", total, progress) as report:
            try:
                self._sink(watched, draft)
            finally:
                with lock:
                    is_over, report = True, None
        return self.rows

    def _checked(self, types: pl.Schema) -> pl.DataFrame:
        unfit = [name for name, it in types.items() if it.is_nested() or it in _NOT_IN_CSV]
        if unfit and self._ending == ".csv":
            raise LiftwoodError(
                f"A CSV file cannot hold the column {quoted(unfit)}, of type {types[unfit[0]]}. "
                "Write Parquet or Arrow, or leave the column out."
            )
        return pl.DataFrame(schema=types)

    def _sink(self, rows: pl.LazyFrame, draft: Path) -> None:
        try:
            # Given a path, an interrupted query could open it when it is no longer the draft's.
            with draft.open("wb") as file, reading():
                _SINKS[self._ending](rows, file)
        except LiftwoodError as error:
            if full := _NO_ROOM.search(str(error.__cause__)):
                raise OSError(full[0]) from error
            raise
