"""The Rust engine."""

from collections.abc import Callable, Sequence
from typing import TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from liftwood.engine import ForestSettings, Trial
from liftwood.engine.learning import Job
from liftwood.tables import Column

__version__: str

_Floats: TypeAlias = NDArray[np.float64]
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

    def write_rows(
        self, columns: Sequence[Column], out: NDArray[np.uint8], threads: int
    ) -> None: ...
    def count(
        self, matrix: NDArray[np.uint8], groups: NDArray[np.uint8], group_count: int, threads: int
    ) -> NDArray[np.uint32]:
        """Rows by group, feature and bin, flattened."""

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
    def given(self, feature: int, bin: int) -> Ensemble: ...
    def pruned(self, tree: int, worth_as_leaf: NDArray[np.float64]) -> Ensemble: ...

@final
class Head:
    """The arithmetic from every output of every ensemble to a model's outputs."""

    def __new__(cls, bytes: bytes) -> Head: ...
    def to_bytes(self) -> bytes: ...
    @staticmethod
    def of(
        inputs: int,
        steps: Sequence[tuple[str, Sequence[int], Sequence[float], float]],
        outputs: Sequence[int],
    ) -> Head: ...
    @property
    def width(self) -> int: ...
    def needs(self, first_output: int, end: int) -> list[bool]:
        """For each input and then each step, whether those outputs depend on it."""

    def apply(self, inputs: _Floats, first_output: int, out: _Floats) -> None: ...

@final
class Scorer:
    """Each method fills `out`, which is outputs x rows."""

    def __new__(cls, bins: Bins, ensembles: Sequence[Ensemble], head: Head) -> Scorer: ...
    def score(
        self, columns: Sequence[Column], first_output: int, out: _Floats, threads: int
    ) -> None: ...
    def score_binned(
        self, matrix: NDArray[np.uint8], rows: NDArray[np.uint32], out: _Floats, threads: int
    ) -> None: ...
    def variances(
        self, columns: Sequence[Column], ensemble: int, out: _Floats, threads: int
    ) -> None: ...

def learn(
    bins: Bins,
    matrix: NDArray[np.uint8],
    bin_counts: NDArray[np.uint32],
    jobs: Sequence[Job],
    threads: int,
    progress: Callable[[int], None] | None,
) -> list[list[Ensemble]]: ...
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
