"""Curves with bands, and effects by decile, in a size that does not grow with the rows."""

from dataclasses import asdict, dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from liftwood.experiment import Experiment
from liftwood.experiment.columns import Floats, Mask
from liftwood.metrics.estimate import Estimate
from liftwood.metrics.intervals import Intervals
from liftwood.metrics.order import Order
from liftwood.metrics.policy import best_arms
from liftwood.metrics.robust import RobustScores
from liftwood.metrics.slices import CUTS, SHARES, Slices
from liftwood.metrics.weights import inverse_propensity_weights

_EVERY_CUT = np.arange(CUTS + 1)
# The channels of a profile, after the weight of both arms.
_TREATED, _TREATED_OUTCOME, _CONTROL_OUTCOME = 1, 2, 3
_ROUNDING = 1e-12


@dataclass(frozen=True, repr=False)
class Curve:
    """Up to 101 points. `low` and `high` hold for each point alone, not for all at once."""

    share: list[float]
    value: list[float]
    low: list[float]
    high: list[float]

    @classmethod
    def of(cls, shares: Floats, values: Floats, margins: Floats) -> "Curve":
        columns = (shares, values + 0.0, values - margins + 0.0, values + margins)
        return cls(*(column.tolist() for column in columns))

    def to_frame(self) -> pl.DataFrame:
        return pl.DataFrame(asdict(self))

    def __repr__(self) -> str:
        return f"<Curve of {len(self.share)} points>"


@dataclass(frozen=True)
class Decile:
    """The effect in a tenth of the rows, in the outcome's own sign."""

    predicted: float
    #: None if the tenth lacks the arm or the control.
    observed: Estimate | None


class Profile:
    """The rows of one treated arm and the control, by their predicted effects."""

    def __init__(
        self, experiment: Experiment, scores: RobustScores, effects: Floats, arm: int
    ) -> None:
        codes, residuals = experiment.arm_codes, scores.residuals(arm)
        treated, weights = codes == arm, inverse_propensity_weights(experiment)
        order = Order(effects, experiment.sign, weights * (treated | (codes == 0)))
        of_treated = treated * residuals
        channels = [treated.astype(np.float64), of_treated, residuals - of_treated]
        self._slices = Slices(order, channels, experiment.group_codes)
        self._order, self._effects, self._sign = order, effects, experiment.sign
        self._treated = treated
        self._clusters = None if experiment.cluster is None else experiment.group_codes

    def curve(self, intervals: Intervals, *, qini: bool) -> Curve:
        sums = self._slices.sums
        lifts, slopes, known = _lifts(sums)
        reach = sums[:, _TREATED] / sums[-1, _TREATED] if qini else SHARES
        slopes, of_all = slopes * reach[:, None], np.zeros_like(slopes)
        if qini:
            slopes[:, _TREATED] += lifts / sums[-1, _TREATED]
            of_all[:, _TREATED] = -lifts * reach / sums[-1, _TREATED]
        variances = self._slices.variances((_EVERY_CUT, slopes), (np.full(CUTS + 1, CUTS), of_all))
        known[0] = True
        heights = self._sign * reach * lifts
        return Curve.of(SHARES[known], heights[known], intervals.margins(variances[known]))

    def deciles(self, intervals: Intervals) -> list[Decile]:
        """Best first."""
        cuts, order = _EVERY_CUT[:: CUTS // 10], self._order
        lifts, slopes, known = _lifts(np.diff(self._slices.sums[cuts], axis=0))
        variances = self._slices.variances((cuts[1:], slopes), (cuts[:-1], -slopes))
        by_block = self._effects[order.rows[order.edges[:-1]]] * np.diff(order.reached)
        ends = SHARES[cuts] * order.reached[-1]
        totals = np.interp(ends, order.reached, np.append(0, by_block.cumsum()))
        predicted = (np.diff(totals) / np.diff(ends)).tolist()
        parts = [self._between(start, end, intervals) for start, end in pairwise(ends)]
        return [
            Decile(mean, part.from_variance(lift, variance) if is_known else None)
            for mean, lift, variance, is_known, part in zip(
                predicted, lifts, variances, known, parts, strict=True
            )
        ]

    def _between(self, start: float, end: float, intervals: Intervals) -> Intervals:
        """A slice of the weight may hold few clusters, however many there are in all."""
        if self._clusters is None:
            return intervals
        order = self._order
        first = np.searchsorted(order.reached, start, side="right") - 1
        rows = order.rows[order.edges[first] : order.edges[np.searchsorted(order.reached, end)]]
        clusters, treated = self._clusters[rows], self._treated[rows]
        return intervals.of_part(min(len(np.unique(clusters[arm])) for arm in (treated, ~treated)))


def _lifts(sums: Floats) -> tuple[Floats, Floats, Mask]:
    """The difference of the arms' means, its slope in each sum, and whether both arms are there."""
    treated, control = sums[:, _TREATED], sums[:, 0] - sums[:, _TREATED]
    known = np.minimum(treated, control) > _ROUNDING * sums[:, 0]
    per_treated, per_control = (known / np.where(known, mass, 1) for mass in (treated, control))
    high, low = sums[:, _TREATED_OUTCOME] * per_treated, sums[:, _CONTROL_OUTCOME] * per_control
    of_weight = low * per_control
    slopes = [of_weight, -high * per_treated - of_weight, per_treated, -per_control]
    return high - low, np.column_stack(slopes), known


def modified_uplift_curve(
    experiment: Experiment, scores: RobustScores, effects: Floats, intervals: Intervals
) -> Curve:
    """The mean outcome if the share of rows that gains most gets its best arm, and the rest none.

    `effects` has a column for each treated arm, in the experiment's order.
    """
    sign, untreated = experiment.sign, scores.under(0)
    order = Order((sign * effects).max(axis=1).clip(0), 1, scores.weights)
    start = scores.mean(untreated).value
    changes = scores.under(best_arms(effects, sign)) - untreated
    slices = Slices(order, [changes, untreated - start], experiment.group_codes)
    total = slices.sums[-1, 0]
    gains = slices.sums[:, 1] / total
    of_top = np.tile([0, 1 / total, 0], (CUTS + 1, 1))
    of_all = np.column_stack([-gains, np.zeros(CUTS + 1), np.ones(CUTS + 1)]) / total
    variances = slices.variances((_EVERY_CUT, of_top), (np.full(CUTS + 1, CUTS), of_all))
    return Curve.of(SHARES, start + gains, intervals.margins(variances))
