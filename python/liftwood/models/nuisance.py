"""The models of the outcome that effect models are built on."""

from dataclasses import dataclass

import numpy as np

from liftwood.engine import Learner, Task
from liftwood.engine.crossfit import Mask, within
from liftwood.experiment import Experiment
from liftwood.experiment.columns import Floats


@dataclass(frozen=True)
class Pair:
    """One treated arm and the control."""

    arm: int
    #: The rows of either.
    rows: Mask
    is_treated: Mask
    #: Each row's chance of the treated arm, given that it got one of the two.
    chance: Floats

    @classmethod
    def all_of(cls, experiment: Experiment) -> list["Pair"]:
        codes, chances = experiment.arm_codes, experiment.chances
        return [
            cls(
                arm,
                (codes == arm) | (codes == 0),
                codes == arm,
                chances[arm] / (chances[arm] + chances[0]),
            )
            for arm in range(1, len(experiment.arms))
        ]

    @property
    def centred_treatment(self) -> Floats:
        return self.is_treated - self.chance

    def r_task(self, learner: Learner, residuals: Floats, weights: Floats | None) -> Task:
        """Minimises the R-loss, `(residual - centred treatment * effect)^2`."""
        centred = self.centred_treatment
        precisions = np.square(centred) * within(self.rows, weights)
        return Task(learner, residuals / centred, precisions, self.rows)


@dataclass(frozen=True)
class Outcomes:
    """Makes tasks that are named, so that every model of the experiment shares their fits."""

    experiment: Experiment
    learner: Learner
    logistic: bool

    @property
    def arm_weights(self) -> Floats | None:
        """Given propensities may rest on more than the features can adjust for."""
        experiment = self.experiment
        return (
            experiment.balancing_weights if experiment.propensity == "given" else experiment.weights
        )

    def by_arm(self, is_crossed: bool = False) -> list[Task]:
        codes = self.experiment.arm_codes
        arms = range(len(self.experiment.arms))
        return [
            self._task(("arm", arm), self.arm_weights, codes == arm, is_crossed) for arm in arms
        ]

    def pooled(self, pair: Pair | None = None) -> Task:
        """The mean outcome as the arms were given: of all rows, or of a pair's."""
        if pair is None or len(self.experiment.arms) == 2:
            return self._task("pooled", self.experiment.weights, None, True)
        return self._task(("pair", pair.arm), self.experiment.weights, pair.rows, True)

    def balanced(self) -> Task:
        """The mean outcome had every row had the same chances."""
        if self.experiment.has_constant_chances:
            return self.pooled()
        return self._task("balanced", self.experiment.balancing_weights, None, True)

    def _task(
        self, name: object, weights: Floats | None, rows: Mask | None, is_crossed: bool
    ) -> Task:
        outcomes = self.experiment.outcomes
        return Task(self.learner, outcomes, weights, rows, self.logistic, is_crossed, name=name)
