"""Eager and lazy frames, handled alike."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from typing import TypeAlias

import polars as pl

from liftwood.errors import LiftwoodError, quoted

Frame: TypeAlias = pl.DataFrame | pl.LazyFrame


@contextmanager
def reading() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, OSError) as error:
        raise LiftwoodError(f"Cannot read the rows: {error}") from error


def collect(frame: Frame) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame):
        return frame
    with reading():
        return frame.collect()


def batches(frame: Frame, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
    if isinstance(frame, pl.DataFrame):
        yield frame[list(columns)]
        return
    with reading():
        yield from frame.select(pl.selectors.by_name(columns)).collect_batches()


def require_columns(frame: Frame, names: Iterable[str], role: str) -> None:
    present = frame.collect_schema().names()
    missing = [name for name in names if name not in present]
    if missing:
        close = get_close_matches(missing[0], present)
        raise LiftwoodError(f"No {role} column {quoted(missing)}. Close: {quoted(close)}.")
