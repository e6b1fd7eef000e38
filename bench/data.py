"""Simulated experiments with 30 features and known effects."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

FEATURES = [f"x{number}" for number in range(30)]
NO_DATA = ["LIFTWOOD_DATA does not name a folder with the public data sets"]


@dataclass(frozen=True)
class Data:
    #: The features, `arm` (0 is the control) and `y`.
    frame: pl.DataFrame
    #: The true effects: a column for each treated arm.
    effects: np.ndarray

    def matrix(self) -> np.ndarray:
        return self.frame.select(FEATURES).to_numpy(order="c")

    def column(self, name: str) -> np.ndarray:
        return self.frame[name].to_numpy()


def simulate(rows: int, arms: int, seed: int) -> Data:
    """Two arms have a binary outcome; more have a continuous one."""
    random = np.random.default_rng(seed)
    x = [random.standard_normal(rows, dtype=np.float32) for _ in FEATURES]
    arm = random.integers(arms, size=rows, dtype=np.int8)
    baseline = np.tanh(x[0]) + 0.5 * np.tanh(x[1] * x[2]) + 0.5 * (x[3] > 0.5)
    effects = np.column_stack(
        [
            0.2 + 0.6 * np.tanh(x[at]) + 0.5 * (x[at + 1] > 0) * np.tanh(x[at + 2])
            for at in range(3, 3 * arms, 3)
        ]
    )
    mean = baseline + np.column_stack([np.zeros(rows), effects])[np.arange(rows), arm]
    if arms == 2:
        y, effects = (random.random(rows) < 0.3 + 0.1 * mean).astype(np.int8), 0.1 * effects
    else:
        y = mean + random.standard_normal(rows)
    return Data(pl.DataFrame({**dict(zip(FEATURES, x, strict=True)), "arm": arm, "y": y}), effects)


def scored_rows(rows: int, seed: int) -> pl.DataFrame:
    """Two arms, a binary outcome, and a score that ranks the effects."""
    random = np.random.default_rng(seed)
    score, arm = random.random(rows), random.integers(2, size=rows, dtype=np.int8)
    y = (random.random(rows) < 0.2 + 0.1 * score * arm).astype(np.int8)
    return pl.DataFrame({"score": score, "arm": arm, "y": y})


def public_file(name: str) -> Path | None:
    """A public data set, if `LIFTWOOD_DATA` names a folder that holds it."""
    path = Path(os.environ.get("LIFTWOOD_DATA", ""), name)
    return path if "LIFTWOOD_DATA" in os.environ and path.exists() else None
