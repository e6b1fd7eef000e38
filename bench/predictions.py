"""What each method predicts for a task's test rows."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from econml.dml import CausalForestDML

import liftwood as lw
from bench import peers
from bench.kept import kept
from bench.tasks import Task

_PEER_PACKAGES = ("econml", "lightgbm", "numpy", "scikit-learn")


@dataclass(frozen=True)
class Prediction:
    """Each array is rows x treated arms. `low` and `high` bound a 95% interval."""

    truth: np.ndarray
    effects: np.ndarray
    low: np.ndarray | None = None
    high: np.ndarray | None = None

    def error(self) -> float:
        return float(np.sqrt(np.mean((self.effects - self.truth) ** 2)))

    def coverage(self) -> float:
        return float(np.mean((self.low <= self.truth) & (self.truth <= self.high)))

    def width(self) -> float:
        return float(np.mean(self.high - self.low))

    def share_of_oracle(self) -> float:
        """What the predicted best arms gain over the best fixed arm, over what the true ones do."""
        truth, effects = (np.insert(array, 0, 0, axis=1) for array in (self.truth, self.effects))
        chosen = truth[np.arange(len(truth)), effects.argmax(axis=1)]
        fixed = truth.mean(axis=0).max()
        return float((chosen.mean() - fixed) / (truth.max(axis=1).mean() - fixed))


@dataclass(frozen=True)
class Ours:
    name: str
    #: A name in `liftwood`, and its keyword arguments as pairs.
    model: str
    settings: tuple[tuple[str, object], ...] = ()
    has_intervals: bool = False

    def predict(self, task: Task, seed: int) -> Prediction:
        sample = task.sample(seed)
        model = getattr(lw, self.model)(**dict(self.settings)).fit(sample.experiment())
        rows = sample.test_features()
        frame = model.predict_interval(rows) if self.has_intervals else model.predict(rows)
        ends = ("", "_low", "_high") if self.has_intervals else ("",)
        return Prediction(sample.effects(), *(sample.by_arm(frame, "uplift_{}" + e) for e in ends))


@dataclass(frozen=True)
class Peer:
    name: str
    #: Given whether the task is confounded and its number of rows.
    build: Callable[[bool, int], object]

    def predict(self, task: Task, seed: int) -> Prediction:
        sample = task.sample(seed)
        source = sample.source
        x, test_x = peers.matrices(source.frame.select(source.features), sample.test_features())
        inputs = (
            self.build(sample.confounded, len(x)),
            x,
            source.arm_codes,
            source.outcomes,
            test_x,
        )
        name = f"{task.name}-{seed}-{self.build.__name__}"
        arrays = kept(name, inputs, _PEER_PACKAGES, lambda: _fit_and_predict(*inputs))
        return Prediction(sample.effects(), *arrays)


Method = Ours | Peer


@cache
def predictions(method: Method, task: Task) -> list[Prediction]:
    """One for each seed. Jobs of the same run share them."""
    with warnings.catch_warnings(action="ignore"):
        return [method.predict(task, seed) for seed in task.seeds]


def _fit_and_predict(model, x, arms, outcomes, test_x) -> np.ndarray:
    model.fit(outcomes, arms, X=x)
    arrays = [model.const_marginal_effect(test_x)]
    if isinstance(model, CausalForestDML):
        arrays += model.const_marginal_effect_interval(test_x, alpha=0.05)
    return np.reshape(arrays, (len(arrays), len(test_x), -1))
