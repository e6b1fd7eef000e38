"""Sentences and tables, as plain text and as HTML."""

import textwrap
from abc import ABC, abstractmethod
from collections.abc import Sequence
from html import escape
from typing import Any, NamedTuple, TypeAlias

from liftwood.metrics import Estimate

_Row: TypeAlias = Sequence[str]
#: A label and its figure. A bare number has no interval.
Line: TypeAlias = tuple[str, Estimate | float | None]
_LINE_WIDTH = 100


class Table(NamedTuple):
    """Labelled figures, under a heading for the labels, the values and the intervals."""

    heading: tuple[str, str, str]
    lines: Sequence[Line]

    @property
    def left(self) -> int:
        return 1

    def cells(self) -> list[_Row]:
        rows = [self.heading, *((f"  {label}", *figure(value)) for label, value in self.lines)]
        return [[printable(cell) for cell in row] for row in rows]


class Grid(NamedTuple):
    """Cells of text in any number of columns."""

    heading: _Row
    rows: Sequence[_Row]
    #: How many columns are set to the left, as words are. The rest are set to the right.
    left: int = 1

    def cells(self) -> list[_Row]:
        return [[printable(cell) for cell in row] for row in (self.heading, *self.rows)]


class Prose(str):
    """A paragraph that is wrapped to fit a terminal. A plain string stays on one line."""


Block: TypeAlias = str | Table | Grid


class Result(ABC):
    """Prints, renders in a notebook and plots. A dataclass must pass `repr=False`."""

    @abstractmethod
    def _blocks(self) -> Sequence[Block]: ...

    def __repr__(self) -> str:
        return as_text(self._blocks())

    def _repr_html_(self) -> str:
        return as_html(self._blocks())

    def plot(self, kind: str | None = None, **options: Any) -> Any:
        """A matplotlib figure. It needs the `plot` extra."""
        from liftwood.reporting.plots import plot

        return plot(self, kind, **options)


def figure(estimate: Estimate | float | None) -> tuple[str, str]:
    """Two cells: the value and its interval."""
    if estimate is None:
        return "unknown", "too few rows"
    if not isinstance(estimate, Estimate):
        return three_digits(estimate), ""
    value, low, high = estimate.rounded()
    return value, f"{low} to {high}"


def three_digits(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:z.3g}"


def as_text(blocks: Sequence[Block]) -> str:
    """Every `Table` has the same column widths, so that they read as one."""
    shared = _widths([row for block in blocks if isinstance(block, Table) for row in block.cells()])

    def text(block: Block) -> str:
        if isinstance(block, Prose):
            return textwrap.fill(printable(block), _LINE_WIDTH, break_on_hyphens=False)
        if isinstance(block, str):
            return printable(block)
        rows = block.cells()
        widths = shared if isinstance(block, Table) else _widths(rows)
        return "\n".join(_text_row(row, widths, block.left) for row in rows)

    return "\n\n".join(map(text, blocks))


def _widths(rows: Sequence[_Row]) -> list[int]:
    return [max(map(len, column)) for column in zip(*rows, strict=True)]


def _text_row(row: _Row, widths: Sequence[int], left: int) -> str:
    cells = (
        cell.ljust(width) if at < left else cell.rjust(width)
        for at, (cell, width) in enumerate(zip(row, widths, strict=True))
    )
    return "  ".join(cells).rstrip()


def as_html(blocks: Sequence[Block]) -> str:
    # Both classes keep MathJax in a notebook from reading "$5 or $10" as a formula.
    body = "\n".join(map(_html, blocks))
    return f'<div class="tex2jax_ignore mathjax_ignore">\n{body}\n</div>'


def _html(block: Block) -> str:
    if isinstance(block, str):
        return f"<p>{escape(block)}</p>"
    heading, *rows = block.cells()
    head = _html_row("th", heading, block.left)
    body = "".join(_html_row("td", row, block.left) for row in rows)
    return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"


def _html_row(tag: str, row: _Row, left: int) -> str:
    cells = (
        f'<{tag} style="text-align:{"left" if at < left else "right"};white-space:pre">'
        f"{escape(cell)}</{tag}>"
        for at, cell in enumerate(row)
    )
    return f"<tr>{''.join(cells)}</tr>"


def printable(text: str) -> str:
    """Names come from data, where a line break or an escape code could upset a terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
