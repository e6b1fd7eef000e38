"""One model on one experiment, and the comparisons that properties make."""

import copy
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood.errors import LiftwoodError
from liftwood.experiment import Experiment

Floats = NDArray[np.float64]
_Result = TypeVar("_Result")

_PROBE_ROWS = 300
# As a share of the largest outcome: room for sums taken in another order, and no more.
_ROUNDING = 1e-9


class Case:
    """Fits a copy of `model`, which itself stays as it is."""

    def __init__(self, model: Any, experiment: Experiment) -> None:
        self.model, self.experiment = model, experiment
        self.treated = experiment.arms[1:]
        #: The rows to score.
        self.rows = pl.DataFrame(map(experiment.frame.get_column, experiment.features))
        self.rows = self.rows.gather_every(-(-len(experiment) // _PROBE_ROWS))
        self.tolerance = _ROUNDING * float(np.abs(experiment.outcomes).max())
        self.fitted = self.fit(experiment)

    def unfitted(self, **changes: Any) -> Any:
        return type(self.model)(**copy.deepcopy(self.model.get_params(deep=False)) | changes)

    def fit(self, experiment: Experiment, **changes: Any) -> Any:
        model = self.unfitted(**changes)
        model.fit(copy.copy(experiment))  # A copy shares no earlier fits.
        return model

    def effects(
        self, model: Any = None, rows: pl.DataFrame | None = None, arms: Iterable[str] = ()
    ) -> Floats:
        """Rows x treated arms. Whatever is left out is the case's own."""
        model = self.fitted if model is None else model
        scores = model.predict(self.rows if rows is None else rows)
        return numbers(scores, "uplift", arms or self.treated)

    @cached_property
    def expected(self) -> Floats:
        return self.effects()

    def require_close(self, found: Floats, expected: Floats, what: str) -> None:
        _require_within(found, expected, self.tolerance, what)

    def require_same_bits(self, model: Any, what: str) -> None:
        _require_within(self.effects(model), self.expected, 0.0, what)


def numbers(scores: pl.DataFrame, prefix: str, arms: Iterable[str]) -> Floats:
    columns = [scores.get_column(f"{prefix}_{arm}").to_numpy() for arm in arms]
    return np.column_stack(columns).astype(np.float64)


def require(holds: object, otherwise: str) -> None:
    """Unlike `assert`, this also runs under `python -O`."""
    if not holds:
        raise AssertionError(otherwise)


def require_refusal(call: Callable[[], object], what: str, naming: str = "") -> None:
    try:
        call()
    except LiftwoodError as error:
        require(naming in str(error), f"the refusal of {what} does not name {naming!r}: {error}")
    else:
        raise AssertionError(f"{what} was not refused with a LiftwoodError")


def unless_refused(call: Callable[[], _Result]) -> _Result | None:
    """A model may refuse what it does not support."""
    try:
        return call()
    except LiftwoodError:
        return None


def _require_within(found: Floats, expected: Floats, tolerance: float, what: str) -> None:
    require(found.shape == expected.shape, f"{what}: shape {found.shape}, not {expected.shape}")
    errors = np.abs(found - expected)
    if wrong := np.count_nonzero(~(errors <= tolerance)):
        raise AssertionError(
            f"{what}: {wrong:,} of {found.size:,} values differ, by up to {errors.max():.3g}"
        )
