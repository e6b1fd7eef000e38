"""Plots of how two sets of rows differ: drift, and balance between arms."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
from matplotlib.axes import Axes

from liftwood import arguments
from liftwood.drift import Drift, EffectDrift, StableFeatures, ValidationSplit
from liftwood.drift.balance import BALANCED
from liftwood.evaluation.soundness import Soundness
from liftwood.reporting.plots import Plots, canvas
from liftwood.reporting.plots.canvas import ALARM, COLOURS, GREY, name

_TOP = 15


def drift(axes: Axes, found: Drift, top: int = _TOP) -> None:
    rows = found.features.head(arguments.count("top", top)).to_dicts()
    canvas.rows_down(axes, [name(row["feature"]) for row in rows])
    # A column that was set aside would dwarf the others, so it gets words and no bar.
    sizes = [0 if row["set_aside"] else row["psi"] for row in rows]
    axes.barh(
        range(len(rows)), sizes, 0.7, color=[ALARM if row["drifted"] else GREY for row in rows]
    )
    axes.set_xlim(0, 1.9 * max(*sizes, 0.06))
    for at, (row, size) in enumerate(zip(rows, sizes, strict=True)):
        if row["finding"]:
            tint = ALARM if row["drifted"] else GREY
            text = f" {name(row['finding'], 45)}"
            axes.text(size, at, text, va="center", color=tint, fontsize="small", clip_on=True)
    title = "Drift by feature" + ("" if found.drifted else ": none that matters")
    canvas.label(axes, title, "Population stability index")


def path(axes: Axes, found: StableFeatures) -> None:
    steps = found.path.to_dicts()
    canvas.rows_down(axes, [name(", ".join(step["dropped"]) or "nothing") for step in steps])
    axes.plot([step["auc"] for step in steps], range(len(steps)), "o-", color=COLOURS[0])
    axes.axvline(0.5, color=GREY, linewidth=0.8)
    canvas.label(axes, "Dropping features, round by round", "Held-out AUC afterwards")


def changes(axes: Axes, found: EffectDrift) -> None:
    rows = [(f"{name(each.arm, 24)}: {each.measure}", each.change) for each in found.changes]
    canvas.intervals(axes, rows)
    canvas.label(axes, "Since the earlier experiment", "Change, with its joint interval")


def matched(axes: Axes, found: ValidationSplit, top: int = _TOP) -> None:
    before_and_after(axes, found.balance, top)


def before_and_after(axes: Axes, table: pl.DataFrame, top: int = _TOP) -> None:
    rows = table.head(arguments.count("top", top)).to_dicts()
    _differences(axes, rows, {"before": GREY, "after": COLOURS[0]}, "Balance, before and after")
    canvas.legend(axes)


def balance(axes: Axes, found: Soundness, top: int = _TOP) -> None:
    rows = found.features.head(arguments.count("top", top)).to_dicts()
    _differences(axes, rows, {"difference": COLOURS[0]}, "Balance between the arms")


def _differences(
    axes: Axes, rows: Sequence[Mapping[str, Any]], tints: Mapping[str, str], title: str
) -> None:
    canvas.rows_down(axes, [name(row["feature"]) for row in rows])
    axes.axvspan(-BALANCED, BALANCED, color=GREY, alpha=0.12, linewidth=0)
    axes.axvline(0, color=GREY, linewidth=0.8)
    for key, tint in tints.items():
        gaps = [float("nan") if row[key] is None else row[key] for row in rows]
        canvas.line(axes, gaps, range(len(rows)), key, color=tint, marker="o", ls="")
    canvas.label(axes, title, f"Standardised difference (within {BALANCED} is shaded)")


PLOTS: Plots = {
    Drift: {"drift": drift},
    StableFeatures: {"path": path},
    EffectDrift: {"changes": changes},
    ValidationSplit: {"balance": matched},
    Soundness: {"balance": balance},
}
