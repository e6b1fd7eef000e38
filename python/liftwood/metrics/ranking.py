"""One sort of an arm and the control, and everything that can be read from it."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood.arguments import thread_count
from liftwood.engine import _core
from liftwood.experiment import Experiment
from liftwood.experiment.columns import Floats
from liftwood.metrics.estimate import Estimate
from liftwood.metrics.inputs import PerRow, read_scores, treated_code
from liftwood.metrics.intervals import Intervals
from liftwood.metrics.policy import Mean
from liftwood.metrics.robust import RobustScores
from liftwood.metrics.weights import has_observed_shares, inverse_propensity_weights


class Ranking:
    """The rows of one treated arm and the control, best score first by the experiment's goal.

    With `adjusted` scores, their residuals stand in for the outcomes, which makes every figure
    doubly robust. `by_row` keeps each row's influence, for `paired_qini`.
    """

    def __init__(
        self,
        experiment: Experiment,
        score: PerRow,
        arm: object,
        adjusted: RobustScores | None = None,
        *,
        by_row: bool = False,
    ) -> None:
        code = treated_code(experiment, arm)
        self._sign = experiment.sign
        plain = experiment.weights is None and has_observed_shares(experiment)
        self._sorted = sort_rows(
            experiment,
            score,
            code,
            arm_weights=tuple(1 / experiment.arm_counts[[0, code]]),
            weights=None if plain else inverse_propensity_weights(experiment),
            clusters=np.arange(len(experiment), dtype=np.uint32)
            if by_row
            else experiment.group_codes,
            residuals=adjusted.residuals(code) if adjusted and adjusted.is_adjusted else None,
        )

    def area(self, intervals: Intervals, *, qini: bool) -> Estimate:
        value, variance, _ = self._sorted.area(qini)
        return intervals.from_variance(self._sign * value, variance)

    def paired_qini(self) -> Mean:
        value, _, influences = self._sorted.area(True)
        return Mean(self._sign * value, self._sign * influences)

    def effect_in_top(self, intervals: Intervals, share: float) -> Estimate | None:
        """In the outcome's own sign. None if that share lacks one of the two arms."""
        measured = self._sorted.top_lift(share)
        return None if measured is None else intervals.from_variance(*measured[:2])

    def curve(self, *, qini: bool) -> pl.DataFrame:
        shares, heights = self._sorted.curve(qini)
        return pl.DataFrame({"share": shares, "gain": self._sign * heights + 0.0})


def sort_rows(
    experiment: Experiment,
    score: PerRow,
    arm_code: int,
    *,
    arm_weights: tuple[float, float],
    weights: Floats | None,
    clusters: NDArray[np.uint32] | None,
    residuals: Floats | None = None,
) -> _core.Ranking:
    """`arm_weights`, of the control and the treated arm, apply where there are no `weights`."""
    return _core.Ranking(
        scores=read_scores(experiment, score, arm_code),
        lowest_first=experiment.sign < 0,
        arms=experiment.arm_codes,
        arm=arm_code,
        outcomes=experiment.outcomes if residuals is None else residuals,
        is_binary=residuals is None and experiment.is_binary,
        arm_weights=arm_weights,
        weights=weights,
        clusters=clusters,
        threads=thread_count(),
    )
