"""A column as named sets of rows."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from liftwood.errors import LiftwoodError
from liftwood.experiment import Experiment
from liftwood.experiment.columns import Mask, is_text
from liftwood.experiment.labels import natural_order
from liftwood.experiment.roles import column_name, role_columns
from liftwood.experiment.sources import read_columns
from liftwood.tables import operable, spell, spell_levels, tidy_text
from liftwood.tables.spelling import require_plain

MISSING = "(missing)"
_MOST_SEGMENTS = 200
_MOST_NUMBERS = 12
_QUARTILES = 4


class Segments:
    """A segment for each value. Numbers and dates with many values are cut at their quartiles."""

    def __init__(self, experiment: Experiment, by: object) -> None:
        moved = [("treatment", experiment.treatment), ("outcome", experiment.outcome)]
        by = column_name(experiment.source, by)
        *_, self.column = role_columns(experiment.source, [*moved, ("by", by)])
        values = read_columns(experiment.source, [self.column]).to_series()
        require_plain(self.column, values.dtype)
        values = operable(values)
        if values.dtype.is_float():
            values = values.fill_nan(None)
        levels = values.drop_nulls().unique()
        is_category = is_text(values) or self.column in experiment.categorical
        if is_category and len(levels) > _MOST_SEGMENTS:
            raise LiftwoodError(
                f"by={self.column!r} has {len(levels):,} different values, and there can be "
                f"{_MOST_SEGMENTS} segments at most. Group them into fewer."
            )
        levels = levels.sort()
        is_banded = not is_category and len(levels) > _MOST_NUMBERS
        names = _bands(values, levels) if is_banded else _names(levels)
        self._names = list(dict.fromkeys(name for name in names if name))
        if is_text(values) and not isinstance(values.dtype, pl.Enum):
            self._names.sort(key=natural_order)
        codes = {name: code for code, name in enumerate(self._names)}
        by_level = pl.Series([codes.get(name, len(codes)) for name in names], dtype=pl.Int32)
        self._codes = np.full(len(values), len(codes))
        if len(levels):
            self._codes = values.replace_strict(levels, by_level, default=len(codes)).to_numpy()

    def __iter__(self) -> Iterator[tuple[str, Mask]]:
        gap = MISSING
        while gap in self._names:
            gap = f"({gap})"
        for code, name in enumerate([*self._names, gap]):
            if (rows := self._codes == code).any():
                yield name, rows


def _names(levels: pl.Series) -> list[str]:
    """Empty for a blank."""
    if is_text(levels) and not all(map(tidy_text, spell(levels))):
        return list(map(tidy_text, spell(levels)))
    return spell_levels(levels) if len(levels) else []


def _bands(values: pl.Series, levels: pl.Series) -> list[str]:
    """For each of the sorted levels, the range of values in its quartile."""
    ordered = values.drop_nulls().sort()
    edges = ordered.gather([(len(ordered) - 1) * at // _QUARTILES for at in range(1, _QUARTILES)])
    ends = np.unique([*(levels.search_sorted(edges, side="right")), len(levels)]).tolist()
    names: list[str] = []
    for start, end in zip([0, *ends], ends, strict=False):
        first, last = spell(levels.gather([start, end - 1]))
        names += [first if first == last else f"{first} to {last}"] * (end - start)
    return names
