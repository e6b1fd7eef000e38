"""The models of the outcome that effect models are built on."""

from dataclasses import dataclass

import numpy as np

from liftwood.engine import CrossFit, Learner, Recipe, Task
from liftwood.engine.crossfit import Mask, within
from liftwood.experiment import Experiment
from liftwood.experiment.columns import Floats

ADDITIVE = Recipe(additive=True, rounds=0)


@dataclass(frozen=True)
class Pair:
    """One treated arm and the control."""

    arm: int
    #: The rows of either.
    rows: Mask
    is_treated: Mask
    #: Each row's chance of the treated arm, given that it got one of the two.
    chance: Floats
    #: For the R-loss; 0 outside the pair.
    weights: Floats

    @classmethod
    def all_of(cls, experiment: Experiment, folds: CrossFit) -> list["Pair"]:
        codes, chances, pairs = experiment.arm_codes, experiment.chances, []
        for arm in range(1, len(experiment.arms)):
            rows, chance = (codes == arm) | (codes == 0), chances[arm] / (chances[arm] + chances[0])
            overlap = chance * chances[0]
            weights = within(rows, experiment.weights) * (
                _by_features(overlap, experiment, folds) / overlap
            )
            pairs.append(cls(arm, rows, codes == arm, chance, weights))
        return pairs

    @property
    def centred_treatment(self) -> Floats:
        return self.is_treated - self.chance

    def r_task(self, learner: Learner, residuals: Floats, precisions: Floats | float = 1.0) -> Task:
        """Minimises the R-loss, `(residual - centred treatment * effect)^2`."""
        centred = self.centred_treatment
        return Task(learner, residuals / centred, self.weights * centred**2 * precisions)


def overlap_weights(experiment: Experiment, folds: CrossFit) -> Floats | None:
    """Balancing weights that favour rows with a fair chance of every arm.

    With two arms a row weighs the distance of its treatment from its propensity.
    """
    if experiment.has_constant_chances:
        return experiment.balancing_weights
    overlap = 1 / (1 / experiment.chances).sum(axis=0)
    return experiment.weights_towards(_by_features(overlap, experiment, folds))


def _by_features(overlap: Floats, experiment: Experiment, folds: CrossFit) -> Floats:
    """The part of the rows' overlap that the features explain.

    Weighting by overlap is efficient, but it averages effects over whatever else given
    propensities rest on, such as the wave of a campaign, in the wrong proportions.
    """
    if experiment.propensity != "given" or experiment.has_constant_chances:
        return overlap
    (fit,) = folds.fit(Task(ADDITIVE, np.log(overlap)))
    return np.exp(fit.predictions)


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
