"""Features that follow from other columns."""

from collections.abc import Collection, Iterable, Mapping
from typing import TypeVar

import polars as pl

from liftwood.errors import LiftwoodError, quoted
from liftwood.tables import reading

_Frame = TypeVar("_Frame", pl.DataFrame, pl.LazyFrame)


class Derived:
    """Expressions by the name of their column. Each may read the ones before it."""

    def __init__(self, expressions: Mapping[str, pl.Expr]) -> None:
        self._expressions = dict(expressions)
        self._roots = {name: roots_of(it, f"derived[{name!r}]") for name, it in expressions.items()}
        self.names = list(expressions)
        for place, (name, roots) in enumerate(self._roots.items()):
            if early := [root for root in roots if root in self.names[place:]]:
                raise LiftwoodError(
                    f"derived[{name!r}] reads {quoted(early)}, which is not worked out yet. List "
                    "each derived column after those that it reads."
                )

    def sources(self, wanted: Iterable[str]) -> list[str]:
        """The columns of the data that it takes to have the `wanted` ones."""
        roots = (root for roots in self._roots.values() for root in roots)
        return [name for name in dict.fromkeys([*wanted, *roots]) if name not in self._roots]

    def following(self, column: str) -> "Derived":
        """Those that change when `column` does."""
        moved = {column}
        for name, roots in self._roots.items():
            moved |= {name} if moved.intersection(roots) else set()
        return Derived(
            {name: it for name, it in self._expressions.items() if name in moved - {column}}
        )

    def require_used(self, features: Collection[str]) -> None:
        used = {*features, *(root for roots in self._roots.values() for root in roots)}
        if idle := [name for name in self.names if name not in used]:
            raise LiftwoodError(
                f"derived names {quoted(idle)}, which the model does not read. "
                f"Its features are {quoted(features)}."
            )

    def added_to(self, frame: _Frame) -> _Frame:
        with reading():
            for name, expression in self._expressions.items():
                frame = frame.with_columns(expression.alias(name))
        return frame


def roots_of(expression: object, role: str) -> list[str]:
    """The columns that it reads. It must look at one row at a time."""
    if not isinstance(expression, pl.Expr) or expression.meta.has_multiple_outputs():
        raise LiftwoodError(
            f"{role} must be a polars expression on columns named one by one, not {expression!r}."
        )
    try:
        is_by_row = expression.meta.is_row_separable()
    except pl.exceptions.PolarsError:
        is_by_row = True  # polars cannot see into a Python function.
    if not is_by_row:
        raise LiftwoodError(
            f"{role} reads other rows, so a row's advice would depend on its batch. Put means, "
            "ranks and the like in a column of their own first."
        )
    return expression.meta.root_names()
