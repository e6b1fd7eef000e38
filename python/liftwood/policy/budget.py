"""A budget in whole units of money, and the cut-off at which it runs out."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

from liftwood.engine import _core
from liftwood.errors import LiftwoodError
from liftwood.policy.prices import Market, money

#: Rows are dealt in blocks of this size however they arrive, so that draws depend on nothing else.
BLOCK_ROWS = 1 << 16
# The engine counts a dearer arm as exactly 2**62 units, so no budget may reach that.
_MOST_UNITS = 2**62 - 1
# A double has 15 decimal digits. A budget per row has fewer, to leave room for 4e10 rows.
_DIGITS_OF_TOTAL, _DIGITS_PER_ROW = 14, 7
_FINEST_POWER = 290
# The engine's bets on chances are in floating point.
_ROUNDING = Fraction(1, 10**6)


@dataclass(frozen=True)
class Plan:
    """All that dealing needs to know of the whole input."""

    units_per_coin: float = 1e6
    #: The lowest and highest tied slope, the money left for the tied steps, and their whole cost.
    cutoff: tuple[float, float, int, int] = (0.0, 0.0, 0, 0)
    #: The budget in units, and the rows that it is for. None without a budget.
    limit: int | None = None
    rows: int | None = None


@dataclass(frozen=True)
class Budget:
    amount: float
    is_per_row: bool

    @classmethod
    def of(cls, total: object, per_row: object) -> "Budget | None":
        if total is not None and per_row is not None:
            raise LiftwoodError("Give budget or budget_per_row, not both.")
        if per_row is not None:
            return cls(money("budget_per_row", per_row), is_per_row=True)
        return None if total is None else cls(money("budget", total), is_per_row=False)

    def total(self, rows: int) -> Fraction:
        """Exactly as it was written in decimals."""
        return Fraction(repr(self.amount)) * (rows if self.is_per_row else 1)

    def plan(self, markets: Iterable[Market], arms: int, explore: float) -> Plan:
        digits = _DIGITS_PER_ROW if self.is_per_row else _DIGITS_OF_TOTAL
        power = digits - Decimal(repr(self.amount)).adjusted()
        per_coin = Fraction(10) ** min(power, _FINEST_POWER)
        survey = _core.BudgetSurvey(float(per_coin), explore > 0)
        for market in markets:
            survey.add(market)
        rows, least, most, every_arm, widest = survey.sums()
        limit = min(math.floor(self.total(rows) * per_coin), _MOST_UNITS)
        if least > limit:
            raise LiftwoodError(
                f"The budget is {float(self.total(rows)):,.6g}, and even each row's cheapest arm "
                "costs more than that in all. Raise it, or leave out the cost of the control."
            )
        if explore and most <= limit:
            return Plan(float(per_coin), limit=limit, rows=rows)
        share = Fraction(explore)
        # In each block the draws can cost one row's widest gap more than they are expected to.
        reserve = math.ceil(rows / BLOCK_ROWS) * widest * (1 + _ROUNDING)
        exploring = Fraction(every_arm, arms) - least
        spare = limit - least - reserve - share * exploring
        if spare < 0:
            fitting = (limit - least - reserve) / exploring if exploring else Fraction(0)
            raise _too_dear(explore, float(self.total(rows)), float(fitting))
        for_plan = _MOST_UNITS if share == 1 else min(math.floor(spare / (1 - share)), _MOST_UNITS)
        return Plan(float(per_coin), survey.cutoff(for_plan), limit, rows)


def _too_dear(explore: float, budget: float, fitting: float) -> LiftwoodError:
    step = 10.0 ** (math.floor(math.log10(fitting)) - 1) if fitting > 0 else 0.0
    lower = f", or lower explore to {math.floor(fitting / step) * step:.2g}" if step else ""
    return LiftwoodError(
        f"The random arms of explore={explore:g} alone could cost more than the budget of "
        f"{budget:,.6g}. Raise the budget{lower or ', or leave explore out'}."
    )
