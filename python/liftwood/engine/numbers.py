"""Arithmetic that holds at any scale."""

import numpy as np
from numpy.typing import NDArray


def reach_of(values: NDArray[np.float64]) -> float:
    """What to divide by, so that sums and squares neither overflow nor vanish."""
    return float(np.abs(values).max()) or 1.0
