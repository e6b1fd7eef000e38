"""Whether predicted effects are the right size, on average and in their differences."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from liftwood.experiment.columns import Floats
from liftwood.metrics.estimate import Estimate
from liftwood.metrics.intervals import Intervals
from liftwood.metrics.robust import RobustScores

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Calibration:
    """Both coefficients are 1 for a calibrated model."""

    #: The observed average effect over the predicted one; None if that is 0.
    average: Estimate | None
    #: How far the effect rises with each unit of prediction; None if all predictions are equal.
    slope: Estimate | None
    #: One-sided, against a slope of 0. A small one is evidence that effects really differ.
    p_value: float | None


def calibration(
    scores: RobustScores, predicted: Floats, arm: int, intervals: Intervals
) -> Calibration:
    """Regresses the arm's effect scores on the mean prediction and on each row's excess over it."""
    observed, reach = scores.effects(arm), np.abs(predicted).max()
    mean = np.average(predicted, weights=scores.weights)

    def ratio(above: Floats, below: Floats) -> Estimate:
        return intervals.from_influences(*scores.mean(above).over(scores.mean(below)))

    average = ratio(observed, predicted) if abs(mean) > _ROUNDING * reach else None
    if np.ptp(predicted[scores.weights > 0]) <= _ROUNDING * reach:
        return Calibration(average, None, None)
    excess = predicted - mean
    unit = excess / reach
    slope = ratio(unit * (observed - np.average(observed, weights=scores.weights)), unit * excess)
    p_value = NormalDist().cdf(-slope.value / slope.stderr) if slope.stderr else None
    return Calibration(average, slope, p_value)
