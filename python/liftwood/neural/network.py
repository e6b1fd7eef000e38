"""Fitted networks as a source of scores. This needs only NumPy."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from operator import index

import numpy as np

from liftwood.engine.design import Design
from liftwood.engine.formula import Computed
from liftwood.errors import LiftwoodError
from liftwood.experiment.columns import Floats
from liftwood.neural.architecture import Architecture
from liftwood.neural.layers import Array, Namespace, Weights, unpacked
from liftwood.neural.sample import Singles, padded
from liftwood.tables import Column

#: Gives arms x rows.
Forward = Callable[[Namespace, Weights, Array], Array]

# Every product of matrices has this many rows, so that a row's bits do not depend on its batch.
# It is also too small for BLAS to start threads of its own.
_BLOCK = 32
#: So that activations stay in the cache.
ROWS_IN_PASS = 512
_ROWS_IN_TASK = 16 * ROWS_IN_PASS


@dataclass(frozen=True, eq=False)
class Networks(Computed):
    """Its outputs are the arms' outcomes as the networks learnt them, averaged over networks."""

    design: Design
    architecture: Architecture
    #: A row for each network.
    vectors: Singles
    #: The head of each of the experiment's arms.
    places: Sequence[int]

    def __post_init__(self) -> None:
        """The parts may come from a file."""
        is_whole = (
            self.architecture.inputs == padded(self.design.width)
            and self.design.flagged_gaps is not None
            and len(self.places) == self.width
            and sorted(map(index, self.places)) == list(range(self.width))
            and len(self.vectors) > 0
            and np.isfinite(self.vectors).all()
        )
        if not is_whole:
            raise LiftwoodError("the networks do not match the features and the arms")

    @property
    def width(self) -> int:
        return self.architecture.arms

    def outputs(self, columns: Sequence[Column], threads: int) -> Floats:
        return self.of_columns(self.architecture.outcomes, columns, threads)

    def of_columns(self, forward: Forward, columns: Sequence[Column], threads: int) -> Floats:
        def task(start: int) -> Floats:
            rows = slice(start, start + _ROWS_IN_TASK)
            part = [(each[rows], gaps if gaps is None else gaps[rows]) for each, gaps in columns]
            return self.of_matrix(forward, self.design.matrix(part))

        starts = range(0, len(columns[0][0]), _ROWS_IN_TASK)
        if threads == 1 or len(starts) <= 1:
            parts = list(map(task, starts))
        else:
            with ThreadPoolExecutor(threads) as pool:
                parts = list(pool.map(task, starts))
        return np.hstack([np.empty((self.width, 0)), *parts])[list(self.places)]

    def of_matrix(self, forward: Forward, matrix: Array) -> Floats:
        """In the order of the heads."""
        out = np.empty((self.width, len(matrix)))
        for start in range(0, len(matrix), ROWS_IN_PASS):
            part = matrix[start : start + ROWS_IN_PASS]
            x = in_blocks(part, self.architecture.inputs, np.float64)
            mean = np.mean([forward(np, weights, x) for weights in self._weights], axis=0)
            out[:, start : start + len(part)] = np.hstack(list(mean))[:, : len(part)]
        return out

    @cached_property
    def _weights(self) -> list[Weights]:
        layout = self.architecture.layout()
        return [unpacked(layout, vector) for vector in self.vectors.astype(np.float64)]


def in_blocks(matrix: Array, width: int, dtype: type[np.floating]) -> Array:
    """Blocks x rows x columns, padded with zeros."""
    blocks = np.zeros((-(-len(matrix) // _BLOCK), _BLOCK, width), dtype=dtype)
    blocks.reshape(-1, width)[: len(matrix), : matrix.shape[1]] = matrix
    return blocks
