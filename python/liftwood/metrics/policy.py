"""Which arm each row should get, and what the outcome would be if it did."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from liftwood.errors import LiftwoodError
from liftwood.experiment import Experiment
from liftwood.experiment.columns import Floats
from liftwood.metrics.estimate import Estimate
from liftwood.metrics.inputs import PerRow, read_policy, require_experiment
from liftwood.metrics.intervals import Intervals
from liftwood.metrics.weights import (
    has_observed_shares,
    inverse_propensity_weights,
    row_weights,
    rows_stood_for,
)


class Mean(NamedTuple):
    """A mean with each row's influence on it, so that two on the same rows can be paired."""

    value: float
    influences: Floats

    @classmethod
    def of(cls, values: Floats, weights: Floats) -> "Mean":
        total = weights.sum()
        mean = float((weights * values).sum() / total)
        return cls(mean, weights * (values - mean) / total)

    @classmethod
    def exact(cls, value: float) -> "Mean":
        """A number that no row has any influence on."""
        return cls(value, np.zeros(1))

    def plus(self, other: "Mean") -> "Mean":
        return Mean(self.value + other.value, self.influences + other.influences)

    def less(self, other: "Mean") -> "Mean":
        return Mean(self.value - other.value, self.influences - other.influences)

    def times(self, other: "Mean") -> "Mean":
        influences = self.value * other.influences + other.value * self.influences
        return Mean(self.value * other.value, influences)

    def over(self, other: "Mean") -> "Mean":
        ratio = self.value / other.value
        return Mean(ratio, (self.influences - ratio * other.influences) / other.value)


def best_arms(effects: NDArray[np.floating], sign: float) -> NDArray[np.uint8]:
    """The code of each row's best arm, from a column of effects for each treated arm.

    `sign` is 1 if more is better and -1 if less is. Ties go to the control, then the earlier arm.
    """
    codes, best = np.zeros(len(effects), dtype=np.uint8), np.zeros(len(effects))
    for code, effect in enumerate(effects.T, start=1):
        gain = sign * effect
        np.maximum(codes, (gain > best) * np.uint8(code), out=codes)
        np.fmax(best, gain, out=best)
    return codes


def policy_value(experiment: Experiment, arms: PerRow, *, level: float = 0.95) -> Estimate:
    """The mean outcome, in its own sign, if each row got the arm that `arms` gives it.

    `arms` is an array, a Series, the name of a column, the frame that `recommend` returns, or
    one arm for everyone. It must not have been chosen by looking at these rows' outcomes.
    """
    require_experiment(experiment)
    mean = policy_mean(experiment, read_policy(experiment, arms))
    return Intervals(experiment, level).from_influences(*mean)


def policy_mean(experiment: Experiment, codes: NDArray[np.uint8] | int) -> Mean:
    """The mean over the rows that got the policy's arm.

    Dividing by those rows' weight rather than by the number of all rows makes a constant added
    to the outcome move the value by that constant, and leave the interval's width alone.
    """
    weights = inverse_propensity_weights(experiment) * (experiment.arm_codes == codes)
    if not weights.any():
        raise LiftwoodError(
            "No row got the arm that the policy gives it, so nothing shows what the policy is "
            "worth. Judge it on rows whose arms were assigned at random."
        )
    value, influences = Mean.of(experiment.outcomes, weights)
    if has_observed_shares(experiment):
        influences = within_arms(influences, experiment.arm_codes, np.ones(len(experiment)))
    return Mean(value, influences)


def plain_policy_mean(experiment: Experiment, codes: NDArray[np.uint8]) -> Mean:
    """The CTS paper's unbiased value: matched outcomes over their propensities, over all rows."""
    weights, is_observed = row_weights(experiment), has_observed_shares(experiment)
    scales = rows_stood_for(experiment) if is_observed else 1 / experiment.propensities
    matched = (experiment.arm_codes == codes) * experiment.outcomes * scales
    value, influences = Mean.of(matched, weights)
    if is_observed:
        influences = within_arms(influences, experiment.arm_codes, weights)
    return Mean(value, influences)


def within_arms(influences: Floats, arm_codes: NDArray[np.uint8], weights: Floats) -> Floats:
    """Observed shares cancel the luck in the arms' sizes, so that is no part of the error."""
    codes = arm_codes.astype(np.intp)
    by_arm = np.bincount(codes, influences) / np.bincount(codes, weights)
    return np.asarray(influences - weights * by_arm.take(codes))
