from collections.abc import Sequence
from typing import TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from liftwood.engine._core.score import Head
from liftwood.engine._core.trees import Ensemble

_Amounts: TypeAlias = NDArray[np.float64]
_Numbers: TypeAlias = NDArray[np.uint32]

@final
class Sweeper:
    @staticmethod
    def of(
        ensembles: Sequence[Ensemble], features: int, head: Head, first_output: int, end: int
    ) -> Sweeper | None:
        """None if the trees are too large for it."""

    def score(
        self,
        matrix: NDArray[np.uint8],
        changes: Sequence[tuple[Sequence[int], NDArray[np.uint8]]],
        out: _Amounts,
    ) -> None:
        """Fills outputs x (1 + options) x rows. A change is some features, and their bins as
        options x (1 or rows) x features."""

def choose_changes(
    scores: _Amounts,
    menus: Sequence[tuple[Sequence[float], Sequence[float], _Amounts, NDArray[np.float32]]],
    caution: float,
    least_gain: float,
    of_chances: bool,
    top: int,
) -> tuple[_Numbers, _Numbers, _Numbers, _Amounts, _Amounts]:
    """Rows, ranks, options, gains and noises. A menu is costs, positions, origins and variances."""
