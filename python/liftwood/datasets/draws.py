"""What the simulations share."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood import arguments

Floats = NDArray[np.float64]


def generator(random_state: int, rows: int) -> "np.random.Generator":
    # Tables of other sizes are other people too, so one can be a test set for another.
    return np.random.default_rng([arguments.seed(random_state), rows])


def levels(shares: dict[str, float], rows: int, rng: "np.random.Generator") -> pl.Series:
    drawn = rng.choice(len(shares), rows, p=list(shares.values()))
    return pl.Series(list(shares), dtype=pl.Enum(list(shares))).gather(drawn)


def log_normal(
    centre: Floats | float, spread: float, rows: int, rng: "np.random.Generator"
) -> Floats:
    return np.exp(centre + spread * rng.standard_normal(rows))


def with_gaps(
    table: pl.DataFrame, shares: dict[str, float], rng: "np.random.Generator"
) -> pl.DataFrame:
    return table.with_columns(
        pl.when(pl.Series(rng.random(table.height) >= share)).then(name).alias(name)
        for name, share in shares.items()
    )


def above(column: pl.Series, threshold: float, softness: float) -> Floats:
    """A soft step from 0 to 1."""
    return logistic((column.to_numpy() - threshold) / softness)


def logistic(log_odds: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)
