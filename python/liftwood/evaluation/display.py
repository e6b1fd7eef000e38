"""Sentences and tables of estimates, as plain text and as HTML."""

from collections.abc import Sequence
from html import escape
from typing import NamedTuple, TypeAlias

from liftwood.metrics import Estimate

_Cells: TypeAlias = tuple[str, str, str]
#: A label and its figure. A bare number has no interval.
Line: TypeAlias = tuple[str, Estimate | float | None]


class Table(NamedTuple):
    heading: _Cells
    lines: Sequence[Line]

    def cells(self) -> list[_Cells]:
        rows = [self.heading]
        for label, estimate in self.lines:
            if estimate is None:
                rows.append((f"  {label}", "unknown", "too few rows"))
            elif not isinstance(estimate, Estimate):
                rows.append((f"  {label}", _three_digits(estimate), ""))
            else:
                value, low, high = estimate.rounded()
                rows.append((f"  {label}", value, f"{low} to {high}"))
        return [(_printable(label), value, interval) for label, value, interval in rows]


Block: TypeAlias = str | Table


def as_text(blocks: Sequence[Block]) -> str:
    """The tables share their column widths, so that they read as one."""
    rows = [row for block in blocks if isinstance(block, Table) for row in block.cells()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]

    def text(block: Block) -> str:
        if isinstance(block, str):
            return _printable(block)
        return "\n".join(
            f"{label:<{widths[0]}}  {value:>{widths[1]}}  {interval:>{widths[2]}}".rstrip()
            for label, value, interval in block.cells()
        )

    return "\n\n".join(map(text, blocks))


def as_html(blocks: Sequence[Block]) -> str:
    # Both classes keep MathJax in a notebook from reading "$5 or $10" as a formula.
    body = "\n".join(map(_html, blocks))
    return f'<div class="tex2jax_ignore mathjax_ignore">\n{body}\n</div>'


def _html(block: Block) -> str:
    if isinstance(block, str):
        return f"<p>{escape(block)}</p>"
    heading, *rows = block.cells()
    body = "".join(_html_row("td", row) for row in rows)
    return f"<table><thead>{_html_row('th', heading)}</thead><tbody>{body}</tbody></table>"


def _html_row(tag: str, row: _Cells) -> str:
    cells = (
        f'<{tag} style="text-align:{side};white-space:pre">{escape(cell)}</{tag}>'
        for cell, side in zip(row, ("left", "right", "right"), strict=True)
    )
    return f"<tr>{''.join(cells)}</tr>"


def _three_digits(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:.3g}"


def _printable(text: str) -> str:
    """Names come from data, where a line break or an escape code could upset a terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
