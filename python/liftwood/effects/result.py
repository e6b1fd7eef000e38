"""Each treated arm's average effect, and what it rests on."""

from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from liftwood.drift.balance import balance_grid
from liftwood.evaluation.display import Block, Grid, Prose, Result, Table, figure
from liftwood.experiment.goals import better_way
from liftwood.metrics import Estimate
from liftwood.metrics.estimate import interval_name
from liftwood.tables import spell_value

_METHODS = {
    "difference": "the difference in means",
    "aipw": "augmented inverse propensity weighting",
    "tmle": "targeted maximum likelihood",
    "dml": "double machine learning",
    "matching": "propensity-score matching",
}
_POPULATIONS = {
    "everyone": "everyone",
    "treated": "the treated",
    "overlap": "the rows with a fair chance of every arm",
}
_FIGURES = ("value", "stderr", "low", "high")


@dataclass(frozen=True)
class Question:
    method: str
    on: str
    outcome: str
    goal: str
    control: str
    level: float
    by: str | None


@dataclass(frozen=True)
class Answer:
    """For one arm, on all the rows or in a segment."""

    arm: str
    segment: str | None
    #: Those whose effect is averaged.
    rows: int
    estimate: Estimate | None = None
    #: Why there is no estimate.
    obstacle: str | None = None
    #: As many equal rows, or clusters, as would give the precision of the weighted ones.
    effective_controls: float = 0.0
    effective_treated: float = 0.0
    #: The share of `rows` with next to no chance of one of the two arms.
    unmatched_share: float = 0.0


class AverageEffects(Result, dict[str, Estimate]):
    """`{arm: Estimate}` for each treated arm, against the control and in the outcome's own sign."""

    def __init__(
        self,
        question: Question,
        answers: list[Answer],
        balance: pl.DataFrame | None,
        notes: list[str],
    ) -> None:
        super().__init__(
            (each.arm, each.estimate) for each in answers if each.segment is None and each.estimate
        )
        self.question, self.answers, self.notes = question, answers, notes
        #: `arm`, `feature`, and the standardised difference `before` and `after` weighting.
        self.balance = balance

    def __missing__(self, arm: object) -> Estimate:
        """An arm may also be given as it is in the data: 1 or True."""
        if (name := spell_value(arm)) in self:
            return self[name]
        raise KeyError(arm)

    @property
    def segments(self) -> dict[str, dict[str, Estimate | None]]:
        """`{segment: {arm: Estimate}}`, with None where the rows give no answer."""
        found: dict[str, dict[str, Estimate | None]] = {}
        for each in self.answers:
            if each.segment is not None:
                found.setdefault(each.segment, {})[each.arm] = each.estimate
        return found

    def to_frame(self) -> pl.DataFrame:
        """A row for each arm, where `segment` is null, then one for each segment and arm."""
        rows = [_flat(each) for each in self.answers]
        types = dict.fromkeys(("segment", "obstacle"), pl.String)
        return pl.DataFrame(rows, schema_overrides=types)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self.question) | {
            "effects": {each.arm: _flat(each) for each in self.answers if each.segment is None},
            "segments": [_flat(each) for each in self.answers if each.segment is not None],
            "balance": None if self.balance is None else self.balance.to_dicts(),
            "notes": self.notes,
        }

    def _blocks(self) -> list[Block]:
        asked = self.question
        interval = interval_name(asked.level)
        blocks: list[Block] = [
            Prose(
                f"The average effect on {asked.outcome!r} against {asked.control!r}, for "
                f"{_POPULATIONS[asked.on]}, by {_METHODS[asked.method]}; "
                f"{better_way(asked.goal)} is better."
            ),
            Table(("Arm", "effect", interval), list(self.items())),
        ]
        if rows := [_cells(each) for each in self.answers if each.segment is not None]:
            blocks.append(Grid((str(asked.by), "arm", "rows", "effect", interval), rows, left=2))
        if self.balance is not None:
            for (arm,), table in self.balance.partition_by("arm", as_dict=True).items():
                blocks += [f"Balance of {arm!r} against the control:", *balance_grid(table)]
        return [*blocks, *map(Prose, self.notes)]


def _flat(answer: Answer) -> dict[str, Any]:
    facts = asdict(answer)
    estimate = facts.pop("estimate") or {}
    named = {name: facts.pop(name) for name in ("segment", "arm", "rows")}
    return named | {name: estimate.get(name) for name in _FIGURES} | facts


def _cells(answer: Answer) -> tuple[str, ...]:
    shown = figure(answer.estimate) if answer.estimate else ("unknown", str(answer.obstacle))
    return str(answer.segment), answer.arm, f"{answer.rows:,}", *shown
