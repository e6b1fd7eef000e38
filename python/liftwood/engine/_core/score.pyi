from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from liftwood.engine._core.bins import Bins
from liftwood.engine._core.trees import Ensemble
from liftwood.tables import Column
from liftwood.tables.values import ValueReader

_Floats: TypeAlias = NDArray[np.float64]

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

@final
class RowScorer:
    """Scores one mapping into a dict of `names`. `as_dict` completes or refuses an odd row."""

    def __new__(
        cls,
        scorer: Scorer,
        readers: Sequence[ValueReader],
        first_output: int,
        names: Sequence[str],
        as_dict: Callable[[Any], dict[str, Any]],
    ) -> RowScorer: ...
    def score(self, row: Mapping[str, Any]) -> dict[str, float]: ...
