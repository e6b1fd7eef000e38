"""Each row's effect of taking an offer, where the offer was assigned but taking it was a choice."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from liftwood.engine import CrossFit, Fit, Learner, Predictor, Task, Term
from liftwood.engine.formula import constant
from liftwood.errors import LiftwoodError
from liftwood.experiment import Experiment
from liftwood.experiment.columns import Floats
from liftwood.experiment.learning import NUISANCE, cross_fit
from liftwood.iv.result import WEAK_BELOW
from liftwood.iv.taking import read_takes, taken_column, without_taken
from liftwood.metrics import Estimate
from liftwood.metrics.intervals import Intervals
from liftwood.metrics.policy import Mean
from liftwood.metrics.weights import row_weights, rows_stood_for
from liftwood.models import UpliftModel
from liftwood.models.fitted import Fitted
from liftwood.models.learners import Learners, joint_seed
from liftwood.models.nuisance import ADDITIVE

# A predicted share of compliers under this part of the average one is not divided by.
_LEAST_COMPLIANCE = 0.1
# No row counts as having less than this part of the usual noise.
_LEAST_NOISE = 0.1
_LEVEL = 0.95


@dataclass(repr=False, eq=False)
class DRIVLearner(UpliftModel):
    """The effect of taking an offer, on those who take it if and only if it is made to them.

    The Experiment's treatment is the arm that was *assigned*, which serves as the instrument.

    Args:
        taken: The column that says who took the offer: a flag, or the name of the arm received.
            It is never a feature, and rows to score do not need it.
        learner: The model of the outcome, as for a meta-learner.
        effect_learner: The regressor of the last stage. It must take weights.
        n_folds: For cross-fitting. By default 4, or 10 under 2,500 rows.
        random_state: The seed. The same seed gives the same bits at any `n_jobs`.
        n_jobs: Threads. None or -1 uses every core.
        progress: Whether to show a bar. By default it appears on long fits in a terminal.
    """

    taken: str | None = None
    _: KW_ONLY
    learner: Any = None
    effect_learner: Any = None
    n_folds: int | None = None
    random_state: int = 0
    n_jobs: int | None = None
    progress: bool | None = None

    _has_outcomes = False
    #: A Policy would count the effect also for those who refuse its offers.
    _predicts_taking = True

    @property
    def average_effect_(self) -> dict[str, Estimate]:
        """For each treated arm, the average effect on its compliers, with a 95% interval."""
        return self._estimates("average_effect")

    @property
    def compliance_(self) -> dict[str, Estimate]:
        """For each treated arm, by how much being assigned raises the share who take it."""
        return self._estimates("compliance")

    def _estimates(self, name: str) -> dict[str, Estimate]:
        return {arm: Estimate.from_dict(saved) for arm, saved in self.fitted_.details[name].items()}

    def _fit(self, experiment: Experiment) -> Fitted:
        name = taken_column(experiment, self.taken)
        experiment, takes = without_taken(experiment, name), read_takes(experiment, name)
        learners = Learners.of(self.learner, self.effect_learner, experiment)
        outcomes, codes = learners.outcomes(experiment), experiment.arm_codes
        learners.require_weights(
            "the last stage of DR-IV is a weighted regression", outcomes.arm_weights is None
        )
        seed = joint_seed(self.random_state, self.learner, self.effect_learner)
        folds = cross_fit(experiment, seed, self._threads, self.n_folds, self._progress)
        count = len(experiment.arms)
        uptake = (
            Task(NUISANCE, takes, outcomes.arm_weights, codes == arm, True, True)
            for arm in range(count)
        )
        fits = folds.fit(*outcomes.by_arm(is_crossed=True), *uptake)
        intervals, terms = Intervals(experiment, _LEVEL), [constant(0)]
        details: dict[str, Any] = {"average_effect": {}, "compliance": {}}
        for arm, label in enumerate(experiment.arms[1:], start=1):
            wald = _Wald.of(experiment, arm, takes, fits[:count], fits[count:])
            compliance = intervals.from_influences(*wald.compliance)
            _require_strength(compliance, name, label)
            details["compliance"][label] = compliance.to_dict()
            details["average_effect"][label] = intervals.from_influences(*wald.average).to_dict()
            terms.append(wald.term(folds, learners.effect))
        return Fitted.of(experiment, Predictor.of(folds.rows.binning, terms), folds.rows, details)


@dataclass(frozen=True)
class _Wald:
    """Doubly robust scores for what assigning one arm does to the outcome, and to taking."""

    on_outcome: Floats
    on_taking: Floats
    #: What the models expect of `on_taking`.
    expected_compliance: Floats
    #: One over the scores' variance, up to the outcome's own.
    precisions: Floats
    weights: Floats

    @classmethod
    def of(
        cls, experiment: Experiment, arm: int, takes: Floats, means: list[Fit], uptakes: list[Fit]
    ) -> "_Wald":
        codes, chances = experiment.arm_codes, experiment.chances
        stands_for = rows_stood_for(experiment)

        def scores(values: Floats, fits: list[Fit]) -> Floats:
            control, treated = (
                fits[side].predictions
                + (codes == side) * (values - fits[side].predictions) * stands_for
                for side in (0, arm)
            )
            return np.asarray(treated - control)

        # Given chances may rest on more than the features, and would then shift the average.
        is_estimated = experiment.propensity == "estimate"
        return cls(
            scores(experiment.outcomes, means),
            scores(takes, uptakes),
            uptakes[arm].predictions - uptakes[0].predictions,
            1 / (1 / chances[0] + 1 / chances[arm]) if is_estimated else np.ones(1),
            row_weights(experiment),
        )

    @property
    def compliance(self) -> Mean:
        return Mean.of(self.on_taking, self.weights)

    @property
    def average(self) -> Mean:
        return Mean.of(self.on_outcome, self.weights).over(self.compliance)

    def term(self, folds: CrossFit, learner: Learner) -> Term:
        """Corrects a guess twice: first the average, then the first round's held-out effects.

        Regressing one score on the other would be biased, since their noise is correlated.
        """
        least = _LEAST_COMPLIANCE * self.compliance.value
        compliance = np.maximum(self.expected_compliance, least)
        weights = self.weights * self.precisions * compliance**2
        steadied = weights / self._noise(folds) ** 2

        def corrected(guess: Floats | float, is_crossed: bool) -> Task:
            targets = guess + (self.on_outcome - self.on_taking * guess) / compliance
            return Task(learner, targets, steadied, is_crossed=is_crossed)

        (first,) = folds.fit(corrected(self.average.value, True))
        (second,) = folds.fit(task := corrected(first.predictions, False))
        # Noisy rows say less about how effects vary, but count in full for their level.
        gap = np.average(task.targets - second.predictions, weights=weights)
        return second.term + constant(float(gap))

    def _noise(self, folds: CrossFit) -> Floats:
        """How large the errors of rows like each one are, as a multiple of the usual size.

        Without it, the few rows with the widest outcomes would shape the effects of all.
        """
        sizes = np.abs(self.on_outcome - self.on_taking * self.average.value)
        sizes *= np.sqrt(self.precisions)
        if not (usual := np.average(sizes, weights=self.weights)):
            return np.ones(len(sizes))
        logs = np.log(sizes / usual + _LEAST_NOISE)
        (fit,) = folds.fit(Task(ADDITIVE, logs, self.weights, is_crossed=True))
        return np.exp(fit.predictions)


def _require_strength(compliance: Estimate, taken: str, arm: str) -> None:
    if compliance.value <= WEAK_BELOW**0.5 * compliance.stderr:
        raise LiftwoodError(
            f"Being assigned {arm!r} is too weak an instrument for {taken!r}: it raises the share "
            f"who take the offer by {compliance}. Check that {taken!r} marks those who took it. "
            "Any other model gives the effect of making the offer."
        )
