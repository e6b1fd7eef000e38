"""Giving every row an arm, at once or as a stream, within a budget for the whole input."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood import arguments
from liftwood.engine import Census, _core
from liftwood.errors import LiftwoodError, quoted
from liftwood.evaluation.display import Block, Grid, Result, three_digits
from liftwood.experiment import Experiment
from liftwood.policy.budget import BLOCK_ROWS, Budget, Plan
from liftwood.policy.prices import Market
from liftwood.policy.pricing import Pricing
from liftwood.policy.reasons import Reasons
from liftwood.tables import Frame, Rows, batches
from liftwood.tables.frames import streamed

_Priced = tuple[pl.DataFrame, Market]
_Arms = NDArray[np.uint8]


@dataclass(repr=False)
class Totals(Result):
    """What the arms that were given add up to."""

    rows_by_arm: dict[str, int]
    budget: float | None
    #: By the model's own predictions, against giving every row the control.
    expected_profit: float = 0.0
    fixed_cost: float = 0.0
    expected_conversion_cost: float = 0.0

    def add(self, counts: list[int], profit: float, fixed: float, conversions: float) -> None:
        for arm, rows in zip(self.rows_by_arm, counts, strict=True):
            self.rows_by_arm[arm] += rows
        self.expected_profit += profit
        self.fixed_cost += fixed
        self.expected_conversion_cost += conversions

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def _blocks(self) -> list[Block]:
        total = sum(self.rows_by_arm.values()) or 1
        arms = [(arm, f"{n:,}", f"{n / total:.1%}") for arm, n in self.rows_by_arm.items()]
        costs = f"Fixed costs are {three_digits(self.fixed_cost)}"
        if self.expected_conversion_cost:
            costs += f", and conversions should cost {three_digits(self.expected_conversion_cost)}"
        if self.budget is not None:
            costs += f", of a budget of {three_digits(self.budget)}"
        profit = f"The model expects a profit of {three_digits(self.expected_profit)} after costs."
        return [Grid(("Arm", "rows", "share"), arms), f"{costs}. {profit}"]


class Assignment:
    """Reads the rows once if there is a budget. `frame` then deals the arms."""

    def __init__(
        self,
        pricing: Pricing,
        data: Experiment | Rows,
        keep: str | Iterable[str],
        census: Census,
        *,
        budget: float | None = None,
        budget_per_row: float | None = None,
        explore: float = 0.0,
        reasons: int = 0,
        details: bool | None = None,
        random_state: int = 0,
    ) -> None:
        self._pricing, self._census, self._keep = pricing, census, arguments.names(keep)
        self._budget = Budget.of(budget, budget_per_row)
        self._explore = arguments.number("explore", explore, 0, 1)
        self._seed = arguments.seed(random_state)
        if details is None:
            # These columns give the arm away, so the next experiment must not find them unasked.
            details = pricing.prices.pays_for_conversions and not self._explore
        self._details = arguments.flag("details", details)
        self._reasons = (
            Reasons(pricing, reasons) if arguments.count("reasons", reasons, 0) else None
        )
        self._arms = pl.Series(pricing.arms)
        self._rows = pricing.read(data, self._keep)
        self._plan = Plan()
        self._schema = self._output_schema()

        is_eager = isinstance(self._rows, pl.DataFrame)
        self._held = list(self._priced(census, self._keep)) if is_eager else None
        if self._budget is not None:
            priced = self._priced(Census(), []) if self._held is None else self._held
            markets = (market for _, market in priced)
            self._plan = self._budget.plan(markets, len(self._arms), self._explore)
        #: Of the last run to the end.
        self.totals = self._no_totals()

    def frame(self) -> Frame:
        if self._held is None:
            return streamed(
                lambda: self._dealt(self._priced(self._census, self._keep)), self._schema, "assign"
            )
        return pl.concat([pl.DataFrame(schema=self._schema), *self._dealt(self._held)])

    def _priced(self, census: Census, keep: list[str]) -> Iterator[_Priced]:
        names = arguments.names([*self._pricing.columns(self._rows), *keep])
        for rows in _whole_blocks(batches(self._rows, names)):
            market = self._pricing.market(rows, census)
            for start in range(0, rows.height, BLOCK_ROWS):
                yield rows.slice(start, BLOCK_ROWS), market.part(start, BLOCK_ROWS)

    def _dealt(self, priced: Iterable[_Priced]) -> Iterator[pl.DataFrame]:
        plan, totals, count = self._plan, self._no_totals(), 0
        dealer = _core.Dealer(plan.units_per_coin, plan.cutoff, self._explore, self._seed)
        for rows, market in priced:
            planned, arms, counts, sums = dealer.deal(market)
            count += rows.height
            if plan.limit is not None and dealer.spent > plan.limit:
                raise _changed()
            totals.add(counts, *sums)
            kept = {name: rows.get_column(name) for name in self._keep}
            yield pl.DataFrame(kept | self._columns(rows, market, planned, arms))
        if plan.rows not in (None, count):
            raise _changed()
        self.totals = totals

    def _columns(
        self, rows: pl.DataFrame, market: Market, planned: _Arms, arms: _Arms
    ) -> dict[str, Any]:
        columns: dict[str, Any] = {"arm": self._arms.gather(arms)}
        if self._explore:
            each = self._explore / len(self._arms)
            chances = np.array([each, 1 - self._explore + each])
            for code, arm in enumerate(self._pricing.arms):
                columns[f"propensity_{arm}"] = chances.take(planned == code)
        if self._details:
            profit, fixed, conversions = (
                np.take_along_axis(figure, arms[None], axis=0)[0] for figure in market.figures()
            )
            columns |= {"expected_profit": profit, "expected_cost": fixed + conversions}
            if self._pricing.prices.pays_for_conversions:
                columns["expected_conversion_cost"] = conversions
        if self._reasons is not None:
            columns |= self._reasons.columns(rows, market, arms, planned, self._plan.cutoff[0])
        return columns

    def _output_schema(self) -> pl.Schema:
        empty = pl.DataFrame(schema=self._rows.collect_schema())
        no_arms = np.zeros(0, dtype=np.uint8)
        added = self._columns(empty, self._pricing.market(empty, Census()), no_arms, no_arms)
        if clashing := [name for name in self._keep if name in added]:
            raise LiftwoodError(
                f"The keep column {quoted(clashing)} has the name of a column that assign writes. "
                "Rename it, or leave it out of keep."
            )
        return pl.DataFrame({name: empty.get_column(name) for name in self._keep} | added).schema

    def _no_totals(self) -> Totals:
        budget = None if self._budget is None else float(self._budget.total(self._plan.rows or 0))
        return Totals(dict.fromkeys(self._pricing.arms, 0), budget)


def _whole_blocks(parts: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The same rows, cut only at the ends of blocks."""
    waiting = None
    for part in parts:
        waiting = part if waiting is None else pl.concat([waiting, part])
        if whole := waiting.height - waiting.height % BLOCK_ROWS:
            yield waiting.head(whole)
            waiting = waiting.slice(whole)
    if waiting is not None and waiting.height:
        yield waiting


def _changed() -> LiftwoodError:
    return LiftwoodError(
        "The rows are not those that assign read to share out the budget, so the budget would not "
        "hold. Call assign again. If the query gives other rows each time, as an unseeded sample "
        "does, write it to a file first."
    )
