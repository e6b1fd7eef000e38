"""The columns of both sides, brought to one form in which they can be compared."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood.errors import LiftwoodError
from liftwood.tables import Feature, Schema, operable, spell
from liftwood.tables.distinct import Distinct
from liftwood.tables.levels import POOLED_BIN
from liftwood.tables.notation import MISSING_WORDS, evaluate, tidy

RARE = "(rare levels)"
_FEWEST_ROWS_OF_A_LEVEL = 3
_NAME_OF_AN_ID_OR_TIME = re.compile(
    r"(^|[\W_])(?i:id|date|timestamp)$|[a-z]I[dD]$|^(?i:day|week|month|year|period|batch)$"
)
# From 2001 to 2049, counted since 1970.
_FIRST_SECOND, _LAST_SECOND = 1e9, 2.5e9
_PER_SECOND = (1, 1e3, 1e6, 1e9)
_UNEVENNESS_OF_A_COUNTER = 0.2


@dataclass(frozen=True)
class Compared:
    """How one column of either side becomes numbers, or the levels that both sides share."""

    feature: Feature
    #: Of a category: the reference's rows whose level occurs once, and current ones that it lacks.
    novelty: tuple[float, float] | None = None

    @classmethod
    def of(cls, feature: Feature, sides: Sequence[pl.Series]) -> tuple["Compared", pl.Series]:
        """With the values of the reference and then of the current side."""
        if not feature.is_category:
            compared = cls(feature)
            frames = (compared.values(side).to_frame() for side in sides)
            return compared, pl.concat(frames, how="vertical_relaxed").to_series()
        # Levels come from both sides together. Taken from the reference alone, its rare ones
        # would give the classifier the answer.
        coded = [_Coded.of(side, feature) for side in sides]
        counts = pl.concat(side.counts(at) for at, side in enumerate(coded)).drop_nulls()
        both = counts.group_by("level").sum().filter(pl.col("rows") > 0)
        common = both.filter(pl.col("rows") >= _FEWEST_ROWS_OF_A_LEVEL, pl.col("level") != RARE)
        levels = common.sort("rows", "level", descending=[True, False])["level"][: POOLED_BIN - 1]
        before, rows = both["before"].to_numpy(), both["rows"].to_numpy()
        novelty = float((before == 1).sum()), float(rows[before == 0].sum())
        compared = cls(replace(feature, levels=tuple(levels)), novelty)
        return compared, pl.concat([side.among(compared.feature) for side in coded])

    def values(self, given: pl.Series) -> pl.Series:
        feature = self.feature
        if feature.is_category:
            return _Coded.of(given, feature).among(feature)
        (numbers, is_missing), _ = feature.encode(given)
        found = pl.Series(feature.name, numbers)
        return found if is_missing is None else found.scatter(np.flatnonzero(is_missing), None)


def strays(values: pl.Series, low: float, high: float) -> tuple[int, int]:
    """The values below and above a range by more than its width, such as -999 for an age.

    Tenths of the ranks hardly notice them, and a range that creeps upwards has none.
    """
    numbers, width = values.to_numpy(), high - low
    return int((numbers < low - width).sum()), int((numbers > high + width).sum())


class _Coded(NamedTuple):
    """Spelling is slow beside a look-up, so it is done once for each distinct value."""

    #: The level that each distinct value stands for. Null means missing.
    texts: pl.Series
    codes: NDArray[np.uint32]

    @classmethod
    def of(cls, values: pl.Series, feature: Feature) -> "_Coded":
        distinct = Distinct.of(values.alias("level"))
        level, gaps = tidy(pl.first()), [it for it in MISSING_WORDS if it not in feature.levels]
        texts = evaluate(pl.when(~level.is_in(gaps)).then(level), spell(distinct.values))
        return cls(texts, distinct.codes)

    def counts(self, side: int) -> pl.DataFrame:
        rows = np.bincount(self.codes, minlength=len(self.texts))
        return pl.DataFrame({"level": self.texts, "rows": rows, "before": rows * (side == 0)})

    def among(self, feature: Feature) -> pl.Series:
        known = {level: level for level in (*feature.levels, None)}
        levels = [known.get(text, RARE) for text in self.texts.to_list()]
        among = pl.Series(levels, dtype=pl.Enum([*feature.levels, RARE]))
        return among.gather(self.codes).alias(feature.name)


def infer_schema(rows: pl.DataFrame, categorical: Collection[str]) -> Schema:
    """As for a model, but an id or free text is a category, so that its gaps are still compared."""

    def infer(values: pl.Series) -> Feature:
        names = {values.name}
        try:
            schema = Schema.infer(values.to_frame(), [*names], categorical=names & {*categorical})
        except LiftwoodError:
            if not is_mostly_unique(values):
                raise
            return Feature(values.name, "category")
        return schema.features[0]

    try:
        return Schema.infer(rows, rows.columns, categorical={*categorical} & {*rows.columns})
    except LiftwoodError:
        return Schema(tuple(map(infer, rows)))


def is_mostly_unique(values: pl.Series) -> bool:
    values = operable(values)
    return 2 * (values.is_unique() & values.is_not_null()).sum() > len(values)


def is_id_or_time(feature: Feature, reference: pl.Series, current: pl.Series) -> bool:
    """Whether a column that tells the sides apart only counts rows or time.

    A measurement whose unit changed tells them apart too, and must not pass for harmless.
    """
    if any(2 * operable(side).null_count() > len(side) for side in (reference, current)):
        return False
    if feature.kind in ("date", "datetime") or _NAME_OF_AN_ID_OR_TIME.search(feature.name):
        return True
    return not feature.is_category and _is_counter(reference) and _is_counter(current)


def _is_counter(column: pl.Series) -> bool:
    values = operable(column).drop_nulls().cast(pl.Float64).to_numpy()
    if not np.isfinite(values).all() or not np.ptp(values):
        return False
    steps, ordered = np.diff(values), np.sort(values)
    if any(_FIRST_SECOND * k <= ordered[0] and ordered[-1] < _LAST_SECOND * k for k in _PER_SECOND):
        return True
    is_sorted = (steps >= 0).all() or (steps <= 0).all()
    is_unique = (ordered == ordered.round()).all() and (np.diff(ordered) > 0).mean() > 0.99
    even = np.linspace(0, 1, len(ordered))
    unevenness = np.abs((ordered - ordered[0]) / np.ptp(ordered) - even).max()
    return bool((is_sorted or is_unique) and unevenness < _UNEVENNESS_OF_A_COUNTER)
