"""Sections as one HTML page that loads nothing and runs nothing."""

import base64
import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from importlib.resources import files
from typing import Any

from liftwood.engine._core import __version__
from liftwood.errors import missing_extra
from liftwood.evaluation.display import Block, as_html
from liftwood.reporting.plots import can_plot, plot

_NOTHING_LOADS = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
NO_CHARTS = str(missing_extra("Drawing the report's charts", "plot"))


@dataclass(frozen=True)
class Chart:
    result: object
    kind: str
    #: How to read it. It also stands in for the picture.
    caption: str
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Section:
    #: The question that it answers.
    heading: str
    parts: Sequence[Block | Chart]
    #: For an analyst, and folded away.
    details: Sequence[Block] = ()


@dataclass(frozen=True)
class Card:
    figure: str
    meaning: str
    range: str = ""


@dataclass(frozen=True)
class Opening:
    headline: str
    #: "good", "unclear" or "bad".
    mood: str
    sentences: Sequence[str]
    cards: Sequence[Card]


def page(title: str, opening: Opening, sections: Sequence[Section], footer: str) -> str:
    style = files(__package__).joinpath("report.css").read_text(encoding="utf-8")
    cards = "".join(
        f"<div><strong>{escape(card.figure)}</strong>{escape(card.meaning)}"
        f"<small>{escape(card.range)}</small></div>"
        for card in opening.cards
    )
    lines = [
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_NOTHING_LOADS}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title>\n<style>\n{style}</style>\n</head>\n<body>",
        f'<header class="{opening.mood}"><small>{escape(title)}</small>',
        f"<h1>{escape(opening.headline)}</h1>{as_html(opening.sentences)}</header>",
        f'<div class="cards">{cards}</div>',
        *map(_section, sections),
        f"<footer>{escape(footer)} Made with Liftwood {__version__}.",
        "" if can_plot() else escape(NO_CHARTS),
        "</footer>\n</body>\n</html>\n",
    ]
    return "\n".join(lines)


def _section(section: Section) -> str:
    parts = [_chart(part) if isinstance(part, Chart) else as_html([part]) for part in section.parts]
    if section.details:
        parts.append(f"<details><summary>Details</summary>{as_html(section.details)}</details>")
    return "\n".join([f"<section><h2>{escape(section.heading)}</h2>", *parts, "</section>"])


def _chart(chart: Chart) -> str:
    if not can_plot():
        return ""
    import matplotlib

    image = io.BytesIO()
    # The browser draws the letters, so any script shows. The salt makes the bytes repeat.
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "liftwood"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = plot(chart.result, chart.kind, **chart.options)
        figure.savefig(
            image, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type", "Format"))
        )
    source, caption = base64.b64encode(image.getvalue()).decode(), escape(chart.caption)
    return (
        f'<figure><img alt="{caption}" src="data:image/svg+xml;base64,{source}">'
        f"<figcaption>{caption}</figcaption></figure>"
    )
