"""Figures that leave matplotlib's global state alone, and the marks that several plots share."""

import io
from collections.abc import Sequence
from textwrap import shorten, wrap
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.text import Text
from matplotlib.ticker import PercentFormatter

from liftwood.evaluation.display import printable
from liftwood.metrics import Estimate

#: Okabe and Ito's colours, which stay distinct under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#767676"
ALARM = COLOURS[1]
_WIDTH, _HEIGHT, _ROW_HEIGHT = 7.0, 3.8, 0.32
_LONGEST_NAME = 40
_MOST_IN_LEGEND = 12


class Picture(Figure):
    """A figure that pyplot does not know of, and that a notebook still shows."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=110)
        return image.getvalue()


def new_axes() -> Axes:
    axes = Picture(figsize=(_WIDTH, _HEIGHT), layout="constrained").add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def resize(axes: Axes, height: float, width: float = _WIDTH) -> None:
    """A user's own figure keeps its size."""
    if isinstance(axes.figure, Picture):
        axes.figure.set_size_inches(width, height)


def finish(axes: Axes) -> Figure:
    """Names come from data, where `$x$` is no formula."""
    for text in axes.findobj(Text):
        if "$" in text.get_text() and "\\mathdefault" not in text.get_text():
            text.set_parse_math(False)
            text.set_usetex(False)
    figure = axes.figure
    return figure.figure if isinstance(figure, SubFigure) else figure


def colour(place: int) -> str:
    return COLOURS[place % len(COLOURS)]


def name(text: str, longest: int = _LONGEST_NAME) -> str:
    shown = printable(text)
    return shown if len(shown) <= longest else shown[: longest - 3] + "..."


def lines_of(text: str, width: int, most: int) -> str:
    return "\n".join(wrap(shorten(printable(text), width * most, placeholder=" ..."), width))


def label(axes: Axes, title: str, x: str, y: str = "") -> None:
    axes.set_title(title, loc="left", fontsize="medium", fontweight="bold")
    axes.set_xlabel(x)
    axes.set_ylabel(y)


def legend(axes: Axes) -> None:
    # Listed by hand, since matplotlib would skip an arm whose name starts with an underscore.
    marks = [mark for mark in axes.lines if mark.get_gid() == "named"][:_MOST_IN_LEGEND]
    axes.legend(marks, [str(mark.get_label()) for mark in marks], frameon=False, fontsize="small")


def line(axes: Axes, x: Sequence[float], y: Sequence[float], text: str, **style: Any) -> None:
    axes.plot(x, y, label=name(text), gid="named", **style)


def band(
    axes: Axes, x: Sequence[float], ends: Sequence[Sequence[float]], text: str, tint: str
) -> None:
    """`ends` are the values, the lows and the highs."""
    axes.fill_between(x, ends[1], ends[2], color=tint, alpha=0.15, linewidth=0)
    line(axes, x, ends[0], text, color=tint)


def shares_along(axes: Axes) -> None:
    axes.set_xlim(0, 1)
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def rows_down(axes: Axes, labels: Sequence[str], lines_each: int = 1) -> None:
    """A labelled row for each, the first on top."""
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(max(len(labels), 1) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    resize(axes, 1.1 + _ROW_HEIGHT * max(len(labels), 2) * (1 + 0.5 * (lines_each - 1)))


def intervals(axes: Axes, rows: Sequence[tuple[str, Estimate | None]]) -> None:
    """Grey where the interval holds 0."""
    rows_down(axes, [text for text, _ in rows], 1 + max(text.count("\n") for text, _ in rows))
    axes.axvline(0, color=GREY, linewidth=0.8)
    for at, (_, found) in enumerate(rows):
        if found is not None:
            tint = GREY if found.low <= 0 <= found.high else COLOURS[0]
            axes.hlines(at, found.low, found.high, color=tint, linewidth=2)
            axes.plot(found.value, at, "o", color=tint)
