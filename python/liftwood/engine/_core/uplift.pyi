from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from liftwood.engine import ForestSettings, Trial
from liftwood.engine._core.bins import Bins
from liftwood.engine._core.trees import Ensemble

def fit_uplift_forest(
    bins: Bins,
    matrix: NDArray[np.uint8],
    trial: Trial,
    settings: ForestSettings,
    threads: int,
    progress: Callable[[int], None] | None,
) -> Ensemble: ...
def validate_tree(
    ensemble: Ensemble, bins: Bins, matrix: NDArray[np.uint8], trial: Trial
) -> list[list[tuple[float, float]]]:
    """The weight and the weighted sum of outcomes, by node of the first tree and by arm."""
