"""Columns of any type as standardised regressors that remember where they came from."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood.engine.numbers import reach_of
from liftwood.errors import LiftwoodError, quoted
from liftwood.experiment.columns import Floats
from liftwood.tables import Column, Feature, Schema
from liftwood.tables.levels import POOLED_BIN

_MOST_REGRESSORS = 2_000
_VALUES_IN_BLOCK = 1 << 19
#: A column is redundant if the others leave less than this share of its variance.
_COLLINEAR = 1e-10
_INVOLVED = 1e-4


@dataclass(frozen=True)
class Regressor:
    """With mean 0 and variance 1, or 0 throughout."""

    column: str
    role: str
    values: NDArray[np.float64] | NDArray[np.uint8]
    #: If it flags the rows whose `values` equal this.
    level: int | None
    centre: float
    spread: float

    @classmethod
    def of(
        cls,
        column: str,
        role: str,
        values: Floats | NDArray[np.uint8],
        shares: Floats,
        level: int | None = None,
    ) -> "Regressor":
        """`shares` are the rows' weights, and add up to 1."""
        numbers = (values if level is None else values == level).astype(np.float64, copy=False)
        reach = reach_of(numbers)
        # Measured from one of the values, so that a constant has a spread of exactly 0.
        origin = numbers[0] / reach
        shifted = numbers / reach - origin
        mean = float((shifted * shares).sum())
        spread = float(np.sqrt((np.square(shifted - mean) * shares).sum()))
        return cls(column, role, values, level, (origin + mean) * reach, spread * reach)

    def write(self, rows: slice, out: Floats) -> None:
        values = self.values[rows]
        np.subtract(values if self.level is None else values == self.level, self.centre, out=out)
        out /= self.spread or np.inf


def regressors_of(
    table: pl.DataFrame,
    names: Sequence[str],
    role: str,
    categorical: Collection[str],
    shares: Floats,
) -> list[Regressor]:
    """A flag for each level of a category but the commonest, and for the gaps of a control."""
    if not names:
        return []
    schema = Schema.infer(table, names, categorical=[name for name in names if name in categorical])
    found: list[Regressor] = []
    for feature, column in zip(schema.features, schema.encode(table).columns, strict=True):
        read = _flags if feature.is_category else _numbers
        found += read(feature, column, role, shares)
        if len(found) > _MOST_REGRESSORS:
            raise LiftwoodError(
                f"The {role}s make over {_MOST_REGRESSORS:,} regressors, with one for each level "
                "of a category. Leave some out, or group their levels."
            )
    return found


def _flags(feature: Feature, column: Column, role: str, shares: Floats) -> list[Regressor]:
    if len(feature.levels) > POOLED_BIN:
        raise LiftwoodError(
            f"The {role} {feature.name!r} has {len(feature.levels):,} levels, and a category can "
            f"have {POOLED_BIN} here. Group them into fewer."
        )
    counts = np.bincount(column[0])
    _refuse_gaps(feature, role, int(counts[0]))
    levels = [level for level in np.flatnonzero(counts).tolist() if level != counts.argmax()]
    return [Regressor.of(feature.name, role, column[0], shares, at) for at in levels or [0]]


def _numbers(feature: Feature, column: Column, role: str, shares: Floats) -> list[Regressor]:
    values, missing = column
    numbers = values.astype(np.float64, copy=False)
    gaps = np.isnan(numbers) if missing is None else missing
    _refuse_gaps(feature, role, int(gaps.sum()))
    if infinite := np.count_nonzero(np.isinf(numbers)):
        raise LiftwoodError(
            f"The {role} column {feature.name!r} is infinite in {infinite:,} of {len(numbers):,} "
            "rows. Correct those values, or drop those rows."
        )
    if not gaps.any():
        return [Regressor.of(feature.name, role, numbers, shares)]
    # The flag takes up whatever stands in for the gaps.
    filled = np.where(gaps, 0.0 if gaps.all() else numbers[gaps.argmin()], numbers)
    return [
        Regressor.of(feature.name, role, filled, shares),
        Regressor.of(feature.name, role, gaps.astype(np.uint8), shares, 1),
    ]


def _refuse_gaps(feature: Feature, role: str, count: int) -> None:
    if count and role != "control":
        raise LiftwoodError(
            f"The {role} column {feature.name!r} is missing in {count:,} rows. Fill those in, or "
            "drop those rows."
        )


def blocks(regressors: Sequence[Regressor], roots: Floats) -> Iterator[tuple[slice, Floats]]:
    """Regressors x rows, a few rows at a time, each times the root of its weight."""
    size = max(_VALUES_IN_BLOCK // len(regressors), 1024)
    for start in range(0, len(roots), size):
        rows = slice(start, start + size)
        block = np.empty((len(regressors), len(roots[rows])))
        for regressor, out in zip(regressors, block, strict=True):
            regressor.write(rows, out)
        block *= roots[rows]
        yield rows, block


def independent(regressors: Sequence[Regressor], correlations: Floats) -> list[int]:
    """The places of those that add to the ones before. A column that adds nothing is refused.

    Some flags of a category may be redundant, as where one category lies within another.
    """
    kept: list[int] = []
    root = np.zeros((len(regressors), len(regressors)))
    for at in range(len(regressors)):
        left = correlations[at:, at] - root[at:, :at] @ root[at, :at]
        if left[0] > _COLLINEAR:
            root[at:, at] = left / np.sqrt(left[0])
            kept.append(at)
    useful = {regressors[at].column for at in kept}
    idle: dict[str, list[int]] = {}
    for at, regressor in enumerate(regressors):
        if regressor.column not in useful:
            idle.setdefault(regressor.column, []).append(at)
    if idle:
        found = (_redundancy(regressors, correlations, kept, places) for places in idle.values())
        raise LiftwoodError(
            f"Some columns are collinear: {'; '.join(found)}. Leave one of each out."
        )
    return kept


def _redundancy(
    regressors: Sequence[Regressor], correlations: Floats, kept: list[int], places: list[int]
) -> str:
    idle, before = regressors[places[0]], [at for at in kept if at < places[0]]
    slopes = np.linalg.solve(
        correlations[np.ix_(before, before)], correlations[np.ix_(before, places)]
    )
    sizes = zip(before, np.abs(slopes).max(axis=1), strict=True)
    others = dict.fromkeys(regressors[at].column for at, size in sizes if size > _INVOLVED)
    how = f"follows from {quoted(others)}" if others else "is the same in every row"
    return f"the {idle.role} {idle.column!r} {how}"
