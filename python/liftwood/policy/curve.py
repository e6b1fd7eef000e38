"""Profit by budget."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from liftwood.errors import LiftwoodError
from liftwood.evaluation.display import Block, Grid, Prose, Result, figure, three_digits
from liftwood.evaluation.wording import THIN
from liftwood.metrics import Estimate
from liftwood.metrics.estimate import interval_name
from liftwood.metrics.intervals import is_thin
from liftwood.policy.heldout import HeldOut
from liftwood.policy.prices import money

_POINTS = 21
_MOST_POINTS = 1_000
_MOST_PRINTED = 11


def read_budgets(budgets: Iterable[float] | None) -> list[float] | None:
    if budgets is None:
        return None
    listed = list(budgets) if isinstance(budgets, Iterable) else [budgets]
    if not 1 <= len(listed) <= _MOST_POINTS:
        raise LiftwoodError(f"budgets must list 1 to {_MOST_POINTS:,} budgets per row.")
    return sorted({money("Each of budgets", budget) for budget in listed})


@dataclass(frozen=True, repr=False, eq=False)
class BudgetCurve(Result):
    """Money is per row and after costs. Every profit is against giving all rows the control."""

    rows: int
    level: float
    #: A row for each `budget_per_row`: its `spend`, `treated_share`, `profit` with `stderr`, `low`
    #: and `high`, `predicted_profit`, and the profits of the `best_single_offer` and of
    #: `random_targeting`. The band holds at each budget on its own.
    frame: pl.DataFrame
    #: What the policy spends and earns with no budget.
    full_spend: float
    full_profit: Estimate
    #: The least of these budgets whose profit is not clearly below `full_profit`, if any.
    enough: float | None
    #: Whether an arm has too few rows, clusters or events for the intervals to hold.
    is_thin: bool = False

    @classmethod
    def of(cls, held: HeldOut, budgets: list[float] | None) -> "BudgetCurve":
        if budgets is None:
            budgets = np.unique(np.linspace(held.least, held.most, _POINTS)).tolist()
        full, points, enough = held.under(held.allot(None), held.profits), [], None
        for budget in budgets:
            allotment = held.allot(budget)
            profit = held.under(allotment, held.profits)
            found, (single, at_random) = held.estimate(profit), held.yardsticks(allotment)
            points.append(
                {
                    "budget_per_row": budget,
                    "spend": held.expected(allotment, held.spend),
                    "treated_share": held.average(allotment.shares[1:].sum(axis=0)),
                    "profit": found.value,
                    "stderr": found.stderr,
                    "low": found.low,
                    "high": found.high,
                    "predicted_profit": held.expected(allotment, held.predicted.profit),
                    "best_single_offer": single,
                    "random_targeting": at_random,
                }
            )
            if enough is None and held.difference(full, profit).low <= 0:
                enough = budget
        size, level = len(held.experiment), held.intervals.level
        frame, is_few = pl.DataFrame(points), is_thin(held.experiment)
        return cls(size, level, frame, held.most, held.estimate(full), enough, is_few)

    @property
    def verdict(self) -> str:
        """One paragraph in plain words."""
        return self._finding() + THIN * self.is_thin

    def _finding(self) -> str:
        if self.full_spend == 0 and self.full_profit.stderr == 0:
            return "No offer is expected to pay for itself, so the policy spends nothing."
        found = (
            f"With no budget the policy spends {three_digits(self.full_spend)} per row, for a "
            f"profit of {self.full_profit}."
        )
        if self.full_profit.low <= 0 and not (self.frame["low"] > 0).any():
            return f"{found} These rows show a profit at none of the budgets."
        if self.enough is None:
            return f"{found} That is clearly more than at any of these budgets."
        if self.enough < self.full_spend:
            return (
                f"{found} These rows do not show that it beats a budget of "
                f"{three_digits(self.enough)} per row."
            )
        has_smaller = self.frame["budget_per_row"][0] < self.enough
        return f"{found} Each of the smaller budgets earns clearly less." if has_smaller else found

    def to_dict(self) -> dict[str, Any]:
        """Plain values that strict JSON can hold."""
        return {
            "verdict": self.verdict,
            "rows": self.rows,
            "level": self.level,
            "full_spend": self.full_spend,
            "full_profit": self.full_profit.to_dict(),
            "enough": self.enough,
            "is_thin": self.is_thin,
            "points": self.frame.to_dicts(),
        }

    def _blocks(self) -> list[Block]:
        shown = self.frame.gather_every(-(-self.frame.height // _MOST_PRINTED))
        lines = [
            (
                three_digits(point["budget_per_row"]),
                f"{point['treated_share']:.0%}",
                *figure(Estimate(*(point[key] for key in ("profit", "stderr", "low", "high")))),
                three_digits(point["best_single_offer"]),
            )
            for point in shown.iter_rows(named=True)
        ]
        heading = ("budget", "treated", "profit", interval_name(self.level), "best single offer")
        setting = f"Money is per row. Judged on {self.rows:,} held-out rows."
        return [Prose(self.verdict), Grid(heading, lines, left=0), setting]
