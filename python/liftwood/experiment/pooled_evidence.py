"""Imbalance that no single feature proves, but that the features' own evidence adds up to."""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from liftwood.experiment.columns import Floats, Mask

# The sum is judged by a normal approximation, which tiny arms and rare values would break.
_LEAST_ARM_ROWS = 30
_MOST_SKEWNESS = 0.3
_CORRELATION_ROWS = 4096
_NAMED_ABOVE_Z = 2.5


def chi_square_z(statistic: Floats | float, freedom: Floats | float) -> Floats:
    """Wilson and Hilferty: the cube root of a chi-square is nearly normal."""
    spread = 2 / (9 * freedom)
    return np.asarray((np.cbrt(statistic / freedom) - 1 + spread) / np.sqrt(spread))


def imbalanced_together(
    tallies: Floats,
    totals: Floats,
    bins: NDArray[np.uint8],
    least_imbalance: float,
    false_alarms: float,
) -> list[int]:
    """The features most to blame, if the sum of squared rank-sum statistics is beyond chance.

    `tallies` is features x tested arms x bins, and `totals` features x bins.
    """
    rows = totals[0].sum()
    ranks = totals.cumsum(axis=1) - (totals + rows) / 2
    spreads = np.sqrt((totals * ranks * ranks).sum(axis=1) / rows)
    scores = ranks / np.where(spreads > 0, spreads, 1)[:, None]
    skewness = np.abs((totals * scores * scores * scores).sum(axis=1)) / rows
    bar = -NormalDist().inv_cdf(false_alarms / tallies.shape[1])
    for tally in tallies.transpose(1, 0, 2):
        share = tally[0].sum() / rows
        if min(share, 1 - share) * rows < _LEAST_ARM_ROWS:
            continue
        scale = np.sqrt(rows * share * (1 - share))
        usable = (spreads > 0) & (skewness * abs(1 - 2 * share) <= _MOST_SKEWNESS * scale)
        z = np.abs((tally * scores).sum(axis=1)) / scale * usable
        blamed = np.flatnonzero(z >= max(_NAMED_ABOVE_Z, least_imbalance * scale))
        # Correlation only fattens the tail, so the rows are read only if independent features
        # could not explain the sum.
        if (
            len(blamed)
            and chi_square_z(z @ z, float(usable.sum())) > bar
            and _z_given_correlation(z @ z, scores, usable, bins) > bar
        ):
            return sorted(blamed.tolist(), key=lambda feature: -z[feature])
    return []


def _z_given_correlation(
    statistic: float, scores: Floats, usable: Mask, bins: NDArray[np.uint8]
) -> float:
    """Pearson's approximation: a chi-square with the same three moments."""
    features = np.flatnonzero(usable)
    sample = scores[features, bins[:: len(bins) // _CORRELATION_ROWS + 1, features]]
    correlation = sample.T @ sample / len(sample)
    np.fill_diagonal(correlation, 1.0)
    second = np.square(correlation).sum()
    third = (correlation @ correlation * correlation).sum()
    freedom = second**3 / third**2
    return float(chi_square_z((statistic - len(features)) * second / third + freedom, freedom))
