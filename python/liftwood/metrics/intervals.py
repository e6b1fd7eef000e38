"""From the influence of each row on a value to an interval around it."""

import math
from statistics import NormalDist

import numpy as np

from liftwood.arguments import number
from liftwood.errors import LiftwoodError, quoted, warn
from liftwood.experiment import Experiment
from liftwood.experiment.columns import Floats
from liftwood.metrics.estimate import Estimate

_FEWEST_CLUSTERS_IN_AN_ARM = 10


class Intervals:
    """Normal intervals in which each cluster, or else each row, is one independent draw."""

    def __init__(self, experiment: Experiment, level: float) -> None:
        self.level = number("level", level, 0, 1, "()")
        self._quantile = -NormalDist().inv_cdf((1 - self.level) / 2)
        self._outcome = experiment.outcome
        self._groups = experiment.group_codes
        self._draws = len(experiment) if self._groups is None else int(self._groups.max()) + 1
        if self._draws < 2:
            raise LiftwoodError(
                "All the rows belong to one cluster or id, so nothing shows how results vary. "
                "Check cluster= and id=: an interval needs many independent groups."
            )
        if experiment.cluster is not None:
            self._warn_of_few_clusters(experiment)

    def from_variance(self, value: float, variance: float) -> Estimate:
        """`variance` is the sum of the squared influences of the draws."""
        stderr = math.sqrt(variance * self._draws / (self._draws - 1))
        if not math.isfinite(value + stderr):
            raise LiftwoodError(
                f"The outcome {self._outcome!r} or its predictions are too large to square. "
                "Measure them in larger units."
            )
        margin = self._quantile * stderr
        value = float(value) + 0.0  # Turns -0.0 into 0.0.
        return Estimate(value, stderr, value - margin, value + margin, self.level)

    def from_influences(self, value: float, by_row: Floats) -> Estimate:
        by_draw = by_row if self._groups is None else np.bincount(self._groups, by_row)
        # Not a dot product, whose last bits depend on the number of BLAS threads.
        with np.errstate(over="ignore"):
            return self.from_variance(value, float(np.square(by_draw).sum()))

    def _warn_of_few_clusters(self, experiment: Experiment) -> None:
        present = np.zeros((len(experiment.arms), self._draws), dtype=np.bool_)
        present[experiment.arm_codes, self._groups] = True
        counts = zip(experiment.arms, present.sum(axis=1), strict=True)
        if few := [arm for arm, count in counts if count < _FEWEST_CLUSTERS_IN_AN_ARM]:
            warn(
                f"The rows of {quoted(few)} come from fewer than {_FEWEST_CLUSTERS_IN_AN_ARM} "
                f"clusters of {experiment.cluster!r}, so the intervals are too narrow. "
                "Judge on more clusters."
            )
