"""Anderson and Rubin's interval, which holds however weak the instruments are."""

import math
from statistics import NormalDist

import numpy as np

from liftwood.experiment.columns import Floats
from liftwood.metrics.intervals import student_quantile

_ANGLES = 128
_HALVINGS = 50


def plausible_effects(
    scores: Floats, value: float, stderr: float, level: float, freedom: float
) -> tuple[float, float]:
    """The least and the most effect that leaves the outcome unrelated to the instruments.

    `scores` is 2 x instruments x draws: each draw's instruments times its outcome, and times its
    treatment, all without the controls' part.
    """
    _, count, _ = scores.shape
    flat = scores.reshape(2 * count, -1)
    sums, squares = scores.sum(axis=2), (flat @ flat.T).reshape(2, count, 2, count)
    bar = _critical_value(count, level, freedom)

    def is_plausible(angle: float) -> bool:
        """Angles reach out to an infinite effect."""
        mix = np.array([math.cos(angle), -value * math.cos(angle) - stderr * math.sin(angle)])
        total, variance = mix @ sums, np.einsum("a,aibj,b->ij", mix, squares, mix)
        return bool(total @ np.linalg.lstsq(variance, total)[0] <= bar)

    def farthest(end: float) -> float:
        if is_plausible(end):
            return math.copysign(math.inf, end)
        step = end / _ANGLES
        inside = next((at * step for at in range(_ANGLES, 0, -1) if is_plausible(at * step)), 0.0)
        for _ in range(_HALVINGS):
            step /= 2
            inside += step * is_plausible(inside + step)
        return value + stderr * math.tan(inside)

    return farthest(-math.pi / 2), farthest(math.pi / 2)


def _critical_value(count: int, level: float, freedom: float) -> float:
    """Of chi-square: exact for one instrument, and Wilson and Hilferty's for more."""
    if count == 1:
        return student_quantile((1 - level) / 2, freedom) ** 2
    variance = 2 / (9 * count)
    return count * (1 - variance + NormalDist().inv_cdf(level) * math.sqrt(variance)) ** 3
