"""Figures as they read in a verdict."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from liftwood.experiment.goals import better_way
from liftwood.metrics import Estimate

THIN = " An arm has so few rows, clusters or events that none of this can be relied on."
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Wording:
    outcome: str
    is_rate: bool

    def amount(self, change: Estimate) -> str:
        """The size of a change, with its range counted in the same direction."""
        scale = (100 if self.is_rate else 1) * (-1 if change.value < 0 else 1)
        low, high = sorted((scale * change.low, scale * change.high))
        size = replace(change, value=scale * change.value, stderr=abs(scale) * change.stderr)
        shown, least, most = replace(size, low=low, high=high).rounded()
        unit = "percentage points" if self.is_rate else "per row"
        return f"{shown} {unit} (plausibly {least} to {most})"

    def change(self, change: Estimate) -> str:
        """Follows a subject such as "the offer would"."""
        verb = "lower" if change.value < 0 else "raise"
        moved = f"the rate of {self.outcome!r}" if self.is_rate else repr(self.outcome)
        return f"{verb} {moved} by {self.amount(change)}"


def single_offer(arm: str, control: str) -> str:
    return "treating nobody" if arm == control else f"giving everyone {arm!r}"


def handed_out(shares: Mapping[str, float]) -> str:
    """Such as "'mail' to 93% and 'call' to 7%". Only all the rows count as 100%."""
    percents = {arm: f"{share:.0%}" for arm, share in shares.items() if share > _ROUNDING}
    near = {"0%": "under 1%", "100%": "over 99%"} if len(percents) > 1 else {}
    return _joined(f"{arm!r} to {near.get(text, text)}" for arm, text in percents.items())


def listed(names: Sequence[str]) -> str:
    return _joined(map(repr, names))


def _joined(phrases: Iterable[str]) -> str:
    *others, last = phrases
    return f"{', '.join(others)} and {last}" if others else last


def judged_on(rows: int, outcome: str, goal: str, areas: str) -> str:
    summary = f"Judged on {rows:,} held-out rows; {better_way(goal)} {outcome!r} is better."
    return summary + f" For {areas}, higher is always better." * (goal == "min")
