"""Properties of scoring: a row's score depends on its own values, and on nothing else."""

import warnings
from functools import partial

import numpy as np
import polars as pl

from liftwood.errors import LiftwoodWarning
from liftwood.tables import Schema
from liftwood.testing.case import Case, numbers, require, require_refusal

_EXACT_IN_FLOAT = 2**53


def row_order(case: Case) -> None:
    order = np.random.default_rng(0).permutation(case.rows.height)
    case.require_close(case.effects(rows=case.rows[order]), case.expected[order], "shuffled rows")


def column_order(case: Case) -> None:
    rows = pl.DataFrame(case.rows.get_columns()[::-1])
    case.require_close(case.effects(rows=rows), case.expected, "reversed columns")


def extra_columns(case: Case) -> None:
    extra = pl.int_range(case.rows.height, eager=True).alias("extra column")
    rows = pl.DataFrame([extra, *case.rows])
    case.require_close(case.effects(rows=rows), case.expected, "with an extra column")


def missing_columns(case: Case) -> None:
    *others, last = case.rows
    rows = pl.DataFrame([*others, last.alias("another name")])
    require_refusal(partial(case.fitted.predict, rows), "a missing feature", naming=last.name)


def batch_independence(case: Case) -> None:
    for part in (slice(0, 0), slice(0, 1), slice(1, 18), slice(18, None)):
        found = case.effects(rows=case.rows[part])
        case.require_close(found, case.expected[part], f"a batch of {len(found)} rows")


def lazy_input(case: Case) -> None:
    scores = case.fitted.predict(case.rows.lazy())
    require(isinstance(scores, pl.LazyFrame), f"a LazyFrame gave a {type(scores).__name__}")
    found = numbers(scores.collect(), "uplift", case.treated)
    case.require_close(found, case.expected, "lazy against eager")


def changed_types(case: Case) -> None:
    rows = pl.DataFrame([column.cast(_other_type(column)) for column in case.rows])
    case.require_close(case.effects(rows=rows), case.expected, f"as {rows.dtypes}")


def missing_values(case: Case) -> None:
    nulls = case.rows.clear(1)
    untyped = pl.DataFrame({name: [None] for name in nulls.columns})
    nans = pl.DataFrame([c.fill_null(np.nan) if c.dtype.is_float() else c for c in nulls])
    expected = case.effects(rows=nulls)
    case.require_close(case.effects(rows=untyped), expected, "columns of type Null")
    case.require_close(case.effects(rows=nans), expected, "NaN against null")


def unseen_levels(case: Case) -> None:
    experiment = case.experiment
    schema = Schema.infer(experiment.frame, experiment.features, categorical=experiment.categorical)
    categories = [feature.name for feature in schema.features if feature.is_category]
    if not categories:
        return
    unseen, nulls = (
        case.rows.with_columns(pl.lit(level, pl.String).alias(name) for name in categories)
        for level in ("a level never seen", None)
    )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", LiftwoodWarning)
        found = case.effects(rows=unseen)
    case.require_close(found, case.effects(rows=nulls), "against missing values")
    require(any(issubclass(w.category, LiftwoodWarning) for w in caught), "no LiftwoodWarning")


def _other_type(column: pl.Series) -> pl.DataType:
    """A type that holds the same values, or else the column's own."""
    dtype = column.dtype
    if dtype.is_integer():
        is_exact = (column.cast(pl.Float64).abs() < _EXACT_IN_FLOAT).all()
        return pl.Float64() if is_exact else dtype
    others: dict[object, pl.DataType] = {
        pl.Float32: pl.Float64(),
        pl.Boolean: pl.Int8(),
        pl.Date: pl.Datetime("ms"),
        pl.String: pl.Categorical(),
        pl.Categorical: pl.String(),
        pl.Enum: pl.String(),
    }
    return others.get(dtype.base_type(), dtype)
