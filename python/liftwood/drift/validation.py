"""A validation set of reference rows that resemble the current ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood.drift.balance import balance_grid, standardised_differences
from liftwood.drift.matching import match_once
from liftwood.drift.odds import Odds
from liftwood.drift.pooled import Pooled
from liftwood.errors import LiftwoodError, quoted
from liftwood.evaluation.display import Block, Result
from liftwood.experiment import Experiment
from liftwood.experiment.sources import select_rows
from liftwood.tables import Frame


@dataclass(frozen=True, repr=False, eq=False)
class ValidationSplit(Result):
    """It unpacks as `train, validation`: Experiments if the reference was one, else frames."""

    train: Experiment | Frame
    validation: Experiment | Frame
    #: For each row of the reference.
    in_validation: NDArray[np.bool_]
    #: Each `feature`'s standardised difference from the current rows, `before` and `after`.
    balance: pl.DataFrame
    #: The share of the current rows for which no reference row was near enough and free.
    unmatched_share: float

    def __iter__(self) -> Iterator[Any]:
        return iter((self.train, self.validation))

    def to_dict(self) -> dict[str, Any]:
        held = int(self.in_validation.sum())
        return {
            "train_rows": len(self.in_validation) - held,
            "validation_rows": held,
            "unmatched_share": self.unmatched_share,
            "balance": self.balance.to_dicts(),
        }

    def _blocks(self) -> list[Block]:
        facts = self.to_dict()
        summary = (
            f"{facts['validation_rows']:,} rows to validate on and {facts['train_rows']:,} to "
            f"train on. {self.unmatched_share:.0%} of the current rows found no match."
        )
        return [summary, *balance_grid(self.balance)]


def validation_split(pooled: Pooled, odds: Odds, share: float, caliper: float) -> ValidationSplit:
    side, seed = pooled.reference, pooled.settings.seed
    groups = None if side.experiment is None else side.experiment.group_codes
    # Clusters and repeated ids are matched whole, on their mean.
    pool = (
        odds.reference
        if groups is None
        else np.bincount(groups, odds.reference) / np.bincount(groups)
    )
    # Evenly spaced quantiles stand for the current rows, however many are wanted.
    wanted = min(max(round(share * len(pool)), 1), len(pool) - 1)
    ranks = (np.arange(wanted) + 0.5) * len(odds.current) / max(wanted, 1)
    targets = np.sort(odds.current)[ranks.astype(np.intp)]
    spread = np.sqrt((odds.reference.var() + odds.current.var()) / 2)
    matches = match_once(pool, targets, caliper * spread, seed)
    chosen = np.zeros(len(pool), dtype=np.bool_)
    chosen[matches[matches >= 0]] = True
    if not chosen.any():
        raise LiftwoodError(
            "No row of the reference resembles the current rows. Drop the features that differ "
            "most with stable_features(), or widen the caliper."
        )
    held = chosen if groups is None else chosen[groups]
    before, after = pooled.sides
    balance = pl.DataFrame(
        {
            "feature": pooled.names,
            "before": standardised_differences(before, after),
            "after": standardised_differences(before.filter(held[pooled.places]), after),
        },
        schema_overrides={"before": pl.Float64, "after": pl.Float64},
    ).sort(pl.col("before").abs(), descending=True, maintain_order=True)
    parts = (_part(side.experiment or side.source, rows) for rows in (~held, held))
    return ValidationSplit(next(parts), next(parts), held, balance, float(np.mean(matches < 0)))


def _part(whole: Experiment | Frame, rows: NDArray[np.bool_]) -> Experiment | Frame:
    if not isinstance(whole, Experiment):
        return select_rows(whole, rows)
    counts = np.bincount(whole.arm_codes[rows], minlength=len(whole.arms))
    if absent := [arm for arm, count in zip(whole.arms, counts, strict=True) if not count]:
        raise LiftwoodError(
            f"Matching left one side of the split without the arm {quoted(absent)}. Choose "
            "another share, or add rows."
        )
    return whole._subset(rows)
