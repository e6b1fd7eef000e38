"""From frames to one byte a value, a batch at a time."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood.engine import _core
from liftwood.errors import LiftwoodError
from liftwood.tables import Column, Frame, Schema, batches, collect, column, require_columns

BINS = 256
MOST_FEATURES = 65_535
_CACHE_LINE = 64
# Encoding may copy, so this bounds the memory that it takes beside the frame.
_VALUES_IN_BATCH = 4_000_000
# Fitting reads a lazy source three times, so one this small is read once and held.
_MOST_VALUES_HELD = 8_000_000


@dataclass(frozen=True)
class Binning:
    """How each feature's values map to bins. Bin 0 is for missing values."""

    schema: Schema
    bins: _core.Bins

    def __post_init__(self) -> None:
        if self.bins.category_bins != _category_bins(self.schema):
            raise LiftwoodError("the bins do not match the features")

    @classmethod
    def fit(
        cls, schema: Schema, frame: Frame, rows: int, most_bins: int, threads: int
    ) -> "Binning":
        size = min(max(rows // 64, 1 << 15), 1 << 18)
        columns = schema.encode(sample(frame, schema.names, rows, size)[0], threads).columns
        return cls(schema, _core.Bins.fit(columns, _category_bins(schema), most_bins, threads))

    def matrix(self, frame: Frame, rows: int, threads: int) -> NDArray[np.uint8]:
        """The rows' bins. Each row is padded at its end, so that it fits the cache's lines."""
        stride = self.bins.row_stride
        space = np.zeros(rows * stride + _CACHE_LINE, dtype=np.uint8)
        aligned = space[-space.ctypes.data % _CACHE_LINE :]
        matrix = aligned[: rows * stride].reshape(rows, stride)
        for start, batch in _numbered_batches(frame, self.schema.names, rows):
            columns = self.schema.encode(batch, threads).columns
            self.bins.write_rows(columns, matrix[start : start + batch.height], threads)
        return matrix


def bins_of(bins: _core.Bins, columns: Sequence[Column]) -> NDArray[np.uint8]:
    """The matrix of a few encoded rows."""
    matrix = np.zeros((len(columns[0][0]), bins.row_stride), dtype=np.uint8)
    bins.write_rows(columns, matrix, 1)
    return matrix


@dataclass(frozen=True)
class Binned:
    """Training rows as bins."""

    binning: Binning
    matrix: NDArray[np.uint8]
    #: Rows by feature, group and bin.
    group_counts: NDArray[np.uint32]

    @classmethod
    def of(
        cls,
        source: Frame,
        names: list[str],
        categorical: Collection[str],
        groups: tuple[NDArray[np.uint8], int],
        most_bins: int,
        threads: int,
    ) -> "Binned":
        """`groups` is each row's group, such as its arm, and their number."""
        if not 1 <= len(names) <= MOST_FEATURES:
            raise LiftwoodError(
                f"There are {len(names):,} features, and a model takes 1 to {MOST_FEATURES:,}."
            )
        rows = len(groups[0])
        if isinstance(source, pl.LazyFrame) and rows * len(names) <= _MOST_VALUES_HELD:
            require_columns(source, names, "feature")
            source = collect(source.select(map(column, names)))
        schema = Schema.infer(source, names, categorical=categorical)
        binning = Binning.fit(schema, source, rows, most_bins, threads)
        matrix = binning.matrix(source, rows, threads)
        counts = binning.bins.count(matrix, *groups, threads).reshape(groups[1], -1, BINS)
        return cls(binning, matrix, counts.swapaxes(0, 1))

    @cached_property
    def bin_counts(self) -> NDArray[np.uint32]:
        return np.ascontiguousarray(self.group_counts.sum(axis=1), dtype=np.uint32)


def bounded_batches(frame: Frame, names: list[str]) -> Iterator[pl.DataFrame]:
    size = max(_VALUES_IN_BATCH // len(names), 1 << 15)
    for batch in batches(frame, names):
        yield from batch.iter_slices(size) if batch.height > size else [batch]


def spread_sample(rows: int, size: int, seed: int = 0) -> NDArray[np.int64]:
    """One row from each stretch of the input, so that no order or rhythm can skew the sample."""
    starts = np.arange(size + 1) * rows // max(size, 1)
    offsets = np.random.default_rng(seed).random(size) * np.diff(starts)
    return np.asarray(starts[:-1] + offsets.astype(np.int64))


def _category_bins(schema: Schema) -> list[int | None]:
    return [feature.level_bins if feature.is_category else None for feature in schema.features]


def _numbered_batches(
    frame: Frame, names: list[str], rows: int
) -> Iterator[tuple[int, pl.DataFrame]]:
    end = 0
    for batch in bounded_batches(frame, names):
        start, end = end, end + batch.height
        if end > rows:
            break
        yield start, batch
    if end != rows:
        raise LiftwoodError(
            f"The source had {rows:,} rows when the Experiment was built, and has changed since. "
            "Build the Experiment again."
        )


def sample(
    frame: Frame, names: list[str], rows: int, size: int, seed: int = 0
) -> tuple[pl.DataFrame, NDArray[np.int64]]:
    """The columns of a `spread_sample` of at most `size` of the rows, and their positions."""
    chosen = spread_sample(rows, min(size, rows), seed)
    if isinstance(frame, pl.DataFrame):
        features = next(batches(frame, names))
        return (features if len(chosen) == rows else features[pl.Series(chosen)]), chosen
    parts = []
    for start, batch in _numbered_batches(frame, names, rows):
        first, last = chosen.searchsorted([start, start + batch.height])
        parts.append(batch[pl.Series(chosen[first:last] - start)])
    return (pl.concat(parts) if parts else collect(frame.select(map(column, names)))), chosen
