"""An effect that rests on instruments, and how strong they are."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from liftwood.errors import quoted
from liftwood.evaluation.display import Block, Prose, Table, as_html, as_text, three_digits
from liftwood.metrics import Estimate
from liftwood.metrics.estimate import interval_name

#: Staiger and Stock's rule of thumb for the first stage's F statistic.
WEAK_BELOW = 10.0


@dataclass(frozen=True, repr=False, kw_only=True)
class InstrumentedEffect(Estimate):
    """The effect of one more unit of the treatment. `stderr` is robust, by cluster if any."""

    #: If every row's noise were independent and equally large.
    classical_stderr: float
    #: As robust as `stderr`. With several instruments it is Montiel Olea and Pflueger's.
    first_stage_f: float
    classical_first_stage_f: float
    rows: int
    outcome: str
    treatment: str
    instruments: tuple[str, ...]

    @property
    def is_weak(self) -> bool:
        """Whether the instruments barely move the treatment, which widens the interval."""
        return self.first_stage_f < WEAK_BELOW

    @property
    def verdict(self) -> str:
        """One paragraph in plain words."""
        subject = f"As an instrument for {self.treatment!r}, {quoted(self.instruments)}"
        strength = f"the first stage's F statistic is {three_digits(self.first_stage_f)}"
        if not self.is_weak:
            return f"{subject} is strong enough: {strength}."
        return (
            f"{subject} is weak: {strength}, below {WEAK_BELOW:g}. The estimate and its standard "
            "error cannot be trusted. The interval is widened to hold all the same, by Anderson "
            "and Rubin's test."
        )

    def to_dict(self) -> dict[str, Any]:
        """JSON has no infinity, so None stands for it."""
        facts = {**asdict(self), "instruments": list(self.instruments), "is_weak": self.is_weak}
        return {
            name: None if fact in (math.inf, -math.inf) else fact for name, fact in facts.items()
        }

    def summary(self) -> str:
        """The estimate, its errors and the instruments' strength, as text."""
        return as_text(self._blocks())

    def _repr_html_(self) -> str:
        return as_html(self._blocks())

    def __str__(self) -> str:
        return super().__str__() + ", from a weak instrument" * self.is_weak

    def _blocks(self) -> list[Block]:
        return [
            Prose(
                f"The effect on {self.outcome!r} of one more unit of {self.treatment!r}, by "
                f"two-stage least squares on {self.rows:,} rows."
            ),
            Table(
                ("", "value", interval_name(self.level)),
                [
                    ("effect", self),
                    ("robust standard error", self.stderr),
                    ("classical standard error", self.classical_stderr),
                ],
            ),
            Prose(self.verdict),
        ]
