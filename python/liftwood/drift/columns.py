"""The columns of both sides, brought to one form in which they can be compared."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from liftwood.errors import LiftwoodError
from liftwood.tables import Feature, Schema, operable, spell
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
    def of(cls, feature: Feature, reference: pl.Series, current: pl.Series) -> "Compared":
        if not feature.is_category:
            return cls(feature)
        # Levels come from both sides together. Taken from the reference alone, its rare ones
        # would give the classifier the answer.
        before, after = (_level_counts(values, feature) for values in (reference, current))
        unseen = after.join(before, on="level", how="anti")["rows"].sum()
        both = pl.concat([before, after]).group_by("level").agg(pl.sum("rows"))
        common = both.filter(pl.col("rows") >= _FEWEST_ROWS_OF_A_LEVEL, pl.col("level") != RARE)
        levels = common.sort("rows", "level", descending=[True, False])["level"][: POOLED_BIN - 1]
        lone = (before["rows"] == 1).sum()
        return cls(replace(feature, levels=tuple(levels)), (float(lone), float(unseen)))

    def values(self, given: pl.Series) -> pl.Series:
        feature = self.feature
        if feature.is_category:
            text = _text(given, feature)
            levels = text.cast(pl.Enum([*feature.levels, RARE]), strict=False)
            other = pl.when(pl.lit(text).is_not_null()).then(pl.first().fill_null(RARE))
            return evaluate(other, levels).alias(feature.name)
        (numbers, is_missing), _ = feature.encode(given)
        found = pl.Series(feature.name, numbers)
        return found if is_missing is None else found.scatter(np.flatnonzero(is_missing), None)


def strays(values: pl.Series, low: float, high: float) -> tuple[int, int]:
    """The values below and above a range by more than its width, such as -999 for an age.

    Tenths of the ranks hardly notice them, and a range that creeps upwards has none.
    """
    numbers, width = values.to_numpy(), high - low
    return int((numbers < low - width).sum()), int((numbers > high + width).sum())


def _text(values: pl.Series, feature: Feature) -> pl.Series:
    values = values.alias("level")
    distinct = values.drop_nulls().unique()
    if distinct.is_empty():
        return pl.Series("level", dtype=pl.String).extend_constant(None, len(values))
    # Spelling is slow beside a look-up, and most categories have few levels.
    level, gaps = tidy(pl.first()), [it for it in MISSING_WORDS if it not in feature.levels]
    text = evaluate(pl.when(~level.is_in(gaps)).then(level), spell(distinct))
    if values.dtype == pl.String and text.equals(distinct):
        return values
    return values.replace_strict(distinct, text, default=None, return_dtype=pl.String)


def _level_counts(values: pl.Series, feature: Feature) -> pl.DataFrame:
    return _text(values, feature).drop_nulls().value_counts(name="rows")


def infer_schema(rows: pl.DataFrame, categorical: Collection[str]) -> Schema:
    """As for a model, but an id or free text is a category, so that its gaps are still compared."""

    def infer(values: pl.Series) -> Feature:
        frame, names = values.to_frame(), [values.name]
        try:
            return Schema.infer(frame, names, categorical={values.name} & {*categorical}).features[
                0
            ]
        except LiftwoodError:
            if not is_mostly_unique(values):
                raise
            return Feature(values.name, "category")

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
