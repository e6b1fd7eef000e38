"""What the longer steps on many rows save AutoUplift, and what they cost it."""

import time
import warnings
from dataclasses import replace
from unittest.mock import patch

import liftwood as lw
from bench.measure import effect_error
from bench.tasks import NIE_WAGER, RARE_CAMPAIGN, Sample
from liftwood.engine import Recipe

_ROWS = 1_000_000


def _fitted(sample: Sample) -> tuple[float, float]:
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        model = lw.AutoUplift().fit(sample.experiment())
    seconds = time.perf_counter() - start
    return seconds, effect_error(model.predict_array(sample.test), sample.effects())


def pace():
    yield ["Task", "Time", "With short steps", "Error", "With short steps"]
    for task in (*NIE_WAGER.values(), RARE_CAMPAIGN):
        sample = replace(task, size=_ROWS).sample(0)
        seconds, error = _fitted(sample)
        with patch.object(Recipe, "for_rows", lambda recipe, _: recipe):
            slow, least = _fitted(sample)
        yield [task.name, f"{seconds:.1f} s", f"{slow:.1f} s", f"{error:.3g}", f"{least:.3g}"]


JOBS = {"pace": pace}
