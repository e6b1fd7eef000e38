from typing import TypeAlias, final

import numpy as np
from numpy.typing import NDArray

#: A value, the sum of its squared influences, and the influence of each cluster if there are any.
_Measured: TypeAlias = tuple[float, float, NDArray[np.float64]]

@final
class Ranking:
    """The rows of `arm` and of arm 0, sorted once into blocks of tied scores."""

    def __new__(
        cls,
        scores: NDArray[np.float64] | NDArray[np.int64],
        lowest_first: bool,
        arms: NDArray[np.uint8],
        arm: int,
        outcomes: NDArray[np.float64],
        is_binary: bool,
        arm_weights: tuple[float, float],
        weights: NDArray[np.float64] | None,
        clusters: NDArray[np.uint32] | None,
        threads: int,
    ) -> Ranking: ...
    def area(self, qini: bool) -> _Measured: ...
    def top_lift(self, share: float) -> _Measured | None: ...
    def curve(self, qini: bool) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
    def cumulative(self) -> NDArray[np.float64]:
        """Four sums after each block: control and treated weight, control and treated outcome."""
