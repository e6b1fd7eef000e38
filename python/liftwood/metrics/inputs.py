"""Scores and policies, in whatever form they are given, as one value for each row."""

from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from liftwood.errors import LiftwoodError, quoted
from liftwood.experiment import Experiment
from liftwood.experiment.columns import Floats, as_series, require_complete
from liftwood.experiment.sources import column_names, read_columns
from liftwood.tables import Frame, require_columns, scan

#: An array, a Series, the name of a column of the experiment, or a frame that a model returned.
PerRow: TypeAlias = ArrayLike | pl.Series | Frame
Scores: TypeAlias = Floats | NDArray[np.int64]


def require_experiment(experiment: object) -> None:
    if not isinstance(experiment, Experiment):
        raise LiftwoodError(
            f"The rows to judge on must be an Experiment, not {type(experiment).__name__}. "
            "Build one with Experiment(data, treatment=..., outcome=...)."
        )


def treated_code(experiment: Experiment, arm: object) -> int:
    """The place in `experiment.arms` of the arm that is compared with the control."""
    require_experiment(experiment)
    treated = experiment.arms[1:]
    if arm is None and len(treated) == 1:
        return 1
    if arm is not None and (code := experiment.arm_index(arm)):
        return code
    raise LiftwoodError(
        f"A ranking compares one treated arm with the control, {experiment.control!r}. "
        f"Choose it with arm=, from {quoted(treated)}."
    )


def read_scores(experiment: Experiment, score: PerRow, arm_code: int) -> Scores:
    """Numbers that are ordered and tied exactly as the scores are."""
    column = _column(experiment, score, "score", f"uplift_{experiment.arms[arm_code]}")
    if not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
        raise LiftwoodError(
            f"The score {column.name!r} must hold numbers, but has type {column.dtype}. "
            "Give each row's predicted effect."
        )
    if column.dtype.is_float():
        return np.ascontiguousarray(column.to_numpy(), dtype=np.float64)
    if column.dtype in (pl.UInt64, pl.Int128, pl.UInt128, pl.Decimal):
        column = column.rank("dense")
    return np.ascontiguousarray(column.to_numpy(), dtype=np.int64)


def read_policy(experiment: Experiment, arms: PerRow) -> NDArray[np.uint8] | int:
    """The code of each row's arm, or one code for all of them."""
    if _is_one_arm(experiment, arms):
        return experiment.arm_index(arms)
    column = _column(experiment, arms, "arms", "arm")
    levels = column.unique(maintain_order=True)
    codes = np.zeros(len(column), dtype=np.uint8)
    for place, code in enumerate([experiment.arm_index(level) for level in levels]):
        codes += (column == levels.slice(place, 1)).to_numpy() * np.uint8(code)
    return codes


def _is_one_arm(experiment: Experiment, arms: object) -> bool:
    if not isinstance(arms, str):
        return isinstance(arms, Real | np.generic)
    is_column = arms in column_names(experiment.source)
    if is_column and arms in experiment.arms:
        raise LiftwoodError(
            f"{arms!r} is both an arm and a column. Give experiment.frame[{arms!r}] for the "
            f"column, or [{arms!r}] * len(experiment) for the arm."
        )
    return not is_column


def _column(experiment: Experiment, given: Any, argument: str, in_frames: str) -> pl.Series:
    if isinstance(given, str):
        given = _read(experiment.source, given, argument)
    elif isinstance(given, pl.LazyFrame) or hasattr(given, "columns"):
        given = _read(scan(given), in_frames, argument)
    column = as_series(given, argument, len(experiment))
    if isinstance(given, pl.Series) and given.name:
        column = given
    require_complete(column, argument)
    return column


def _read(frame: Frame, name: str, role: str) -> pl.Series:
    require_columns(frame, [name], role)
    return read_columns(frame, [name]).to_series()
