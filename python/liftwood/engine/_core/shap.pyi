from collections.abc import Sequence
from typing import final

import numpy as np
from numpy.typing import NDArray

from liftwood.engine._core.bins import Bins
from liftwood.engine._core.score import Head
from liftwood.engine._core.trees import Ensemble
from liftwood.tables import Column

@final
class Explainer:
    def __new__(cls, bins: Bins, ensembles: Sequence[Ensemble], head: Head) -> Explainer: ...
    @property
    def are_exact(self) -> list[bool]:
        """For each of the head's outputs, whether it is linear in the trees."""

    def explain(
        self,
        columns: Sequence[Column],
        question: tuple[NDArray[np.float64], Sequence[int], bool],
        out: NDArray[np.float64],
        threads: int,
    ) -> None:
        """Fills `out` with the base, each player and any pairs of players, by row.

        The question is the outputs' weights (outputs x 1, or x rows), each feature's player, and
        whether to set pairs apart.
        """

def recounted(
    ensemble: Ensemble,
    bins: Bins,
    matrix: NDArray[np.uint8],
    rows: NDArray[np.uint32],
    threads: int,
) -> Ensemble:
    """The same trees, with each node's rows counted among these."""
