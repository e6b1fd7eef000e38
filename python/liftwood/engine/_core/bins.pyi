from collections.abc import Sequence
from typing import final

import numpy as np
from numpy.typing import NDArray

from liftwood.tables import Column

@final
class Bins:
    """Every feature's edges."""

    def __new__(cls, bytes: bytes) -> Bins: ...
    def to_bytes(self) -> bytes: ...
    @staticmethod
    def fit(
        columns: Sequence[Column], category_bins: Sequence[int | None], most_bins: int, threads: int
    ) -> Bins: ...
    @property
    def row_stride(self) -> int: ...
    @property
    def category_bins(self) -> list[int | None]: ...
    def edges(self) -> list[list[float] | list[int]]:
        """For each feature, the largest value of bins 1, 2, ... but the last."""

    def select(self, features: Sequence[int]) -> Bins: ...
    def write_rows(
        self, columns: Sequence[Column], out: NDArray[np.uint8], threads: int
    ) -> None: ...
    def count(
        self, matrix: NDArray[np.uint8], groups: NDArray[np.uint8], group_count: int, threads: int
    ) -> NDArray[np.uint32]:
        """Rows by group, feature and bin, flattened."""
