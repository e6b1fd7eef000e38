"""A change in the effect itself, which no test on features can see."""

import math
from dataclasses import asdict, dataclass
from statistics import NormalDist
from typing import Any

from liftwood import arguments
from liftwood.errors import LiftwoodError, quoted
from liftwood.evaluation import Evaluation, Model, evaluate
from liftwood.evaluation.display import Block, Grid, Prose, Result, figure
from liftwood.evaluation.judge import is_fitted
from liftwood.experiment import Experiment
from liftwood.metrics import Estimate

_MISS = "observed less predicted effect"
_SLOPE = "calibration slope"
_QINI = "Qini"


@dataclass(frozen=True)
class Change:
    arm: str
    measure: str
    before: Estimate
    after: Estimate
    #: `after` less `before`. The intervals of all changes hold together at their level.
    change: Estimate
    moved: bool


@dataclass(frozen=True, repr=False)
class EffectDrift(Result):
    """How a model's calibration and Qini differ between an earlier and a newer experiment."""

    changes: list[Change]
    before: Evaluation
    after: Evaluation

    @property
    def drifted(self) -> bool:
        """Whether any of `changes` is both clear and large."""
        return any(change.moved for change in self.changes)

    @property
    def verdict(self) -> str:
        """One paragraph in plain words."""
        moved = [change for change in self.changes if change.moved]
        if not moved:
            return (
                "The model's calibration and Qini have not clearly moved. The intervals show how "
                "large a change could have gone unseen."
            )
        found = "; ".join(
            f"for {each.arm}, the {each.measure} went from {each.before.rounded()[0]} to "
            f"{each.after.rounded()[0]}"
            for each in moved
        )
        if all(each.measure == _QINI for each in moved):
            return f"The ranking's worth has moved: {found}. Other customers alone can do that."
        return f"The effect has changed: {found}. Refit on the newer experiment."

    def to_dict(self) -> dict[str, Any]:
        return {
            "drifted": self.drifted,
            "verdict": self.verdict,
            "rows": {"reference": self.before.rows, "current": self.after.rows},
            "changes": [asdict(change) for change in self.changes],
        }

    def _blocks(self) -> list[Block]:
        heading = ("arm", "measure", "before", "after", "change", "joint interval", "")
        rows = [
            (
                *(each.arm, each.measure, figure(each.before)[0], figure(each.after)[0]),
                *(*figure(each.change), "moved" * each.moved),
            )
            for each in self.changes
        ]
        return [Prose(self.verdict), Grid(heading, rows, left=2)]


def detect_effect_drift(
    model: Model,
    current: Experiment,
    *,
    reference: Experiment | Evaluation | None = None,
    level: float = 0.99,
    min_change: float = 0.2,
) -> EffectDrift:
    """Whether the model's calibration or Qini on a newer experiment differs from before.

    Args:
        model: A fitted uplift model, or a Policy, which stands for its model.
        current: The newer experiment.
        reference: Held-out rows of the earlier one, or their evaluation. By default, the
            evaluation that `liftwood fit` keeps in the model's file.
        level: The chance of no false alarm, over all arms and measures together.
        min_change: The least change that counts, as a share of the measure's earlier size.
    """
    level = arguments.number("level", level, 0, 1, "()")
    least = arguments.number("min_change", min_change, 0)
    model = model if is_fitted(model) else getattr(model, "model", model)
    after = evaluate(model, current)
    before = _earlier(model, reference, after)
    pairs = [
        (arm, measure, earlier, later, size)
        for arm in after.arms[1:]
        for (measure, earlier, size), (_, later, _) in zip(
            _measures(before, arm), _measures(after, arm), strict=True
        )
        if earlier and later
    ]
    quantile, changes = -NormalDist().inv_cdf((1 - level) / 2 / len(pairs)), []
    for arm, measure, earlier, later, size in pairs:
        gap, stderr = later.value - earlier.value, math.hypot(earlier.stderr, later.stderr)
        margin = max(quantile * stderr, *(_margin(each, quantile) for each in (earlier, later)))
        change = Estimate(gap, stderr, gap - margin, gap + margin, level)
        moved = abs(gap) > max(margin, least * size)
        changes.append(Change(arm, measure, earlier, later, change, moved))
    return EffectDrift(changes, before, after)


def _margin(estimate: Estimate, quantile: float) -> float:
    """An interval that was widened, as for few clusters, stays as much wider."""
    usual = NormalDist().inv_cdf((1 + estimate.level) / 2)
    return (estimate.high - estimate.low) / 2 * quantile / usual


def _earlier(model: Model, reference: object, after: Evaluation) -> Evaluation:
    before = getattr(model, "evaluation_", None) if reference is None else reference
    if isinstance(before, Experiment):
        before = evaluate(model, before)
    if not isinstance(before, Evaluation):
        raise LiftwoodError(
            "There is nothing to compare with. Give reference=, which is the held-out side of the "
            "earlier experiment or its evaluation. A model from `liftwood fit` holds its own."
        )
    if (before.outcome, before.goal) != (after.outcome, after.goal):
        raise LiftwoodError(
            f"The earlier evaluation is of {before.outcome!r} with goal={before.goal!r}, and the "
            f"newer of {after.outcome!r} with goal={after.goal!r}. Give both the same."
        )
    if new := [arm for arm in after.arms if arm not in before.arms]:
        raise LiftwoodError(f"The earlier evaluation lacks the arm {quoted(new)}. Drop its rows.")
    return before


def _measures(found: Evaluation, arm: str) -> list[tuple[str, Estimate | None, float]]:
    """Each one's name and value, and the size that a change is measured against."""
    effect, predicted = found.average_effect[arm], found.predicted_effect[arm].value
    ends = (effect.low - predicted, effect.high - predicted)
    miss = Estimate(effect.value - predicted, effect.stderr, *ends, effect.level)
    return [
        (_MISS, miss, abs(effect.value)),
        (_SLOPE, found.calibration[arm].slope, 1.0),
        (_QINI, found.qini[arm], abs(found.qini[arm].value)),
    ]
