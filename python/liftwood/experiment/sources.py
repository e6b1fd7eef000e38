"""Keeping a lazy source lazy while its rows are matched with arrays by position."""

import re
from collections.abc import Collection, Sequence

import polars as pl

from liftwood.experiment.columns import Mask
from liftwood.tables import Frame, collect
from liftwood.tables import count_rows as count_rows

_STEPS_THAT_REORDER = re.compile(
    r"\b(JOIN|AGGREGATE|UNIQUE|UNPIVOT|PIVOT|SORT BY)\b|\.(shuffle|sample\w*|unique)\("
)


def repeatable(source: Frame) -> Frame:
    """The source, collected if its rows might come in another order on each reading.

    Roles and features are read at different times, so such a query would pair one row's
    outcome with another row's features, and nothing would fail.
    """
    if isinstance(source, pl.DataFrame):
        return source
    plan = source.explain(optimized=False)
    return collect(source) if _STEPS_THAT_REORDER.search(plan) else source


def column_names(source: Frame) -> list[str]:
    return source.columns if isinstance(source, pl.DataFrame) else source.collect_schema().names()


def read_columns(source: Frame, names: Sequence[str]) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame):
        return pl.DataFrame({name: source.get_column(name) for name in names})
    # By position, since polars takes a name like "^a$" or "*" for a pattern.
    known = column_names(source)
    return collect(source.select(pl.nth([known.index(name) for name in names])))


def unused_name(wanted: str, taken: Collection[str]) -> str:
    while wanted in taken:
        wanted += "_"
    return wanted


def beside(source: Frame, columns: Sequence[pl.Series]) -> Frame:
    if isinstance(source, pl.DataFrame):
        return source.hstack(list(columns))
    return pl.concat([source, pl.DataFrame(columns).lazy()], how="horizontal")


def select_rows(source: Frame, rows: Mask) -> Frame:
    if isinstance(source, pl.DataFrame):
        return source.filter(pl.Series(rows))
    name = unused_name("selected", column_names(source))
    return beside(source, [pl.Series(name, rows)]).filter(name).drop(name)
