"""Plots of average effects."""

import polars as pl
from matplotlib.axes import Axes

from liftwood.effects import AverageEffects
from liftwood.errors import LiftwoodError
from liftwood.metrics.estimate import interval_name
from liftwood.reporting.plots import Plots, canvas
from liftwood.reporting.plots.canvas import name
from liftwood.reporting.plots.differences import before_and_after


def effects(axes: Axes, found: AverageEffects) -> None:
    rows = [
        (
            name(each.arm, 24) + f": {name(each.segment or '', 24)}" * bool(each.segment),
            each.estimate,
        )
        for arm in found
        for each in found.answers
        if each.arm == arm
    ]
    canvas.intervals(axes, rows)
    asked = found.question
    title = f"Average effect on {name(asked.outcome)}"
    canvas.label(
        axes, title, f"Against {name(asked.control)}, with its {interval_name(asked.level)}"
    )


def balance(axes: Axes, found: AverageEffects, top: int = 15) -> None:
    if (table := found.balance) is None:
        raise LiftwoodError("Balance was not measured. Call average_effect with balance=True.")
    if len(found) > 1:
        table = table.with_columns(feature=pl.format("{}: {}", "arm", "feature"))
    before_and_after(axes, table.sort(-pl.col("after").abs(), nulls_last=True), top)


PLOTS: Plots = {AverageEffects: {"effects": effects, "balance": balance}}
