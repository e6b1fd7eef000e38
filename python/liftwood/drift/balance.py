"""How far apart two sets of rows are, in standard deviations."""

import numpy as np
import polars as pl

from liftwood.errors import quoted
from liftwood.evaluation.display import Block, Grid, Prose
from liftwood.experiment.columns import Floats

BALANCED = 0.1
_MOST_SHOWN = 15


def standardised_differences(
    first: pl.DataFrame,
    second: pl.DataFrame,
    weights: Floats | None = None,
    second_weights: Floats | None = None,
) -> list[float | None]:
    """For each column, the second mean less the first, over the root of their mean variance.

    Columns are numbers or Enums; an Enum gives the figure of the level that differs most. None
    stands for a column with no values on one side, or with another constant on each.
    `weights` belong to the rows of `first`.
    """
    found: list[float | None] = []
    for before, after in zip(first, second, strict=True):
        (mean, variance), (new_mean, new_variance) = (
            _moments(before, weights),
            _moments(after, second_weights),
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            gaps = (new_mean - mean) / np.sqrt((variance + new_variance) / 2)
        gaps[new_mean == mean] = 0
        widest = gaps[np.abs(gaps).argmax()]
        found.append(float(widest) if np.isfinite(widest) else None)
    return found


def _moments(column: pl.Series, weights: Floats | None) -> tuple[Floats, Floats]:
    column = column.alias("")
    if isinstance(column.dtype, pl.Enum):
        levels = len(column.dtype.categories)
        codes = column.to_physical().cast(pl.UInt16).fill_null(levels).to_numpy()
        totals = np.bincount(codes, weights, levels + 1)
        shares = totals[:levels] / totals.sum()
        return shares, shares * (1 - shares)
    if weights is None:
        plain = np.array([[column.mean()], [column.var(ddof=0)]], dtype=np.float64)
        if np.isfinite(plain).all():
            return plain[0], plain[1]
    values = column.cast(pl.Float64).to_numpy()
    counted = np.isfinite(values) & (True if weights is None else weights > 0)
    if not counted.any():
        return np.full(1, np.nan), np.full(1, np.nan)
    values, weights = values[counted], None if weights is None else weights[counted]
    with np.errstate(over="ignore", invalid="ignore"):
        # Measured from one of the values, so that a constant has a variance of exactly 0.
        shifted = values - values[0]
        mean = np.average(shifted, weights=weights, keepdims=True)
        return mean + values[0], np.average((shifted - mean) ** 2, weights=weights, keepdims=True)


def balance_grid(balance: pl.DataFrame) -> list[Block]:
    """For a frame of `feature`, `before` and `after`, worst first."""
    rows = [
        (name, *("" if gap is None else f"{gap:+z.2f}" for gap in gaps))
        for name, *gaps in balance.select("feature", "before", "after").head(_MOST_SHOWN).rows()
    ]
    uneven = balance.filter(pl.col("after").abs() >= BALANCED)["feature"]
    verdict = f"Every difference is now under {BALANCED} standard deviations."
    if len(uneven):
        verdict = f"Still {BALANCED} standard deviations or more apart: {quoted(uneven)}."
    return [Grid(("standardised difference", "before", "after"), rows), Prose(verdict)]
