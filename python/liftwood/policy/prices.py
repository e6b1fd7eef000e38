"""What an outcome is worth and what each arm costs, as numbers or as columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from liftwood import arguments
from liftwood.engine import _core
from liftwood.errors import LiftwoodError, quoted
from liftwood.experiment.columns import Floats, finite_numbers
from liftwood.experiment.goals import better_way, sign_of
from liftwood.experiment.labels import find_label

#: A number, or the name of the column that has one for each row.
Amount: TypeAlias = float | str
#: By arm, or one amount for every treated arm.
Costs: TypeAlias = Mapping[Any, Amount] | Amount

# Far beyond any currency, and far from where sums of squares overflow.
_LARGEST = 1e100


class Market(NamedTuple):
    """Rows as the engine prices them. An amount has one element, or one for each row."""

    #: The control's outcome, then each treated arm's effect.
    scores: list[Floats]
    value: Floats
    fixed: list[Floats]
    per_conversion: list[Floats]

    def figures(self) -> "Figures":
        return Figures(*_core.arm_figures(self).reshape(3, len(self.scores), len(self.scores[1])))

    def among(self, places: list[int]) -> "Market":
        """With only these arms, the control first."""
        scores, fixed, rates = (
            [by_arm[at] for at in places]
            for by_arm in (self.scores, self.fixed, self.per_conversion)
        )
        return Market(scores, self.value, fixed, rates)

    def part(self, start: int, size: int) -> "Market":
        scores, (value,), fixed, rates = (
            [each if len(each) == 1 else each[start : start + size] for each in amounts]
            for amounts in (self.scores, [self.value], self.fixed, self.per_conversion)
        )
        return Market(scores, value, fixed, rates)


class Figures(NamedTuple):
    """What the model expects, each as arms x rows."""

    #: Against the control, after costs.
    profit: Floats
    fixed_cost: Floats
    conversion_cost: Floats

    @property
    def spend(self) -> Floats:
        return self.fixed_cost + self.conversion_cost


@dataclass(frozen=True)
class Prices:
    """Both kinds of cost have an entry for every arm, control first."""

    goal: str
    value: Amount
    fixed: dict[str, Amount]
    per_conversion: dict[str, Amount]

    @classmethod
    def of(
        cls,
        arms: Sequence[str],
        goal: str,
        value: Amount,
        cost: Costs,
        per_conversion: Costs | None,
    ) -> "Prices":
        fixed = _by_arm("cost", cost, arms)
        if missing := [arm for arm in arms[1:] if arm not in fixed]:
            raise LiftwoodError(
                f"cost gives nothing for {quoted(missing)}. Give every treated arm its cost for "
                "each row that gets it, and 0 if it is free."
            )
        rates = {} if per_conversion is None else _by_arm("conversion_cost", per_conversion, arms)
        if goal == "min" and any(rates.values()):
            raise LiftwoodError(
                "conversion_cost is paid for each unit of the outcome, and this model's goal is to "
                "lower its outcome. Fit it on the event that you pay for, such as staying in "
                "place of leaving, with goal='max'."
            )
        fixed, rates = ({arm: given.get(arm, 0.0) for arm in arms} for given in (fixed, rates))
        return cls(goal, _value(value, goal), fixed, rates)

    @property
    def columns(self) -> list[str]:
        amounts = [self.value, *self.fixed.values(), *self.per_conversion.values()]
        return arguments.names(amount for amount in amounts if isinstance(amount, str))

    @property
    def pays_for_conversions(self) -> bool:
        return any(amount != 0 for amount in self.per_conversion.values())

    def market(self, rows: pl.DataFrame, scores: list[Floats]) -> Market:
        def read(amount: Amount, role: str, sign: float = 1.0) -> Floats:
            if not isinstance(amount, str):
                return np.array([amount])
            if rows.is_empty():
                return np.zeros(1)
            values = finite_numbers(rows.get_column(amount), role)
            least, most = (sign * values).min(), (sign * values).max()
            if least < 0 or most > _LARGEST:
                found = sign * (least if least < 0 else most)
                rule = _sign_rule(self.goal) if role == "value" else "Costs must be 0 or more."
                raise LiftwoodError(
                    f"The {role} column {amount!r} holds {found:g}. "
                    f"{rule if least < 0 else 'Give amounts in a larger unit.'}"
                )
            return values

        return Market(
            scores,
            read(self.value, "value", sign_of(self.goal)),
            [read(amount, "cost") for amount in self.fixed.values()],
            [read(amount, "conversion_cost") for amount in self.per_conversion.values()],
        )


def money(name: str, amount: object) -> float:
    return arguments.number(name, _plain(amount), 0, _LARGEST)


def _plain(amount: object) -> object:
    return float(amount) if isinstance(amount, Decimal) else amount


def _value(value: object, goal: str) -> Amount:
    if isinstance(value, str):
        return value
    found = arguments.number("value", _plain(value), -_LARGEST, _LARGEST)
    if found * sign_of(goal) <= 0:
        raise LiftwoodError(f"value={value!r} does not fit the model's goal. {_sign_rule(goal)}")
    return found


def _sign_rule(goal: str) -> str:
    side = "above 0" if goal == "max" else "below 0, such as -100 for a customer lost"
    return (
        f"It is what one more unit of the outcome is worth, and since {better_way(goal)} is "
        f"better it must be {side}."
    )


def _by_arm(name: str, costs: object, arms: Sequence[str]) -> dict[str, Amount]:
    if isinstance(costs, str | Real | Decimal):
        return dict.fromkeys(arms[1:], costs if isinstance(costs, str) else money(name, costs))
    if not isinstance(costs, Mapping):
        raise LiftwoodError(
            f"{name} must be {{arm: number or column name}}, or one number or column for every "
            f"treated arm, not {type(costs).__name__}. The arms are {quoted(arms[1:])}."
        )
    by_arm: dict[str, Amount] = {}
    for arm, amount in costs.items():
        place = find_label(arms, arm)
        if place is None:
            raise LiftwoodError(
                f"{name} names the arm {arm!r}, which the model does not know. "
                f"Its arms are {quoted(arms)}."
            )
        if arms[place] in by_arm:
            raise LiftwoodError(f"{name} names the arm {arms[place]!r} twice. Keep one.")
        is_column = isinstance(amount, str)
        by_arm[arms[place]] = amount if is_column else money(f"{name}[{arm!r}]", amount)
    return by_arm
