"""Arithmetic that holds at any scale."""

import numpy as np
from numpy.typing import NDArray


def reach_of(values: NDArray[np.float64]) -> float:
    """What to divide by, so that sums and squares neither overflow nor vanish."""
    return float(np.abs(values).max()) or 1.0


def standard_error(
    values: NDArray[np.float64],
    weights: NDArray[np.float64] | None,
    groups: NDArray[np.uint32] | None = None,
) -> float:
    """Of the weighted mean, where each group, or else each row, is one independent draw."""
    reach = reach_of(values)
    scaled, shares = values / reach, None if weights is None else weights / reach_of(weights)
    pulls = scaled - np.average(scaled, weights=shares)
    pulls = pulls / len(pulls) if shares is None else pulls * shares / shares.sum()
    by_draw = pulls if groups is None else np.bincount(groups, pulls)
    return reach * float(np.sqrt(np.square(by_draw).sum()))
