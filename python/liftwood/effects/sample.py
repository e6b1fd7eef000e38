"""What the estimators read: outcomes, chances and cross-fitted predictions, as plain arrays."""

import copy
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from liftwood.engine.crossfit import remembered
from liftwood.experiment import Experiment
from liftwood.experiment.columns import Floats, Mask
from liftwood.experiment.learning import cross_fit
from liftwood.experiment.propensity import floors_of
from liftwood.metrics.intervals import draws_in_arms
from liftwood.models.learners import Learners

# The models' errors reach the estimate only as a product with the propensities' errors. Half of
# an arm this large keeps that far below the noise, at a third of the cost of four folds.
_ENOUGH_TO_HALVE = 20_000


@dataclass(frozen=True)
class Sample:
    arm_codes: NDArray[np.uint8]
    outcomes: Floats
    weights: Floats
    #: Rows that are not independent share a number.
    groups: NDArray[np.uint32] | None
    #: Arms x rows, unclipped.
    chances: Floats
    #: For each arm, the least chance that anything is divided by.
    floors: Floats
    #: Arms x rows: the outcome that a model which never saw the row expects.
    expected: Floats

    @classmethod
    def of(cls, experiment: Experiment) -> "Sample":
        """Without a model: each arm's mean is expected of every row."""
        rows, outcomes = len(experiment), experiment.outcomes
        shape, chances = (len(experiment.arms), rows), experiment.unclipped_chances
        # A floor that stayed put would leave a bias which more rows only make more significant.
        floors = np.minimum(floors_of(chances).ravel(), 5 / (math.sqrt(rows) * math.log(rows)))
        codes, weights = experiment.arm_codes, experiment.weights
        weights = np.ones(rows) if weights is None else weights
        # Measured from a real outcome, so that a constant one has no rounding errors.
        gaps = np.bincount(codes, weights * (outcomes - outcomes[0])) / np.bincount(codes, weights)
        return cls(
            codes,
            outcomes,
            weights,
            experiment.group_codes,
            np.broadcast_to(chances, shape),
            floors,
            np.broadcast_to(outcomes[0] + gaps[:, None], shape),
        )

    def with_shares(self) -> "Sample":
        """As if every row had had the same chances."""
        shares = np.bincount(self.arm_codes)[:, None] / len(self.arm_codes)
        return replace(self, chances=np.broadcast_to(shares, self.chances.shape))

    def subset(self, rows: Mask) -> "Sample":
        return Sample(
            self.arm_codes[rows],
            self.outcomes[rows],
            self.weights[rows],
            None if self.groups is None else self.groups[rows],
            self.chances[:, rows],
            self.floors,
            self.expected[:, rows],
        )

    def clipped(self, arm: int) -> Floats:
        return np.asarray(np.maximum(self.chances[arm], self.floors[arm]))

    def by_draw(self, by_row: Floats) -> Floats:
        """Summed within each cluster."""
        return by_row if self.groups is None else np.asarray(np.bincount(self.groups, by_row))

    def effective_draws(self, weights: Floats) -> float:
        """As many equal rows, or clusters, as would give the precision of these weighted ones."""
        totals = self.by_draw(weights)
        return float(totals.sum() ** 2 / np.square(totals).sum()) if totals.any() else 0.0


def with_confounders(experiment: Experiment) -> Experiment:
    """An average is for these rows alone, so the outcome's models may read the confounders too."""
    if not experiment.confounders:
        return experiment

    def widened() -> Experiment:
        wide = copy.copy(experiment)
        wide._features = [*experiment.features, *experiment.confounders]
        wide.propensity, wide.confounders = "estimate", ()
        return wide

    return remembered(experiment.memo, "with confounders", widened)


def expected_outcomes(
    experiment: Experiment,
    learner: Any,
    n_folds: int | None,
    seed: int,
    threads: int,
    progress: bool | None,
) -> Floats:
    """Arms x rows. The experiment remembers the fits, so every method shares them."""
    if n_folds is None and draws_in_arms(experiment).min() >= _ENOUGH_TO_HALVE:
        n_folds = 2
    learners = Learners.of(learner, None, experiment)
    outcomes = learners.outcomes(experiment)
    if outcomes.arm_weights is not None:
        learners.require_weights("the experiment has weights or propensities by row")
    folds = cross_fit(experiment, seed, threads, n_folds, progress)
    return np.array([fit.predictions for fit in folds.fit(*outcomes.by_arm(is_crossed=True))])
