"""All that an uplift model learns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from liftwood.engine import Binned, Predictor, Trial
from liftwood.engine.covers import covering_all_arms
from liftwood.engine.numbers import standard_error
from liftwood.engine.single import ScoreOne
from liftwood.experiment import Experiment, Provenance
from liftwood.experiment.goals import sign_of
from liftwood.tables import spell_value

if TYPE_CHECKING:
    from liftwood.evaluation import Evaluation


@dataclass(frozen=True)
class Roles:
    """What the columns of the training experiment meant."""

    treatment: str
    outcome: str
    positive: str | None
    goal: str
    #: Control first.
    arms: tuple[str, ...]
    #: Any `id`, `cluster`, `weight`, `propensity` and `confounders`, as keywords of `Experiment`.
    design: dict[str, Any] = field(default_factory=dict, compare=False)

    @classmethod
    def of(cls, experiment: Experiment) -> "Roles":
        positive = None if experiment.positive is None else spell_value(experiment.positive)
        arms = tuple(experiment.arms)
        design = {
            "id": experiment.id,
            "cluster": experiment.cluster,
            "weight": experiment.weight,
            "propensity": experiment.propensity_rule,
            "confounders": list(experiment.confounders),
        }
        used = {keyword: value for keyword, value in design.items() if value}
        return cls(experiment.treatment, experiment.outcome, positive, experiment.goal, arms, used)

    @property
    def sign(self) -> float:
        return sign_of(self.goal)


@dataclass(frozen=True)
class Fitted:
    roles: Roles
    #: Its outputs are the control's outcome, then each treated arm's effect.
    predictor: Predictor
    #: Training rows by feature and bin.
    bin_counts: NDArray[np.uint32]
    provenance: Provenance
    #: The arms' `standard_errors`, and what only this kind of model knows, as values for JSON.
    details: dict[str, Any] = field(default_factory=dict)
    #: How a twin of this model did on held-out rows, if that was kept.
    evaluation: "Evaluation | None" = None

    @cached_property
    def score_one(self) -> ScoreOne:
        return self.predictor.one(1, "uplift_", self.roles.arms[1:])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "score_one"}

    @classmethod
    def of(
        cls,
        experiment: Experiment,
        predictor: Predictor,
        rows: Binned,
        details: dict[str, Any] | None = None,
    ) -> "Fitted":
        if not experiment.has_constant_chances:
            predictor = covering_all_arms(predictor, rows)
        known = {"standard_errors": _standard_errors(experiment), **(details or {})}
        return cls(Roles.of(experiment), predictor, rows.bin_counts, experiment.provenance, known)


def _standard_errors(experiment: Experiment) -> list[float]:
    """Of each arm's mean outcome. They say how finely the rows can tell two effects apart."""
    weights, groups, errors = experiment.balancing_weights, experiment.group_codes, []
    for arm in range(len(experiment.arms)):
        rows = np.flatnonzero(experiment.arm_codes == arm)
        errors.append(
            standard_error(
                experiment.outcomes[rows],
                None if weights is None else weights[rows],
                None if groups is None else groups[rows],
            )
        )
    return errors


def trial_of(experiment: Experiment, is_honest: bool = False) -> Trial:
    clusters = experiment.group_codes if is_honest else None
    arms, weights = len(experiment.arms), experiment.balancing_weights
    return Trial(experiment.arm_codes, arms, experiment.outcomes, weights, clusters)
