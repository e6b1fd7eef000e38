"""A number and how far it can be trusted."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields

_DIGITS_WITHOUT_ERROR = 4
_MOST_DECIMALS = 9
_LARGEST_IN_FULL = 1e12


@dataclass(frozen=True, repr=False)
class Estimate:
    """A value, its standard error, and the ends of its confidence interval at `level`."""

    value: float
    stderr: float
    low: float
    high: float
    level: float = 0.95

    def __float__(self) -> float:
        return self.value

    def to_dict(self) -> dict[str, float]:
        return asdict(self)

    @classmethod
    def from_dict(cls, saved: Mapping[str, float]) -> "Estimate":
        return cls(*(float(saved[field.name]) for field in fields(cls)))

    def rounded(self) -> tuple[str, str, str]:
        """The value and the interval's ends as text, down to the error's second digit."""
        # An error far below the value is left over from rounding, and says nothing about digits.
        informative = abs(self.value) / _LARGEST_IN_FULL < self.stderr < math.inf
        decimals = 1 - math.floor(math.log10(self.stderr)) if informative else math.inf
        if decimals > _MOST_DECIMALS or abs(self.value) > _LARGEST_IN_FULL:
            form = f"z.{_DIGITS_WITHOUT_ERROR}g"
        else:
            form = f"z,.{max(decimals, 0)}f"
        return format(self.value, form), format(self.low, form), format(self.high, form)

    def __str__(self) -> str:
        value, low, high = self.rounded()
        return f"{value} ({interval_name(self.level)} {low} to {high})"

    def __repr__(self) -> str:
        return f"<Estimate {self}>"


def interval_name(level: float) -> str:
    return f"{level * 100:g}% interval"
