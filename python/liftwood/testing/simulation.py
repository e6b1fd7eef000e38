"""A small experiment with awkward columns, made from a seed and a shape."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood.experiment import Experiment

ARM_NAMES = ("No E-Mail", "10% off", "2", "10", "Zürich", "a,b", "^.*$", "control")
LEAST_ARM_ROWS = 10
_LEVELS = ("north", "None", "süd", "a b", "east", "x,y")
_GAP_SHARE = 0.08


def _floats(steps: pl.Series) -> pl.Series:
    special = {0: -np.inf, 50: np.nan, 99: np.inf}
    return steps.replace_strict(special, default=steps / 7 - 5, return_dtype=pl.Float64)


def _words(steps: pl.Series) -> pl.Series:
    return pl.Series(_LEVELS).gather(steps * len(_LEVELS) // 100)


#: Each kind of column, made from whole numbers of 0 to 99.
FEATURE_KINDS: dict[str, Callable[[pl.Series], pl.Series]] = {
    "float": _floats,
    "float32": lambda steps: (steps / 3).cast(pl.Float32),
    "integer": lambda steps: (steps // 10 - 3).cast(pl.Int16),
    "large_integer": lambda steps: steps + 2**60,
    "decimal": lambda steps: (steps / 4).cast(pl.Decimal(8, 2)),
    "boolean": lambda steps: steps >= 50,
    "date": lambda steps: (steps + 19_000).cast(pl.Date),
    "datetime": lambda steps: (steps + 1_700_000_000 * 10**6).cast(pl.Datetime("us")),
    "string": _words,
    "categorical": lambda steps: _words(steps).cast(pl.Categorical),
    "enum": lambda steps: _words(steps).cast(pl.Enum(_LEVELS)),
}


@dataclass(frozen=True, kw_only=True)
class Shape:
    rows: int
    #: Control first.
    arms: tuple[str, ...]
    binary: bool
    goal: str
    features: tuple[str, ...] = tuple(FEATURE_KINDS)
    gaps: bool = True
    weights: bool = False
    propensities: bool = False


def simulate(shape: Shape, seed: int) -> Experiment:
    """Each arm helps in the upper half of one feature and harms in the lower half."""
    rng, rows, arm_count = np.random.default_rng(seed), shape.rows, len(shape.arms)
    steps = rng.integers(0, 100, (len(shape.features), rows))
    columns = {
        kind: FEATURE_KINDS[kind](pl.Series(values))
        for kind, values in zip(shape.features, steps, strict=True)
    }
    if shape.gaps:
        for column in columns.values():
            column.scatter(np.flatnonzero(rng.random(rows) < _GAP_SHARE), None)

    halves = np.where(steps >= 50, 1.0, -1.0)
    odds = np.tile(rng.uniform(1, 2, arm_count), (rows, 1))
    if shape.propensities:
        odds[:, 0] *= np.exp(steps[0] / 100 - 0.5)
    chances = odds / odds.sum(axis=1, keepdims=True)
    arms = _assign(chances, rng)
    effects = 0.3 * halves[(arms - 1) % len(halves), np.arange(rows)] * (arms > 0)
    means = 0.45 + 0.1 * halves[-1] + effects
    outcomes = rng.random(rows) < means if shape.binary else rng.normal(20 * means - 5, 3)

    stated = {arm: f"chance_{code}" for code, arm in enumerate(shape.arms) if code}
    table = {**columns, "arm": pl.Series(shape.arms).gather(arms), "outcome": pl.Series(outcomes)}
    if shape.propensities:
        table |= {name: pl.Series(chances[:, at]) for at, name in enumerate(stated.values(), 1)}
    if shape.weights:
        table["weight"] = pl.Series(rng.lognormal(1, 0.5, rows))
    return Experiment(
        pl.DataFrame(table),
        treatment="arm",
        control=shape.arms[0],
        outcome="outcome",
        features=shape.features,
        goal=shape.goal,
        weight="weight" if shape.weights else None,
        # Not None: the test of randomisation refuses a sound experiment now and then.
        propensity=stated if shape.propensities else "constant",
    )


def _assign(chances: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.int64]:
    rows, arm_count = chances.shape
    arms: NDArray[np.int64] = (rng.random((rows, 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
    # So that no arm is too small to estimate, however the draw fell.
    reserved = rng.choice(rows, LEAST_ARM_ROWS * arm_count, replace=False)
    arms[reserved] = np.arange(len(reserved)) % arm_count
    return arms
