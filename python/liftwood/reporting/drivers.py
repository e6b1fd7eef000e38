"""The report's section on what drives the response."""

from dataclasses import dataclass
from typing import Any

from liftwood.errors import quoted
from liftwood.evaluation.display import Block, Grid, Result, three_digits
from liftwood.experiment import Experiment
from liftwood.experiment.goals import better_way, sign_of
from liftwood.explain import Modifiers, Summary, effect_modifiers, summary
from liftwood.models import UpliftModel
from liftwood.reporting.page import Chart, Section

# Enough to rank the features, and a second's work for the largest forests.
_ROWS = 1_000
_MOST_ARMS = 4
_MOST_FEATURES = 8
_MOST_FOR_AN_ARM = 3


@dataclass(frozen=True, eq=False, repr=False)
class Drivers(Result):
    #: What the held-out rows show, whatever the model.
    modifiers: Modifiers
    #: What the model goes by, for its first few arms. Empty if SHAP cannot read it.
    summaries: dict[str, Summary]

    @classmethod
    def of(cls, model: UpliftModel, test: Experiment, level: float) -> "Drivers":
        has_trees = isinstance(model, UpliftModel) and model.fitted_.predictor.is_own
        arms = model.arms_[1 : 1 + _MOST_ARMS] if has_trees else []
        summaries = {arm: summary(model, test, arm, max_rows=_ROWS) for arm in arms}
        return cls(effect_modifiers(test, level=level), summaries)

    def to_dict(self) -> dict[str, Any]:
        summaries = {arm: found.to_dict() for arm, found in self.summaries.items()}
        return {"modifiers": self.modifiers.to_dict(), "summaries": summaries}

    def _blocks(self) -> list[Block]:
        results = (self.modifiers, *self.summaries.values())
        return [block for result in results for block in result._blocks()]

    def section(self) -> Section:
        parts: list[Block | Chart] = [*self._findings()]
        for arm, found in self.summaries.items():
            if found.frame["mean_abs"].sum():
                caption = (
                    f"What the model goes by for {arm!r}. A longer bar moves its predictions more, "
                    "rightly or not. It does not mean that changing the feature would help."
                )
                parts.append(Chart(found, "importance", caption, {"top": _MOST_FEATURES}))
        return Section("What drives the response?", parts, self._blocks())

    def _findings(self) -> list[Block]:
        found, rows = self.modifiers, []
        if not found.features:
            return ["In these rows, no single feature clearly changes how people respond."]
        clear = found.frame.filter("above_noise").group_by("arm", maintain_order=True)
        for arm, feature in clear.head(_MOST_FOR_AN_ARM)["arm", "feature"].rows():
            ends = found.extremes(arm, feature)[:: -int(sign_of(found.goal))]
            rows.append([arm, *(f"{who}: {three_digits(1000 * effect)}" for effect, who in ends)])
        lead = (
            f"The response clearly varies with {quoted(found.features)}. Each figure is the change "
            f"in {found.outcome} per 1,000 such people, and {better_way(found.goal)} is better."
        )
        return [lead, Grid(("Offer", "Works best where", "Works least where"), rows, left=3)]
