from collections.abc import Sequence
from typing import final

import numpy as np
from numpy.typing import NDArray

@final
class Ensemble:
    def __new__(cls, bytes: bytes) -> Ensemble: ...
    def to_bytes(self) -> bytes: ...
    @property
    def width(self) -> int: ...
    @property
    def leaf_counts(self) -> list[int]: ...
    def importances(self, features: int) -> list[float]: ...
    def nodes(
        self, tree: int
    ) -> list[tuple[int, list[float], tuple[int, int, float, bytes] | None]]:
        """Rows, values and any split: its feature, left child, gain and the bins that go right."""

    @staticmethod
    def weighted_sum(
        parts: Sequence[tuple[Ensemble, float]], bin_counts: NDArray[np.uint32]
    ) -> Ensemble: ...
    @staticmethod
    def merged(forests: Sequence[Ensemble]) -> Ensemble:
        """One forest of all these forests' trees, in order."""

    def given(self, feature: int, bin: int) -> Ensemble: ...
    def pruned(self, tree: int, worth_as_leaf: NDArray[np.float64]) -> Ensemble: ...
