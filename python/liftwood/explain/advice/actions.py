"""What may be changed, and to what."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood import arguments
from liftwood.errors import LiftwoodError, quoted
from liftwood.tables import operable, spell, spell_value

TIMES = ("now", "next time")
MOST_OPTIONS = 1_000
Parser = Callable[[pl.DataFrame], pl.DataFrame]


@dataclass(frozen=True, eq=False)
class Action:
    """One feature's allowed changes. A plain list stands for `Action(values)`.

    Args:
        values: What the feature may be set to.
        steps: Or what may be added to it, such as `[-2, -1, 1]`.
        low: With `steps`, the least that it may become.
        high: With `steps`, the most that it may become.
        cost: In the units of the gain: one number, or a number for each value or step.
        when: "now", or "next time" for what is too late to change.
        where: An expression that is true for the rows that can take the action.
    """

    values: Iterable[Any] | None = None
    _: KW_ONLY
    steps: Iterable[float] | None = None
    low: float | None = None
    high: float | None = None
    cost: float | Mapping[Any, float] = 0.0
    when: str = "now"
    where: pl.Expr | None = None


class Menu:
    """An action, checked against the type of its column."""

    def __init__(self, feature: str, action: Action, dtype: pl.DataType, parsed: Parser) -> None:
        self.feature, self.where = feature, action.where
        self.when = arguments.choice(f"when for {feature!r}", action.when, TIMES)
        self.has_steps = action.steps is not None
        if self.has_steps == (action.values is not None):
            raise LiftwoodError(f"The action on {feature!r} needs either values or steps.")
        #: The values or the steps, as the user gave them.
        self.given = _listed(feature, action.steps if self.has_steps else action.values)
        typed = operable(spell(self.given))
        self.costs = _costs(feature, action.cost, typed.to_list())
        if self.given.dtype == pl.String:
            self.given = operable(parsed(pl.DataFrame({feature: self.given})).to_series())
        # Advice to set a flag to "yes" keeps that word.
        self.labels = typed if self.given.dtype == pl.Boolean else operable(spell(self.given))
        self._low, self._high = _bounds(feature, action)
        if self.has_steps and not (dtype.is_numeric() and self.given.dtype.is_numeric()):
            raise LiftwoodError(
                f"Steps need numbers, but {feature!r} has type {dtype} and its steps are "
                f"{quoted(self.labels)}. List its values instead."
            )
        self._dtype = (
            _stepped_type(dtype, self.given) if self.has_steps else _type(dtype, self.given)
        )
        self._options = self.cast(self.given)
        self._is_measured = self._dtype.is_numeric() or self._dtype.is_temporal()
        numbers = _numbers(self._options) if self._is_measured else np.zeros(len(self))
        self.positions: list[float] = numbers.tolist()

    def __len__(self) -> int:
        return len(self.given)

    def cast(self, values: pl.Series) -> pl.Series:
        """To a type that holds both the column and the options."""
        values = operable(values)
        if values.dtype == self._dtype:
            return values
        return spell(values) if self._dtype == pl.String else values.cast(self._dtype)

    def origins(self, current: pl.Series) -> NDArray[np.float64]:
        """What each row's distance to the `positions` is measured from."""
        if self.has_steps or not self._is_measured:
            return np.zeros(len(current))
        return _numbers(self.cast(current))

    def taken(self, current: pl.Series, options: NDArray[Any]) -> pl.Series:
        """The value of each row after its own option."""
        chosen = self._options.gather(options)
        if not self.has_steps:
            return chosen
        moved = self.cast(current) + chosen
        if not moved.dtype.is_float():
            return moved
        # So that 0.1 and 0.2 make the 0.3 that the model saw, and that the advice should name.
        digits = 6 if moved.dtype == pl.Float32 else 12
        return moved.cast(pl.Float64).round_sig_figs(digits).cast(moved.dtype)

    def all_taken(self, current: pl.Series, by_row: bool) -> pl.Series:
        """A value for each option or, `by_row`, for each option and then each row."""
        if not by_row:
            return self._options
        options = np.arange(len(self), dtype=np.uint32).repeat(len(current))
        return self.taken(pl.concat([current] * len(self)), options)

    def allows(self, moved: pl.Series) -> NDArray[np.bool_]:
        """Whether steps end within the bounds. From a missing value they lead nowhere."""
        numbers = _numbers(moved)
        low, high = pl.Series([self._low, self._high]).cast(
            moved.dtype if moved.dtype.is_float() else pl.Float64
        )
        return np.asarray((numbers >= low) & (numbers <= high))


def _numbers(values: pl.Series) -> NDArray[np.float64]:
    physical = values.to_physical() if values.dtype.is_temporal() else values
    return physical.cast(pl.Float64).to_numpy()


def _listed(feature: str, given: Any) -> pl.Series:
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise LiftwoodError(
            f"The action on {feature!r} must be a list of allowed values or an Action, not "
            f"{given!r}. For one value, write [{given!r}]."
        )
    values: dict[object, Any] = {}
    for value in sorted(given, key=repr) if isinstance(given, set | frozenset) else given:
        if value is None or (isinstance(value, float | np.floating) and not math.isfinite(value)):
            raise LiftwoodError(f"{feature!r} cannot be changed to {value!r}. Leave that out.")
        if isinstance(value, int) and not -(2**63) <= value < 2**64:
            raise LiftwoodError(f"{value} is too large for {feature!r}. Write it as a float.")
        if not isinstance(value, str | int | float):
            spell_value(value)  # Refuses what no column holds.
        is_time = isinstance(value, np.datetime64 | np.timedelta64)
        plain = pl.Series(np.array([value])).item() if is_time else value
        plain = plain.item() if isinstance(plain, np.generic) else plain
        values.setdefault((type(plain) is bool, plain), plain)
        if len(values) > MOST_OPTIONS:
            break
    if not 1 <= len(values) <= MOST_OPTIONS:
        raise LiftwoodError(
            f"The action on {feature!r} needs 1 to {MOST_OPTIONS:,} values or steps."
        )
    kinds = set(map(type, values.values()))
    if len(kinds) > 1 and not kinds <= {int, float}:
        return pl.Series(list(dict.fromkeys(map(spell_value, values.values()))))
    return pl.Series(list(values.values()), dtype=pl.Float64 if float in kinds else None)


def _costs(feature: str, cost: object, labels: list[str]) -> list[float]:
    name = f"The cost of {feature!r}"
    if not isinstance(cost, Mapping):
        return [arguments.number(name, cost, 0)] * len(labels)
    costs = {spell_value(value): arguments.number(name, each, 0) for value, each in cost.items()}
    if costs.keys() != set(labels):
        raise LiftwoodError(f"{name} must name {quoted(labels)}, but names {quoted(costs)}.")
    return [costs[label] for label in labels]


def _bounds(feature: str, action: Action) -> tuple[float, float]:
    if action.steps is None and (action.low is not None or action.high is not None):
        raise LiftwoodError(f"low and high do nothing without steps, and {feature!r} has values.")
    low = -math.inf
    if action.low is not None:
        low = arguments.number(f"low for {feature!r}", action.low, low)
    if action.high is None:
        return low, math.inf
    return low, arguments.number(f"high for {feature!r}", action.high, low)


def _stepped_type(dtype: pl.DataType, steps: pl.Series) -> pl.DataType:
    if dtype.is_integer() and (steps.dtype.is_integer() or (steps == steps.round()).all()):
        return pl.Int64()
    return pl.Float32() if dtype == pl.Float32 else pl.Float64()


def _type(dtype: pl.DataType, values: pl.Series) -> pl.DataType:
    """The column's own type if that holds the values, since a model may depend on it."""
    given = values.dtype
    if dtype == given or dtype == pl.Null:
        return given
    if isinstance(dtype, pl.Enum | pl.Categorical):
        is_listed = isinstance(dtype, pl.Categorical) or set(values) <= set(dtype.categories)
        return dtype if given == pl.String and is_listed else pl.String()
    if all(kind.is_numeric() or kind == pl.Boolean for kind in (dtype, given)):
        is_kept = (values.cast(dtype, strict=False).cast(given) == values).fill_null(False).all()
        if is_kept or dtype.is_float():
            return dtype
        return pl.Int64() if dtype.is_integer() and given.is_integer() else pl.Float64()
    if isinstance(dtype, pl.Datetime) and isinstance(given, pl.Date | pl.Datetime):
        if (dtype.time_zone is None) == (getattr(given, "time_zone", None) is None):
            return dtype
    elif isinstance(dtype, pl.Duration) and isinstance(given, pl.Duration):
        return dtype
    return pl.String()
