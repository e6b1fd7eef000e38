"""What `evaluate` found."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, TypeVar

from liftwood.arguments import choice
from liftwood.errors import LiftwoodError
from liftwood.evaluation.display import Block, Line, Result, Table
from liftwood.experiment.goals import better_way
from liftwood.metrics import Estimate
from liftwood.metrics.estimate import interval_name

_Value = TypeVar("_Value")


@dataclass(frozen=True, repr=False)
class Evaluation(Result):
    """A model's results on held-out rows. The dicts are keyed by arm.

    Higher is better for `qini` and `auuc`. Every other figure keeps the outcome's own sign.
    """

    rows: int
    outcome: str
    #: The outcome that the model was fitted on, which need not be the one it is judged on.
    model_outcome: str
    goal: str
    #: Control first.
    arms: list[str]
    level: float
    top_share: float
    average_effect: dict[str, Estimate]
    predicted_effect: dict[str, Estimate]
    qini: dict[str, Estimate]
    auuc: dict[str, Estimate]
    #: The effect in the best-ranked `top_share` of the rows; None if they lack one of the arms.
    top_uplift: dict[str, Estimate | None]
    #: The mean outcome if everyone got the arm, the control included.
    arm_value: dict[str, Estimate]
    recommended_share: dict[str, float]
    #: The mean outcome if everyone got the arm that the model recommends.
    policy_value: Estimate
    #: `policy_value` less the control's `arm_value`, paired on the same rows.
    policy_gain: Estimate

    def to_dict(self) -> dict[str, Any]:
        """Plain values that strict JSON can hold."""
        return asdict(self)

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Evaluation":
        def by_arm(name: str, read: Callable[[Any], _Value], first: int = 1) -> dict[str, _Value]:
            return {arm: read(saved[name][arm]) for arm in arms[first:]}

        def optional(found: Mapping[str, float] | None) -> Estimate | None:
            return None if found is None else Estimate.from_dict(found)

        try:
            control, *treated = map(str, saved["arms"])
            arms = [control, *treated]
            return cls(
                rows=int(saved["rows"]),
                outcome=str(saved["outcome"]),
                model_outcome=str(saved["model_outcome"]),
                goal=choice("goal", saved["goal"], ("max", "min")),
                arms=arms,
                level=float(saved["level"]),
                top_share=float(saved["top_share"]),
                average_effect=by_arm("average_effect", Estimate.from_dict),
                predicted_effect=by_arm("predicted_effect", Estimate.from_dict),
                qini=by_arm("qini", Estimate.from_dict),
                auuc=by_arm("auuc", Estimate.from_dict),
                top_uplift=by_arm("top_uplift", optional),
                arm_value=by_arm("arm_value", Estimate.from_dict, first=0),
                recommended_share=by_arm("recommended_share", float, first=0),
                policy_value=Estimate.from_dict(saved["policy_value"]),
                policy_gain=Estimate.from_dict(saved["policy_gain"]),
            )
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise LiftwoodError(
                f"The saved evaluation is damaged ({error!r}). Evaluate the model again."
            ) from error

    def _blocks(self) -> list[Block]:
        better = better_way(self.goal)
        summary = f"Judged on {self.rows:,} held-out rows; {better} {self.outcome!r} is better."
        if self.goal == "min":
            summary += " For Qini and AUUC, higher is always better."
        if self.model_outcome != self.outcome:
            summary += f" The model's predictions are of {self.model_outcome!r}."
        columns = ("estimate", interval_name(self.level))
        tables = [
            Table((f"{arm} against {self.arms[0]}", *columns), self._arm_lines(arm))
            for arm in self.arms[1:]
        ]
        policies = Table((f"Mean {self.outcome} with", *columns), self._policy_lines())
        shares = ", ".join(f"{arm} {share:.0%}" for arm, share in self.recommended_share.items())
        return [summary, *tables, policies, f"The model recommends: {shares}."]

    def _arm_lines(self, arm: str) -> list[Line]:
        return [
            ("average effect, observed", self.average_effect[arm]),
            # Its interval leaves out the model's error, so it would pass for a precise effect.
            ("average effect, predicted", self.predicted_effect[arm].value),
            (f"effect in the top {self.top_share:.0%}", self.top_uplift[arm]),
            ("Qini", self.qini[arm]),
            ("AUUC", self.auuc[arm]),
        ]

    def _policy_lines(self) -> list[Line]:
        return [
            *((f"{arm} for everyone", value) for arm, value in self.arm_value.items()),
            ("the model's recommendations", self.policy_value),
            (f"  change from {self.arms[0]}", self.policy_gain),
        ]
