from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from liftwood.engine._core.bins import Bins
from liftwood.engine._core.trees import Ensemble
from liftwood.engine.learning import Job

def learn(
    bins: Bins,
    matrix: NDArray[np.uint8],
    bin_counts: NDArray[np.uint32],
    jobs: Sequence[Job],
    threads: int,
    progress: Callable[[int], None] | None,
) -> list[list[Ensemble]]: ...
