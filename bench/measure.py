"""One measurement, made in a process of its own so that memory and caches start clean."""

import ctypes
import gc
import re
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from bench import learners
from bench.data import Data, scored_rows, simulate
from bench.forests import FORESTS, OF_THE_OUTCOME

TREES = 100
_TEST_ROWS = 100_000
_TEST_SEED = 1_000
_WARM_UP_ROWS = 2_000
_MOST_RUNS = 5


@dataclass(frozen=True)
class Measured:
    seconds: float
    #: The peak of resident memory, less what the process held before.
    extra_mb: float
    leaves: float | None = None
    #: The root mean squared error of the effects on fresh rows, or boosting's loss on them.
    error: float | None = None


def fit(library: str, criterion: str, rows: int, arms: int, seed: int, trees: int) -> Measured:
    forest = FORESTS[library]
    with warnings.catch_warnings(action="ignore"):
        forest(simulate(_WARM_UP_ROWS, arms, seed), criterion).fit(2)
    model = forest(simulate(rows, arms, seed), criterion)
    measured = replace(timed(lambda: model.fit(trees)), leaves=model.leaves())
    if library in OF_THE_OUTCOME:
        return measured
    test = simulate(_TEST_ROWS, arms, _TEST_SEED)
    return replace(measured, error=effect_error(model.predict(model.rows_of(test)), test.effects))


def predict(library: str, criterion: str, rows: int, fitted_rows: int) -> Measured:
    model = FORESTS[library](simulate(fitted_rows, 2, 0), criterion)
    model.fit(TREES)
    test = simulate(rows, 2, _TEST_SEED)
    prepared = model.rows_of(test)
    model.predict(model.rows_of(simulate(_WARM_UP_ROWS, 2, 0)))
    measured = replace(timed(lambda: model.predict(prepared)), leaves=model.leaves())
    if library in OF_THE_OUTCOME:
        return measured
    return replace(measured, error=effect_error(model.predict(prepared), test.effects))


def qini(library: str, rows: int) -> Measured:
    def job(frame) -> Callable[[], object]:
        if library == "liftwood":
            import liftwood as lw

            return lambda: lw.metrics.qini(
                lw.Experiment(frame, treatment="arm", outcome="y"), "score"
            )
        import pandas as pd
        from causalml.metrics import qini_score

        table = pd.DataFrame({column.name: column.to_numpy() for column in frame})
        return lambda: qini_score(table, outcome_col="y", treatment_col="arm")

    job(scored_rows(_WARM_UP_ROWS, 0))()
    return timed(job(scored_rows(rows, 0)))


def boosting(library: str, kind: str, rows: int) -> Measured:
    arms = 2 if kind == "Classifier" else 3  # For a binary or a continuous outcome.
    measured, predicted, test = _fitted(partial(learners.boosting, library, kind), rows, arms)
    y = test.column("y")
    if kind == "Classifier":
        return replace(measured, error=-float(np.log(np.where(y, predicted, 1 - predicted)).mean()))
    return replace(measured, error=float(np.mean((predicted - y) ** 2)))


def effect_learner(library: str, name: str, rows: int) -> Measured:
    measured, predicted, test = _fitted(partial(learners.EFFECT_LEARNERS[library], name), rows, 2)
    return replace(measured, error=effect_error(predicted, test.effects))


def _fitted(
    prepare: Callable[[Data], learners.Fit], rows: int, arms: int
) -> tuple[Measured, np.ndarray, Data]:
    """The cost of fitting, the predictions for fresh rows, and those rows."""
    with warnings.catch_warnings(action="ignore"):
        prepare(simulate(_WARM_UP_ROWS, arms, 0))()
        job, predictors = prepare(simulate(rows, arms, 0)), []
        measured = timed(lambda: predictors.append(job()))
        test = simulate(_TEST_ROWS, arms, _TEST_SEED)
        return measured, np.asarray(predictors[0](test)), test


def effect_error(predicted: object, effects: np.ndarray) -> float:
    return float(np.sqrt(np.mean((np.asarray(predicted).reshape(effects.shape) - effects) ** 2)))


def timed(job: Callable[[], object], seconds_for_repeats: float = 12) -> Measured:
    """The best time of up to five runs, and the memory of the first."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # Or the job could reuse freed memory unseen.
    Path("/proc/self/clear_refs").write_text("5")  # Resets Linux's record of the peak.
    before, times, extra = megabytes("VmRSS"), [], 0.0
    while len(times) < _MOST_RUNS and sum(times) < seconds_for_repeats:
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
        if len(times) == 1:
            extra = megabytes("VmHWM") - before
    return Measured(min(times), extra)


def megabytes(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+) kB", status)[0]) * 1024 / 1e6
