"""Readable groups of rows, with effects measured on held-out outcomes."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl

from liftwood.evaluation.display import Block, Line, Prose, Result, Table
from liftwood.evaluation.wording import THIN, handed_out
from liftwood.experiment.columns import Mask
from liftwood.metrics import Estimate
from liftwood.metrics.estimate import interval_name
from liftwood.metrics.intervals import is_thin
from liftwood.policy.heldout import Allotment, HeldOut
from liftwood.policy.profit import budget_phrase

_FEWEST_ROWS_IN_ARM = 10


@dataclass(frozen=True)
class Segment:
    """The held-out rows that one rule picks, and what the policy does for them."""

    rule: str
    rows: int
    share: float
    #: By arm, control first: the share of the segment that the policy gives it.
    shares: dict[str, float]
    #: By treated arm, in the outcome's own sign. None where it or the control has too few rows.
    effects: dict[str, Estimate | None]
    #: The policy's, per row of the segment. None where an arm that it uses has too few rows.
    profit: Estimate | None

    @property
    def arm(self) -> str:
        """The arm that most of the segment gets."""
        return max(self.shares, key=self.shares.__getitem__)

    @classmethod
    def of(cls, held: HeldOut, allotment: Allotment, rule: str, members: Mask) -> "Segment":
        size = held.scores.mean(members.astype(np.float64))
        codes = held.experiment.arm_codes[members & (held.weights > 0)]
        counts = np.bincount(codes, minlength=len(held.arms))
        is_known = counts[[held.experiment.arm_index(arm) for arm in held.arms]]
        is_known = np.minimum(is_known, is_known[0]) >= _FEWEST_ROWS_IN_ARM
        shares = [held.average(members * share) / size.value for share in allotment.shares]
        effects = {
            arm: held.estimate(held.scores.mean(members * effect).over(size)) if known else None
            for arm, effect, known in zip(
                held.arms[1:], held.outcomes[1:] - held.outcomes[0], is_known[1:], strict=True
            )
        }
        profit = held.estimate(held.under(allotment, members * held.profits).over(size))
        is_judged = is_known[np.array(shares) > 0].all()
        by_arm = dict(zip(held.arms, shares, strict=True))
        return cls(
            rule, int(members.sum()), size.value, by_arm, effects, profit if is_judged else None
        )


@dataclass(frozen=True, repr=False)
class Segments(Result):
    """The rules come from predictions alone, so held-out outcomes can judge them fairly."""

    rows: int
    level: float
    outcome: str
    budget_per_row: float | None
    #: Those that the model expects most of come first. Every row is in one.
    segments: list[Segment]
    #: Whether an arm has too few rows, clusters or events for the intervals to hold.
    is_thin: bool = False

    @classmethod
    def of(
        cls, held: HeldOut, budget: float | None, rules: Sequence[tuple[str, Mask]]
    ) -> "Segments":
        allotment = held.allot(budget)
        hoped = (allotment.shares * held.predicted.profit).sum(axis=0)
        ranked = sorted(rules, key=lambda rule: -np.average(hoped, weights=held.weights * rule[1]))
        segments = [Segment.of(held, allotment, *rule) for rule in ranked]
        test, level = held.experiment, held.intervals.level
        return cls(len(test), level, test.outcome, budget, segments, is_thin(test))

    @property
    def frame(self) -> pl.DataFrame:
        """`rule`, `rows`, `share`, `arm`, then `profit` and each `uplift_<arm>` with their ends."""
        lines = []
        for segment in self.segments:
            line = {name: getattr(segment, name) for name in ("rule", "rows", "share", "arm")}
            effects = {f"uplift_{arm}": effect for arm, effect in segment.effects.items()}
            for name, found in {"profit": segment.profit, **effects}.items():
                ends = (None,) * 3 if found is None else (found.value, found.low, found.high)
                line |= zip((name, f"{name}_low", f"{name}_high"), ends, strict=True)
            lines.append(line)
        return pl.DataFrame(lines, schema_overrides=dict.fromkeys(list(lines[0])[4:], pl.Float64))

    @property
    def verdict(self) -> str:
        """One paragraph in plain words."""
        return self._finding() + THIN * self.is_thin

    def _finding(self) -> str:
        if len(self.segments) == 1:
            return "No simple rule tells apart rows for which the model expects different profits."
        # Looking at several segments gives chance several tries.
        bar = -NormalDist().inv_cdf((1 - self.level) / 2 / len(self.segments))
        known = [(each, each.profit) for each in self.segments if each.profit is not None]
        earning = [(each, found) for each, found in known if found.value > bar * found.stderr]
        losing = [each.rule for each, found in known if found.value < -bar * found.stderr]
        of_all = f"of the {len(self.segments)} segments"
        text = f"In none {of_all} do these rows show a clear profit."
        if earning:
            best, profit = max(earning, key=lambda pair: pair[1].value)
            text = (
                f"The policy clearly earns in {len(earning)} {of_all}, and most where "
                f"{best.rule}: {profit} per row."
            )
        return text + "".join(f" It loses money where {rule}." for rule in losing)

    def to_dict(self) -> dict[str, Any]:
        """Plain values that strict JSON can hold."""
        segments = [{**asdict(segment), "arm": segment.arm} for segment in self.segments]
        return {"verdict": self.verdict, **asdict(self), "segments": segments}

    def _blocks(self) -> list[Block]:
        blocks: list[Block] = [Prose(self.verdict)]
        for segment in self.segments:
            gets = handed_out(segment.shares)
            lines: list[Line] = [(f"effect of {arm}", e) for arm, e in segment.effects.items()]
            heading = (f"{segment.share:.0%} of the rows", "estimate", interval_name(self.level))
            blocks.append(Prose(f"Where {segment.rule}, the policy gives {gets}."))
            blocks.append(Table(heading, [*lines, ("profit per row", segment.profit)]))
        setting = f"Judged on {self.rows:,} held-out rows, {budget_phrase(self.budget_per_row)}."
        return [*blocks, Prose(f"Effects are on {self.outcome!r}. {setting}")]
