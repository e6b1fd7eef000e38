"""Plots of evaluations and comparisons."""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes

from liftwood.evaluation import Comparison, Evaluation
from liftwood.experiment.goals import better_way
from liftwood.explain.quantities import place_of
from liftwood.metrics.bands import Curve
from liftwood.metrics.estimate import interval_name
from liftwood.reporting.plots import Plots, canvas
from liftwood.reporting.plots.canvas import GREY, colour, name

_TREATED = "Share of the rows treated, best-ranked first"


def qini(axes: Axes, found: Evaluation, arm: object = None) -> None:
    _ranking(axes, found, found.qini_curve, _chosen(found.arms, arm), "Qini curve")


def uplift(axes: Axes, found: Evaluation, arm: object = None) -> None:
    _ranking(axes, found, found.uplift_curve, _chosen(found.arms, arm), "Uplift curve")


def effects(axes: Axes, found: Evaluation) -> None:
    canvas.intervals(axes, [(name(arm), effect) for arm, effect in found.average_effect.items()])
    title = f"Average effect against {name(found.arms[0])}"
    canvas.label(axes, title, f"{_change(found)}, with its {interval_name(found.level)}")


def deciles(axes: Axes, found: Evaluation, arm: object = None) -> None:
    chosen = _chosen(found.arms, arm)
    width = 0.8 / len(chosen)
    for order, (place, each) in enumerate(chosen.items()):
        tenths, tint = found.deciles[each], colour(place)
        x = [at + 0.6 + width * (order + 0.5) for at in range(len(tenths))]
        for at, tenth in zip(x, tenths, strict=True):
            if seen := tenth.observed:
                axes.bar(at, seen.value, 0.9 * width, color=tint, alpha=0.35)
                axes.vlines(at, seen.low, seen.high, color=tint, linewidth=1)
        canvas.line(
            axes, x, [t.predicted for t in tenths], each, color=tint, marker="D", ls="", ms=4
        )
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.set_xticks(range(1, 11))
    title = "Effect by decile: observed (bars) and predicted (diamonds)"
    canvas.label(axes, title, "Tenth of the rows, best-ranked first", _change(found))
    canvas.legend(axes)


def calibration(axes: Axes, found: Evaluation, arm: object = None) -> None:
    predicted = []
    for place, each in _chosen(found.arms, arm).items():
        known = [(t.predicted, t.observed) for t in found.deciles[each] if t.observed]
        x, tint = [at for at, _ in known], colour(place)
        axes.vlines(x, [e.low for _, e in known], [e.high for _, e in known], color=tint, lw=1)
        canvas.line(axes, x, [e.value for _, e in known], each, color=tint, marker="o", ls="")
        predicted += x
    ends = [min(predicted, default=0), max(predicted, default=0)]
    canvas.line(axes, ends, ends, "perfect", color=GREY, ls="--", lw=1)
    canvas.label(axes, "Calibration by decile", "Predicted effect", "Observed effect")
    canvas.legend(axes)


def policy(axes: Axes, found: Evaluation) -> None:
    best = found.best_single_arm
    _policies(axes, found, {"the model": found.modified_uplift_curve}, found.arm_value[best].value)


def gains(axes: Axes, found: Comparison) -> None:
    rows = [(name(model), each.personalising_gain) for model, each in found.standings.items()]
    canvas.intervals(axes, rows)
    title = f"Against {name(found.best_single_arm)} for everyone"
    canvas.label(axes, title, f"{_change(found)}, with its {interval_name(found.level)}")


def rival_qinis(axes: Axes, found: Comparison, arm: object = None) -> None:
    chosen = next(iter(_chosen(found.arms, arm).values()))
    curves = {model: each.qini_curve[chosen] for model, each in found.standings.items()}
    _ranking(axes, found, curves, dict(enumerate(curves)), f"Qini curves of {name(chosen)}")


def rival_policies(axes: Axes, found: Comparison) -> None:
    curves = {model: each.modified_uplift_curve for model, each in found.standings.items()}
    _policies(axes, found, curves, found.best_single_value.value)


def _ranking(
    axes: Axes,
    found: Evaluation | Comparison,
    curves: Mapping[str, Curve],
    chosen: Mapping[int, str],
    title: str,
) -> None:
    for place, each in chosen.items():
        _curve(axes, curves[each], each, colour(place))
        axes.plot([0, 1], [0, curves[each].value[-1]], color=colour(place), ls=":", lw=1)
    canvas.line(axes, [], [], "picked at random", color=GREY, ls=":", lw=1)
    gained = f"{'Rise' if found.goal == 'max' else 'Fall'} in {name(found.outcome)} per row"
    canvas.label(axes, f"{title}, with the {interval_name(found.level)}", _TREATED, gained)
    canvas.legend(axes)


def _policies(
    axes: Axes, found: Evaluation | Comparison, curves: Mapping[str, Curve], single: float
) -> None:
    for place, (model, curve) in enumerate(curves.items()):
        _curve(axes, curve, model, colour(place))
    everyone = f"{name(found.best_single_arm, 26)} for everyone"
    canvas.line(axes, [0, 1], [single] * 2, everyone, color=GREY, ls="--", lw=1)
    mean = f"Mean {name(found.outcome)} ({better_way(found.goal)} is better)"
    canvas.label(axes, "Giving each row its recommended arm", _TREATED, mean)
    canvas.legend(axes)


def _curve(axes: Axes, curve: Curve, text: str, tint: str) -> None:
    canvas.band(axes, curve.share, (curve.value, curve.low, curve.high), text, tint)
    canvas.shares_along(axes)


def _change(found: Evaluation | Comparison) -> str:
    return f"Change in {name(found.outcome)}"


def _chosen(arms: Sequence[str], arm: object) -> dict[int, str]:
    """By place among the treated arms, so that an arm keeps its colour."""
    treated = list(arms[1:])
    if arm is None:
        return dict(enumerate(treated))
    place = place_of(arm, treated, "a treated arm")
    return {place: treated[place]}


PLOTS: Plots = {
    Evaluation: {
        draw.__name__: draw for draw in (qini, uplift, effects, deciles, calibration, policy)
    },
    Comparison: {"gains": gains, "qini": rival_qinis, "policy": rival_policies},
}
