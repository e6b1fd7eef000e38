"""What `evaluate` found."""

from collections.abc import Mapping
from dataclasses import asdict, astuple, dataclass
from typing import Any

from liftwood.arguments import choice
from liftwood.errors import LiftwoodError
from liftwood.evaluation.display import (
    Block,
    Grid,
    Line,
    Prose,
    Result,
    Table,
    figure,
    three_digits,
)
from liftwood.evaluation.saved import restored
from liftwood.evaluation.single_offers import direction
from liftwood.evaluation.wording import THIN, Wording, handed_out, judged_on, listed, single_offer
from liftwood.experiment.goals import sign_of
from liftwood.metrics import Estimate
from liftwood.metrics.bands import Curve, Decile
from liftwood.metrics.calibration import Calibration
from liftwood.metrics.estimate import interval_name


@dataclass(frozen=True, repr=False)
class Evaluation(Result):
    """A model's results on held-out rows. The dicts are keyed by arm.

    Higher is better for `qini`, `auuc`, `autoc` and the first two's curves. Every other figure
    keeps the outcome's own sign.
    """

    rows: int
    outcome: str
    is_binary: bool
    #: The outcome that the model was fitted on, which need not be the one it is judged on.
    model_outcome: str
    goal: str
    #: Control first.
    arms: list[str]
    level: float
    #: Whether the estimates are adjusted for the features.
    is_adjusted: bool
    #: Whether an arm has too few rows, clusters or events for the intervals to hold.
    is_thin: bool
    top_share: float
    average_effect: dict[str, Estimate]
    predicted_effect: dict[str, Estimate]
    qini: dict[str, Estimate]
    auuc: dict[str, Estimate]
    autoc: dict[str, Estimate]
    #: The effect in the best-ranked `top_share` of the rows; None if they lack one of the arms.
    top_uplift: dict[str, Estimate | None]
    calibration: dict[str, Calibration]
    #: Best-ranked first.
    deciles: dict[str, list[Decile]]
    qini_curve: dict[str, Curve]
    uplift_curve: dict[str, Curve]
    #: The arms that clearly beat the control on average, allowing for the number of arms.
    helpful_arms: list[str]
    #: Likewise, the arms whose Qini is clearly above 0.
    well_ranked_arms: list[str]
    #: The mean outcome if everyone got the arm, the control included.
    arm_value: dict[str, Estimate]
    recommended_share: dict[str, float]
    #: The mean outcome if everyone got the arm that the model recommends.
    policy_value: Estimate
    #: The same by inverse propensities alone, as in the CTS paper: unbiased, but noisier.
    plain_policy_value: Estimate
    #: `policy_value` less the control's `arm_value`, paired on the same rows.
    policy_gain: Estimate
    #: The arm with the best `arm_value`, which may be the control.
    best_single_arm: str
    #: `policy_value` less that arm's value. The interval allows for the choice of the arm.
    personalising_gain: Estimate
    #: The mean outcome if only a share of the rows, best first, gets its recommended arm.
    modified_uplift_curve: Curve

    @property
    def personalising_pays(self) -> bool:
        """Whether the recommendations clearly beat every single arm, before any costs."""
        return direction(self.personalising_gain, sign_of(self.goal)) > 0

    @property
    def verdict(self) -> str:
        """One paragraph in plain words."""
        parts = [self._on_personalising(), self._on_offers(), self._on_ranking()]
        return " ".join(parts) + THIN * self.is_thin

    def to_dict(self) -> dict[str, Any]:
        """Plain values that strict JSON can hold."""
        found = {"verdict": self.verdict, "personalising_pays": self.personalising_pays}
        return found | asdict(self)

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Evaluation":
        try:
            found: Evaluation = restored(cls, saved)
            found._require_agreement()
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise LiftwoodError(
                f"The saved evaluation is damaged ({error!r}). Evaluate the model again."
            ) from error
        return found

    def _require_agreement(self) -> None:
        choice("goal", self.goal, ("max", "min"))
        choice("best_single_arm", self.best_single_arm, self.arms)
        for name, value in vars(self).items():
            arms = self.arms if name in ("arm_value", "recommended_share") else self.arms[1:]
            if isinstance(value, dict) and (not arms or list(value) != arms):
                raise ValueError(f"{name} does not match the arms")
        curves = [
            self.modified_uplift_curve,
            *self.qini_curve.values(),
            *self.uplift_curve.values(),
        ]
        if any(len({*map(len, astuple(curve))}) > 1 for curve in curves):
            raise ValueError("a curve's columns differ in length")

    def _on_personalising(self) -> str:
        gain, control = self.personalising_gain, self.arms[0]
        best, words = single_offer(self.best_single_arm, control), self._words
        compared = (
            f"Compared with {best}, the best single choice, following the model would "
            f"{words.change(gain)}"
        )
        if self.personalising_pays:
            return f"Personalising pays. {compared}."
        if only := [arm for arm, share in self.recommended_share.items() if share == 1]:
            same = f"the model recommends {single_offer(only[0], control)}"
            lead = f"On this evidence personalising does not pay: {same}"
            is_best = only[0] == self.best_single_arm
            return f"{lead}, which also did best." if is_best else f"{lead}. {compared}."
        if direction(gain, sign_of(self.goal)) < 0:
            return f"Personalising with this model does not pay. {compared}."
        return f"On this evidence personalising does not pay. {compared}, which could be chance."

    def _on_offers(self) -> str:
        if not self.helpful_arms:
            return "No offer clearly helps when everyone gets it."
        sign = sign_of(self.goal)
        best = max(self.helpful_arms, key=lambda arm: sign * self.average_effect[arm].value)
        change = self._words.change(self.average_effect[best])
        return f"Compared with treating nobody, {single_offer(best, self.arms[0])} would {change}."

    def _on_ranking(self) -> str:
        if not self.well_ranked_arms:
            return "Nothing shows that the model can tell who responds most."
        return (
            f"The model can tell who responds most to {listed(self.well_ranked_arms)}, which "
            "counts where offers cost money or a budget is limited."
        )

    @property
    def _words(self) -> Wording:
        return Wording(self.outcome, self.is_binary)

    def _blocks(self) -> list[Block]:
        summary = judged_on(self.rows, self.outcome, self.goal, "Qini, AUUC and AUTOC")
        if self.model_outcome != self.outcome:
            summary += f" The model's predictions are of {self.model_outcome!r}."
        columns = ("estimate", interval_name(self.level))
        tables = [
            Table((f"{arm} against {self.arms[0]}", *columns), self._arm_lines(arm))
            for arm in self.arms[1:]
        ]
        policies = Table((f"Mean {self.outcome} with", *columns), self._policy_lines())
        deciles = [self._decile_grid(arm) for arm in self.arms[1:] if self.calibration[arm].slope]
        advice = Prose(f"The model gives {handed_out(self.recommended_share)} of the rows.")
        return [Prose(self.verdict), summary, policies, advice, *tables, *deciles]

    def _arm_lines(self, arm: str) -> list[Line]:
        fit = self.calibration[arm]
        ratios = [("calibration of the average", fit.average), ("calibration slope", fit.slope)]
        return [
            ("average effect, observed", self.average_effect[arm]),
            # Its interval leaves out the model's error, so it would pass for a precise effect.
            ("average effect, predicted", self.predicted_effect[arm].value),
            (f"effect in the top {self.top_share:.0%}", self.top_uplift[arm]),
            ("Qini", self.qini[arm]),
            ("AUUC", self.auuc[arm]),
            ("AUTOC", self.autoc[arm]),
            *((f"{label} (ideally 1)", ratio) for label, ratio in ratios if ratio),
        ]

    def _policy_lines(self) -> list[Line]:
        return [
            *((f"{arm} for everyone", value) for arm, value in self.arm_value.items()),
            ("the model's recommendations", self.policy_value),
            (f"  change from {self.arms[0]}", self.policy_gain),
            ("  change from the best single choice", self.personalising_gain),
        ]

    def _decile_grid(self, arm: str) -> Grid:
        heading = (f"Effect of {arm} by decile", "predicted", "observed", interval_name(self.level))
        rows = [
            (
                f"  {at}{' (best)' * (at == 1)}",
                three_digits(tenth.predicted),
                *figure(tenth.observed),
            )
            for at, tenth in enumerate(self.deciles[arm], start=1)
        ]
        return Grid(heading, rows)
