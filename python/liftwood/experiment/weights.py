"""Row weights: the user's own, and those that undo unequal chances of treatment."""

import numpy as np
import polars as pl

from liftwood.errors import LiftwoodError, quoted
from liftwood.experiment.arms import Arms
from liftwood.experiment.columns import Floats, finite_numbers, read_only

# Weights that differ by rounding alone should not send a fit down the slower, weighted path.
_ROUNDING = 1e-8


def read_weights(column: pl.Series, arms: Arms) -> Floats | None:
    weights = finite_numbers(column, "weight")
    if negative := np.count_nonzero(weights < 0):
        raise LiftwoodError(
            f"The weight column {column.name!r} is negative in {negative:,} of {len(column):,} "
            f"rows, down to {weights.min():g}. Weights must be 0 or more."
        )
    return scaled_weights(weights, arms, f"The weight column {column.name!r}")


def scaled_weights(weights: Floats, arms: Arms, subject: str) -> Floats | None:
    """Scaled to mean 1, or None if they are all equal."""
    least, most = weights.min(), weights.max()
    if least == 0:
        totals = arms.totals(weights)
        if empty := [name for name, total in zip(arms.names, totals, strict=True) if total == 0]:
            raise LiftwoodError(
                f"{subject} is 0 in every row of {quoted(empty)}, so no effect can be "
                "estimated. Every arm needs rows with a weight above 0."
            )
    if least == most:
        return None
    scaled: Floats = weights / most  # First, so that the sum cannot overflow.
    scaled /= scaled.mean()
    return read_only(scaled)


def balancing_weights(
    arms: Arms, weights: Floats | None, propensities: Floats | None
) -> Floats | None:
    """Weight over propensity, with mean 1 in each arm; None if that is 1 everywhere."""
    if propensities is not None:
        weights = (1.0 if weights is None else weights) / propensities
    if weights is None:
        return None
    balanced = weights * (arms.counts / arms.totals(weights))[arms.codes]
    return read_only(balanced) if np.ptp(balanced) > _ROUNDING else None
