"""What a policy earns, against the simpler things that one could do."""

from dataclasses import asdict, dataclass
from typing import Any

from liftwood.evaluation.display import Block, Line, Prose, Result, Table, three_digits
from liftwood.evaluation.single_offers import SingleOffers
from liftwood.evaluation.wording import THIN, handed_out
from liftwood.metrics import Estimate
from liftwood.metrics.estimate import interval_name
from liftwood.metrics.intervals import is_thin
from liftwood.policy.heldout import HeldOut, snapped

_MOST_UNCOVERED = 0.05
_FEWEST_EFFECTIVE_ROWS = 100


@dataclass(frozen=True)
class Forecast:
    """How well the held-out rows, reweighted, stand in for another population."""

    population_rows: int
    #: As many equal rows as would give the precision of the reweighted ones.
    effective_rows: float
    #: The share of the population that has next to no counterpart among the held-out rows.
    uncovered_share: float

    @property
    def is_reliable(self) -> bool:
        """Whether enough held-out rows resemble the population."""
        is_covered = self.uncovered_share <= _MOST_UNCOVERED
        return is_covered and self.effective_rows >= _FEWEST_EFFECTIVE_ROWS


@dataclass(frozen=True, repr=False)
class PolicyEvaluation(Result):
    """Money is per row and after costs. Every profit is against giving all rows the control."""

    rows: int
    level: float
    budget_per_row: float | None
    #: By arm, control first: the share of the rows that get it.
    shares: dict[str, float]
    fixed_cost: float
    #: What the model expects, and the budget counts.
    expected_conversion_cost: float
    #: What the held-out outcomes show; None if conversions cost nothing.
    conversion_cost: Estimate | None
    predicted_profit: float
    profit: Estimate
    #: By arm: the profit of giving it to as many rows as the budget allows, picked at random.
    single_offers: dict[str, Estimate]
    #: The one of those that did best, and `profit` less its profit. The interval allows for that
    #: choice, and lies above 0 only if the policy clearly beats every one of them.
    best_offer: str
    against_best_offer: Estimate
    #: The profit of the policy's mix of arms dealt at random, and `profit` less that.
    random_targeting: Estimate
    against_random: Estimate
    forecast: Forecast | None = None
    #: Whether an arm has too few rows, clusters or events for the intervals to hold.
    is_thin: bool = False

    @classmethod
    def of(
        cls, held: HeldOut, budget: float | None, forecast: Forecast | None = None
    ) -> "PolicyEvaluation":
        allotment = held.allot(budget)
        profit, at_random = held.under(allotment, held.profits), held.at_random(allotment)
        singles = [snapped(mean, profit) for mean in held.single_offers(budget)]
        offers = SingleOffers(singles, 1.0, held.intervals)
        paid = held.under(allotment, held.conversion_costs) if held.conversion_costs.any() else None
        return cls(
            rows=len(held.experiment),
            level=held.intervals.level,
            budget_per_row=budget,
            shares=dict(zip(held.arms, map(held.average, allotment.shares), strict=True)),
            fixed_cost=held.expected(allotment, held.predicted.fixed_cost),
            expected_conversion_cost=held.expected(allotment, held.predicted.conversion_cost),
            conversion_cost=None if paid is None else held.estimate(paid),
            predicted_profit=held.expected(allotment, held.predicted.profit),
            profit=held.estimate(profit),
            single_offers=dict(zip(held.arms[1:], map(held.estimate, singles), strict=True)),
            best_offer=held.arms[1 + offers.best],
            against_best_offer=offers.gain(profit),
            random_targeting=held.estimate(at_random),
            against_random=held.difference(profit, at_random),
            forecast=forecast,
            is_thin=is_thin(held.experiment),
        )

    @property
    def pays(self) -> bool:
        """Whether the policy clearly beats treating nobody and every single offer."""
        is_known = self.forecast is None or self.forecast.is_reliable
        return is_known and self.profit.low > 0 and self.against_best_offer.low > 0

    @property
    def verdict(self) -> str:
        """One paragraph in plain words."""
        return self._finding() + THIN * self.is_thin

    def _finding(self) -> str:
        if self.forecast is not None and not self.forecast.is_reliable:
            return (
                "The overlap is too poor to tell what the policy would earn: "
                f"{self.forecast.uncovered_share:.0%} of the population is unlike any held-out "
                f"row, and the reweighted rows count for {self.forecast.effective_rows:,.0f}. "
                "Run an experiment on that population, as assign(explore=...) does."
            )
        earns, gain = f"{self.profit} per row", self.against_best_offer
        single = f"giving {self.best_offer!r} without a model"
        if self.pays:
            return (
                f"Personalising pays. The policy earns {earns}, which is "
                f"{gain.rounded()[0]} more than {single}."
            )
        if not any(list(self.shares.values())[1:]):
            found = "The policy treats nobody: no offer is both affordable and expected to pay."
        elif self.profit.low > 0:
            found = f"The policy earns {earns}."
        elif self.profit.high < 0:
            found = f"The policy loses money: its profit is {earns}."
        else:
            found = f"These rows do not show that the policy beats treating nobody: {earns}."
        best = self.single_offers[self.best_offer]
        if gain.high < 0 and best.value > 0:
            return f"{found} Personalising does not pay: {single} does better, at {best}."
        if self.profit.low > 0:
            return (
                f"{found} These rows do not show that personalising beats {single}: the "
                f"difference is {gain}."
            )
        return found

    def to_dict(self) -> dict[str, Any]:
        """Plain values that strict JSON can hold."""
        facts = {"verdict": self.verdict, "pays": self.pays, **asdict(self)}
        if self.forecast is not None:
            facts["forecast"]["is_reliable"] = self.forecast.is_reliable
        return facts

    def _blocks(self) -> list[Block]:
        setting = f"Judged on {self.rows:,} held-out rows, {budget_phrase(self.budget_per_row)}."
        if self.forecast is not None:
            if not self.forecast.is_reliable:
                return [Prose(self.verdict)]
            size = self.forecast.population_rows
            setting += (
                f" They are reweighted to resemble the population, and then count for "
                f"{self.forecast.effective_rows:,.0f}. Over its {size:,} rows the profit is "
                f"{three_digits(size * self.profit.low)} to {three_digits(size * self.profit.high)}"
                ", if people who look alike still respond alike."
            )
        columns = ("estimate", interval_name(self.level))
        gains: list[Line] = [
            ("treating nobody", self.profit),
            (f"the best single offer, {self.best_offer}", self.against_best_offer),
            ("the same offers at random", self.against_random),
        ]
        costs: list[Line] = [("fixed", self.fixed_cost)]
        if self.conversion_cost is not None:
            costs += [
                ("conversions, expected", self.expected_conversion_cost),
                ("conversions, observed", self.conversion_cost),
            ]
        return [
            Prose(self.verdict),
            Table(("Profit per row against", *columns), gains),
            Table(("Cost per row", "", ""), costs),
            Prose(f"The policy gives {handed_out(self.shares)} of the rows. {setting}"),
        ]


def budget_phrase(budget: float | None) -> str:
    return "with no budget" if budget is None else f"at a budget of {budget:g} per row"
