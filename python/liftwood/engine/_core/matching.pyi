import numpy as np
from numpy.typing import NDArray

def match_once(
    pool: NDArray[np.float64], targets: NDArray[np.float64], caliper: float
) -> NDArray[np.uint32]:
    """Each target's place in the sorted `pool`, or a number past its end."""
