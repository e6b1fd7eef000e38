"""Doubly robust scores: for every row and arm, an unbiased stand-in for the row's outcome."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from liftwood.arguments import flag, thread_count
from liftwood.engine import CrossFit, Task
from liftwood.engine.crossfit import remembered
from liftwood.errors import LiftwoodError, warn
from liftwood.experiment import Experiment
from liftwood.experiment.columns import Floats, Mask, read_only
from liftwood.experiment.hashing import random_keys
from liftwood.experiment.learning import NUISANCE, cross_fit
from liftwood.experiment.propensity import own_chances
from liftwood.experiment.randomisation import NotRandomisedError
from liftwood.metrics.inputs import require_experiment
from liftwood.metrics.intervals import draws_in_arms
from liftwood.metrics.policy import Mean, within_arms
from liftwood.metrics.weights import inverse_propensity_weights, row_weights, scaled_chances

_FEWEST_DRAWS_IN_ARM = 50
# Where chances are known, a better model of the outcome only trims the noise a little further.
_MOST_ROWS_LEARNED_IN_ARM = 30_000
_QUICK = replace(NUISANCE, rounds=40, learning_rate=0.25, patience=4, keeps_pace=False)


@dataclass(frozen=True, eq=False)
class RobustScores:
    """The weighted mean of `values[k]` over any rows, chosen by their features alone, estimates
    the mean outcome of those rows under arm k. Outcomes keep their own sign."""

    arm_codes: NDArray[np.uint8]
    outcomes: Floats
    #: The experiment's own, with mean 1.
    weights: Floats
    #: Arms x rows, or arms x 1: each arm's chance, scaled so that each arm stands for all rows.
    chances: Floats
    #: Arms x rows, or arms x 1: the outcome that a model which never saw the row expects.
    expected: Floats

    @property
    def is_adjusted(self) -> bool:
        """Whether the features took part."""
        return bool(self.expected.shape[1] > 1)

    @cached_property
    def values(self) -> Floats:
        """Arms x rows."""
        codes = self.arm_codes
        surprise = self.outcomes - own_chances(self.expected, codes)
        surprise /= own_chances(self.chances, codes)
        is_own = codes == np.arange(len(self.expected), dtype=np.uint8)[:, None]
        return read_only(self.expected + is_own * surprise)

    def effects(self, arm: int) -> Floats:
        """Each row's score for the effect of an arm against the control."""
        effects: Floats = self.values[arm] - self.values[0]
        return effects

    def under(self, codes: NDArray[np.uint8] | int) -> Floats:
        """Each row's score for the arm that a policy gives it."""
        if isinstance(codes, np.ndarray):
            return own_chances(self.values, codes)
        return np.asarray(self.values[codes])

    def mean(self, by_row: Floats) -> Mean:
        """The weighted mean of scores, or of sums and multiples of them, for `Intervals`."""
        mean = Mean.of(by_row, self.weights)
        if self.chances.shape[1] > 1:
            return mean
        return Mean(mean.value, within_arms(mean.influences, self.arm_codes, self.weights))

    def residuals(self, arm: int) -> Floats:
        """Outcomes less a baseline, which leaves the contrast of `arm` and the control as it is
        and takes away as much of its noise as the features can."""
        share = self.chances[arm] / (self.chances[arm] + self.chances[0])
        left: Floats = self.outcomes - (share * self.expected[0] + (1 - share) * self.expected[arm])
        return left


def robust_scores(experiment: Experiment, *, adjust: bool = True) -> RobustScores:
    """Cross-fitted on the experiment's own features, with clusters kept whole, and remembered.

    Without features, with few rows or with `adjust=False`, each arm's mean stands in for a model.
    """
    require_experiment(experiment)
    adjust = flag("adjust", adjust)
    return remembered(experiment.memo, ("scores", adjust), lambda: _scores(experiment, adjust))


def _scores(experiment: Experiment, adjust: bool) -> RobustScores:
    codes, outcomes = experiment.arm_codes, experiment.outcomes
    chances, inverse = scaled_chances(experiment), inverse_propensity_weights(experiment)
    # Starting from a real outcome leaves a constant one with no rounding errors to call effects.
    expected = np.full((len(chances), 1), outcomes[0])
    if adjust and np.ptp(outcomes) and (folds := _folds(experiment)):
        expected = _expected(experiment, folds)
    # Centring makes a constant added to the outcome move every score by just that constant.
    missed = np.bincount(codes, inverse * (outcomes - own_chances(expected, codes)))
    expected += (missed / np.bincount(codes, inverse))[:, None]
    return RobustScores(codes, outcomes, row_weights(experiment), chances, expected)


def _folds(experiment: Experiment) -> CrossFit | None:
    if not experiment._features or draws_in_arms(experiment).min() < _FEWEST_DRAWS_IN_ARM:
        return None
    count = 2 if experiment.arm_counts.min() >= _MOST_ROWS_LEARNED_IN_ARM / 3 else 4
    try:
        return cross_fit(experiment, 0, thread_count(), count, progress=False)
    except NotRandomisedError:
        # Plain means would be just as biased, so there is nothing to fall back on.
        raise
    except LiftwoodError as error:
        warn(f"The estimates are not adjusted for the features of the judged rows. {error}")
        return None


def _expected(experiment: Experiment, folds: CrossFit) -> Floats:
    # With estimated chances the model also removes bias, so it gets every row and full effort.
    is_thorough = experiment.propensity == "estimate"
    tasks = (
        Task(
            NUISANCE if is_thorough else _QUICK,
            experiment.outcomes,
            experiment.weights,
            experiment.arm_codes == arm if is_thorough else _some_rows(experiment, arm),
            experiment.is_binary,
        )
        for arm in range(len(experiment.arms))
    )
    return np.array([fit.predictions for fit in folds.fit(*tasks)])


def _some_rows(experiment: Experiment, arm: int) -> Mask:
    rows: Mask = experiment.arm_codes == arm
    if experiment.weights is not None:
        rows &= experiment.weights > 0
    members = np.flatnonzero(rows)
    if len(members) > _MOST_ROWS_LEARNED_IN_ARM:
        keys = random_keys(len(members), 0)
        last = np.partition(keys, _MOST_ROWS_LEARNED_IN_ARM)[_MOST_ROWS_LEARNED_IN_ARM]
        rows[members[keys >= last]] = False
    return rows
