"""Plots of what a policy earns."""

from matplotlib.axes import Axes

from liftwood.metrics.estimate import interval_name
from liftwood.policy.curve import BudgetCurve
from liftwood.policy.profit import PolicyEvaluation
from liftwood.policy.segments import Segments
from liftwood.reporting.plots import Plots, canvas
from liftwood.reporting.plots.canvas import COLOURS, GREY, name


def profit(axes: Axes, found: PolicyEvaluation) -> None:
    singles = [(f"only {name(arm)}", each) for arm, each in found.single_offers.items()]
    rows = [("the policy", found.profit), ("its offers at random", found.random_targeting)]
    canvas.intervals(axes, rows + singles)
    canvas.label(axes, "Profit against treating nobody", _per_row(found.level))


def budget(axes: Axes, found: BudgetCurve) -> None:
    points = found.frame.to_dict(as_series=False)
    x, ends = points["budget_per_row"], [points[key] for key in ("profit", "low", "high")]
    canvas.band(axes, x, ends, "the policy", COLOURS[0])
    canvas.line(
        axes, x, points["best_single_offer"], "best single offer", color=COLOURS[1], ls="--"
    )
    canvas.line(axes, x, points["random_targeting"], "its offers at random", color=GREY, ls=":")
    axes.axhline(0, color=GREY, linewidth=0.8)
    title = f"Profit by budget, with the {interval_name(found.level)}"
    canvas.label(axes, title, "Budget per row", "Profit per row, after costs")
    canvas.legend(axes)


def segments(axes: Axes, found: Segments) -> None:
    canvas.intervals(axes, [(canvas.lines_of(s.rule, 40, 3), s.profit) for s in found.segments])
    canvas.label(axes, "Profit by segment", _per_row(found.level))


def _per_row(level: float) -> str:
    return f"Profit per row, with its {interval_name(level)}"


PLOTS: Plots = {
    PolicyEvaluation: {"profit": profit},
    BudgetCurve: {"budget": budget},
    Segments: {"segments": segments},
}
