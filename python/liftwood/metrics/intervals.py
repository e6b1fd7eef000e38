"""From the influence of each row on a value to an interval around it."""

import copy
import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from liftwood.arguments import number
from liftwood.errors import LiftwoodError, quoted, warn
from liftwood.experiment import Experiment
from liftwood.experiment.columns import Floats
from liftwood.metrics.estimate import Estimate

_FEWEST_CLUSTERS_IN_AN_ARM = 10
FEWEST_OF_AN_OUTCOME = 10
_FEWEST_ROWS_IN_AN_ARM = 20
_SMALLEST_TO_SQUARE = 1e-150


class Intervals:
    """Intervals in which each cluster, or else each row, is one independent draw."""

    def __init__(self, experiment: Experiment, level: float) -> None:
        self.level = number("level", level, 0, 1, "()")
        self._outcome = experiment.outcome
        self._groups = experiment.group_codes
        self._draws = len(experiment) if self._groups is None else int(self._groups.max()) + 1
        if self._draws < 2:
            raise LiftwoodError(
                "All the rows belong to one cluster or id, so nothing shows how results vary. "
                "Check cluster= and id=: an interval needs many independent groups."
            )
        self._freedom = math.inf
        if experiment.cluster is not None:
            draws = draws_in_arms(experiment)
            self._freedom = max(int(draws.min()) - 1, 1)
            if message := few_clusters(experiment, draws):
                warn(message)
        self._quantile = self._quantile_of((1 - self.level) / 2)

    def of_part(self, clusters: int) -> "Intervals":
        """For a figure that rests on only this many clusters of some arm."""
        part = copy.copy(self)
        part._freedom = max(clusters - 1, 1)
        part._quantile = part._quantile_of((1 - self.level) / 2)
        return part

    def from_variance(self, value: float, variance: float) -> Estimate:
        """`variance` is the sum of the squared influences of the draws."""
        stderr = math.sqrt(variance * self._draws / (self._draws - 1))
        if not math.isfinite(value + stderr):
            raise LiftwoodError(
                f"The outcome {self._outcome!r} or its predictions are too large to square. "
                "Measure them in larger units."
            )
        if not stderr and 0 < abs(value) < _SMALLEST_TO_SQUARE:
            raise LiftwoodError(
                f"The outcome {self._outcome!r} or its predictions are too small to square. "
                "Measure them in smaller units."
            )
        margin = self._quantile * stderr
        value = float(value) + 0.0  # Turns -0.0 into 0.0.
        return Estimate(value, stderr, value - margin, value + margin, self.level)

    def from_influences(self, value: float, by_row: Floats) -> Estimate:
        by_draw = by_row if self._groups is None else np.bincount(self._groups, by_row)
        # Not a dot product, whose last bits depend on the number of BLAS threads.
        with np.errstate(over="ignore"):
            return self.from_variance(value, float(np.square(by_draw).sum()))

    def margins(self, variances: Floats) -> Floats:
        """Half the width of each interval."""
        return np.asarray(self._quantile * np.sqrt(variances * self._draws / (self._draws - 1)))

    def margin(self, estimate: Estimate, among: float) -> float:
        """Wide enough for `among` intervals to hold together, so that the best may be picked."""
        return self._quantile_of((1 - self.level) / 2 / among) * estimate.stderr

    def _quantile_of(self, tail: float) -> float:
        return student_quantile(tail, self._freedom)


def student_quantile(tail: float, freedom: float) -> float:
    """By Fisher's expansion around the normal one."""
    z, step = -NormalDist().inv_cdf(tail), 1 / freedom
    second = (5 * z**5 + 16 * z**3 + 3 * z) / 96
    third = (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384
    return z + step * ((z**3 + z) / 4 + step * (second + step * third))


def chi_square_tail(statistic: float, freedom: int) -> float:
    """Exact, since whole degrees of freedom make the series finite."""
    half = statistic / 2
    if half <= 0 or freedom < 1:
        return 1.0
    powers = (at + freedom % 2 / 2 for at in range(freedom // 2))
    series = sum(math.exp(k * math.log(half) - half - math.lgamma(k + 1)) for k in powers)
    return min(series + freedom % 2 * math.erfc(math.sqrt(half)), 1.0)


def draws_in_arms(experiment: Experiment) -> NDArray[np.int64]:
    """How many clusters, or else rows, of any weight each arm has."""
    codes, groups = experiment.arm_codes, experiment.group_codes
    counted = slice(None) if experiment.weights is None else experiment.weights > 0
    if groups is None:
        return np.bincount(codes[counted])
    present = np.zeros((len(experiment.arms), int(groups.max()) + 1), dtype=np.bool_)
    present[codes[counted], groups[counted]] = True
    return np.asarray(present.sum(axis=1))


def arms_with_few_events(experiment: Experiment) -> list[str]:
    """Those that seldom have one of the two values of a binary outcome."""
    if not experiment.is_binary:
        return []
    events = np.bincount(experiment.arm_codes, experiment.outcomes)
    rarer = zip(experiment.arms, np.minimum(events, experiment.arm_counts - events), strict=True)
    return [arm for arm, count in rarer if count < FEWEST_OF_AN_OUTCOME]


def is_thin(experiment: Experiment) -> bool:
    """Whether an arm has too few rows, clusters or events for its intervals to hold."""
    fewest = _FEWEST_ROWS_IN_AN_ARM if experiment.cluster is None else _FEWEST_CLUSTERS_IN_AN_ARM
    return bool(draws_in_arms(experiment).min() < fewest or arms_with_few_events(experiment))


def few_clusters(experiment: Experiment, draws: NDArray[np.int64]) -> str | None:
    """What to tell the user, if an arm has too few clusters for an interval."""
    counts = zip(experiment.arms, draws, strict=True)
    few = [arm for arm, count in counts if count < _FEWEST_CLUSTERS_IN_AN_ARM]
    if experiment.cluster is None or not few:
        return None
    return (
        f"The rows of {quoted(few)} come from fewer than {_FEWEST_CLUSTERS_IN_AN_ARM} "
        f"clusters of {experiment.cluster!r}, so the intervals are too narrow. "
        "Judge on more clusters."
    )
