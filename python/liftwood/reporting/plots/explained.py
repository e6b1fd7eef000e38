"""Plots of what a model goes by."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap

from liftwood import arguments
from liftwood.errors import LiftwoodError, quoted
from liftwood.evaluation.display import three_digits
from liftwood.experiment.columns import Floats
from liftwood.explain import Dependence, Importance, Modifiers, Summary, Waterfall
from liftwood.explain.dependence import shown
from liftwood.explain.quantities import place_of
from liftwood.explain.summaries import signed
from liftwood.metrics import Estimate
from liftwood.reporting.plots import Plots, canvas
from liftwood.reporting.plots.canvas import ALARM, COLOURS, GREY, name
from liftwood.tables import operable

_TOP = 15
_LOW_TO_HIGH = LinearSegmentedColormap.from_list("values", [COLOURS[0], COLOURS[3], COLOURS[1]])
_DOTS: dict[str, Any] = {"s": 7, "linewidths": 0, "alpha": 0.7, "rasterized": True}
_SWARM_COLUMNS = 150


def sizes(axes: Axes, found: Summary, top: int = _TOP) -> None:
    rows = found.frame.head(arguments.count("top", top))
    canvas.rows_down(axes, list(map(name, rows["feature"])))
    bars = axes.barh(range(rows.height), rows["mean_abs"].to_numpy(), 0.7, color=COLOURS[0])
    axes.bar_label(bars, [f"{share:.0%}" for share in rows["share"]], padding=3, fontsize="small")
    axes.margins(x=0.1)
    canvas.label(axes, f"What moves {name(found.output)}", "Mean size of the contribution")


def beeswarm(axes: Axes, found: Summary, top: int = _TOP) -> None:
    features = found.frame["feature"].head(arguments.count("top", top)).to_list()
    canvas.rows_down(axes, list(map(name, features)))
    axes.axvline(0, color=GREY, linewidth=0.8)
    parts = np.array([found.contributions.get_column(it).to_numpy() for it in features])
    step = float(np.ptp(parts)) / _SWARM_COLUMNS or 1.0
    for at, (feature, own) in enumerate(zip(features, parts, strict=True)):
        tints = _LOW_TO_HIGH.with_extremes(bad=GREY)(_ranks(found, feature))
        axes.scatter(own, at + _swarm(np.round(own / step)), c=tints, **_DOTS)
    bar = axes.figure.colorbar(ScalarMappable(cmap=_LOW_TO_HIGH), ax=axes, aspect=40)
    bar.set_ticks([0, 1], labels=["low", "high"])
    bar.set_label("The feature's value", labelpad=-12)
    across = "Contribution (grey: a category, a group or a missing value)"
    canvas.label(axes, f"What moves {name(found.output)}, row by row", across)


def _ranks(found: Summary, feature: str) -> Floats:
    """From 0 to 1, or NaN where there is no order."""
    first, *others = found.groups[feature]
    if others:
        return np.full(len(found.positions), np.nan)
    ranks: Floats = operable(found.numbers.get_column(first)).rank().to_numpy()
    known = ranks[~np.isnan(ranks)]
    return (ranks - known.min()) / (np.ptp(known) or 1) if len(known) else ranks


def _swarm(columns: Floats) -> Floats:
    """Offsets that spread a column's dots in proportion to their number."""
    _, places, counts = np.unique(columns, return_inverse=True, return_counts=True)
    widths: Floats = counts[places] / counts.max()
    return np.random.default_rng(0).uniform(-0.4, 0.4, len(places)) * widths


def scatter(axes: Axes, found: Summary, feature: str | None = None) -> None:
    singles = [it for it in found.frame["feature"] if len(found.groups[it]) == 1]
    if feature is None and singles:
        feature = singles[0]
    if feature is None or feature not in singles:
        raise LiftwoodError(
            f"A dependence plot needs a feature that is in no group. Choose from {quoted(singles)}."
        )
    (own,), parts = found.groups[feature], found.contributions.get_column(feature).to_numpy()
    values = operable(found.values.get_column(own))
    numbers = found.numbers.get_column(own).to_numpy()
    title = f"What {name(feature, 30)} adds to {name(found.output, 30)}"
    if np.isnan(numbers).all():
        _by_level(axes, pl.Series(shown(values)), parts)
        canvas.label(axes, title, "Contribution")
        return
    is_known = np.isfinite(numbers)
    across = values.to_numpy() if values.dtype in (pl.Date, pl.Datetime) else numbers
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.scatter(across[is_known], parts[is_known], color=COLOURS[0], **_DOTS)
    if (is_missing := np.isnan(numbers)).any():
        mean = float(parts[is_missing].mean())
        axes.axhline(mean, color=ALARM, ls=":", label="mean where it is missing", gid="named")
        canvas.legend(axes)
    canvas.label(axes, title, name(feature), "Contribution")


def _by_level(axes: Axes, labels: pl.Series, parts: Floats) -> None:
    counts = labels.rename("level").value_counts().sort(-pl.col("count").cast(pl.Int64), "level")
    levels = counts["level"].head(_TOP).to_list()
    canvas.rows_down(axes, list(map(name, levels)))
    axes.axvline(0, color=GREY, linewidth=0.8)
    for at, level in enumerate(levels):
        own = parts[(labels == level).to_numpy()]
        axes.scatter(own, at + _swarm(np.zeros(len(own))) / 1.5, color=COLOURS[0], **_DOTS)


def waterfall(axes: Axes, found: Waterfall, top: int = 10) -> None:
    steps = found.steps(arguments.count("top", top))
    labels = [name(it, 28) + f" = {name(value, 20)}" * bool(value) for it, value, _, _ in steps]
    canvas.rows_down(axes, ["Base", *labels, "Prediction"])
    totals = [found.base, *(total for *_, total in steps)]
    parts = [part for _, _, part, _ in steps]
    tints = [ALARM if part > 0 else COLOURS[0] for part in parts]
    bars = axes.barh(range(1, len(totals)), parts, 0.7, left=totals[:-1], color=tints)
    axes.bar_label(bars, list(map(signed, parts)), padding=3, fontsize="small")
    rows = np.arange(len(totals))
    axes.vlines(totals, rows, rows + 1, color=GREY, linewidth=0.8, zorder=0)
    for at, value in ((0, found.base), (len(totals), found.prediction)):
        axes.plot(value, at, "D", color="black", markersize=5)
        beside: dict[str, Any] = {"textcoords": "offset points", "va": "center"}
        axes.annotate(three_digits(value), (value, at), (7, 0), fontweight="bold", **beside)
    axes.use_sticky_edges = False
    axes.margins(x=0.2)
    canvas.label(axes, f"Row {found.row:,}, from the base to its prediction", name(found.output))


def importance(axes: Axes, found: Importance, top: int = _TOP) -> None:
    rows = found.frame.head(arguments.count("top", top))
    canvas.rows_down(axes, list(map(name, rows["feature"])))
    places, floors = range(rows.height), rows["noise_floor"].to_list()
    tints = [COLOURS[0] if is_above else GREY for is_above in rows["above_noise"]]
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.barh(places, rows["importance"].to_numpy(), 0.7, color=tints)
    canvas.line(axes, floors, places, "noise floor", color=ALARM, marker="|", ms=14, mew=2, ls="")
    canvas.legend(axes)
    axes.ticklabel_format(axis="x", scilimits=(-2, 5))
    canvas.label(axes, "Importance on held-out rows", "Rise in squared error when shuffled")


def dependence(axes: Axes, found: Dependence, curves: int = 30) -> None:
    """With several outputs, individual curves would hide the means."""
    outputs = found.frame["output"].unique(maintain_order=True).to_list()
    curves = arguments.count("curves", curves, 0) * (len(outputs) == 1)
    values = found.frame.filter(output=outputs[0])["value"]
    title = f"The prediction as {name(found.feature)} changes"
    kind = values.dtype
    is_axis = kind.is_numeric() or kind in (pl.Date, pl.Datetime)
    if found.is_category or not is_axis or values.null_count() == len(values):
        _levels(axes, found, outputs, shown(values))
        canvas.label(axes, title, "Mean, and the range of 80% of rows")
    else:
        for place, output in enumerate(outputs):
            _curve(axes, found, output, canvas.colour(place), curves)
        canvas.label(axes, title, name(found.feature), "Mean, and 80% of rows")
    canvas.legend(axes)


def _levels(axes: Axes, found: Dependence, outputs: Sequence[str], labels: Sequence[str]) -> None:
    canvas.rows_down(axes, list(map(name, labels)), min(len(outputs), 3))
    for place, output in enumerate(outputs):
        own, tint = found.frame.filter(output=output), canvas.colour(place)
        rows = (np.arange(len(labels)) + 0.6 * ((place + 0.5) / len(outputs) - 0.5)).tolist()
        axes.hlines(rows, own["low"].to_numpy(), own["high"].to_numpy(), color=tint, alpha=0.5)
        canvas.line(axes, own["mean"].to_list(), rows, output, color=tint, marker="o", ls="")
    # Room for the legend, which would otherwise cover a line.
    axes.set_ylim(top=-0.7 - 0.45 * len(outputs))
    canvas.resize(axes, 1.5 + 0.2 * (len(labels) + 1) * (1 + min(len(outputs), 3)))


def _curve(axes: Axes, found: Dependence, output: str, tint: str, curves: int) -> None:
    points = found.frame.filter(output=output)
    known = points.drop_nulls("value").sort("value")
    across = known["value"].to_list()
    if curves:
        each = found.curves.filter(output=output).drop_nulls("value").sort("row", "value")
        by_row = each["prediction"].to_numpy().reshape(found.rows, -1)
        chosen = by_row[:: max(found.rows // curves, 1)][:curves]
        axes.plot(across, chosen.T, color=GREY, linewidth=0.5, alpha=0.4)
    canvas.band(axes, across, [known[it].to_list() for it in ("mean", "low", "high")], output, tint)
    for mean in points.filter(pl.col("value").is_null())["mean"]:
        axes.axhline(mean, color=tint, ls=":", label=f"{name(output)}, if missing", gid="named")


def modifiers(axes: Axes, found: Modifiers, arm: object = None, top: int = 3) -> None:
    """The segments of the strongest features, for one arm or else whichever they belong to."""
    ranked = found.frame
    if arm is not None:
        arms = ranked["arm"].unique(maintain_order=True).to_list()
        ranked = ranked.filter(arm=arms[place_of(arm, arms, "a treated arm")])
    ranked = ranked.sort("above_noise", "spread", descending=True, maintain_order=True)
    is_named, rows = ranked["arm"].n_unique() > 1, list[tuple[str, Estimate | None]]()
    for own, feature in ranked["arm", "feature"].head(arguments.count("top", top)).rows():
        for each in found.segments.filter(arm=own, feature=feature).to_dicts():
            label = f"{name(own, 16)}: " * is_named + name(each["segment"])
            rows.append((label, Estimate(each["effect"], np.nan, each["low"], each["high"])))
        rows.append(("", None))
    canvas.intervals(axes, rows[:-1])
    canvas.label(axes, "Where the effect differs", f"Effect on {name(found.outcome)}")


PLOTS: Plots = {
    Summary: {"importance": sizes, "beeswarm": beeswarm, "dependence": scatter},
    Waterfall: {"waterfall": waterfall},
    Importance: {"importance": importance},
    Dependence: {"dependence": dependence},
    Modifiers: {"segments": modifiers},
}
