"""What `check` found."""

from dataclasses import asdict, dataclass, field
from typing import Any

import polars as pl

from liftwood.evaluation.display import Block, Grid, Prose, Result, three_digits

_MOST_FEATURES_SHOWN = 12


@dataclass(frozen=True)
class Finding:
    #: "sample ratio", "balance", "leak", "overlap", "size" or "column".
    kind: str
    #: Whether it makes the experiment unsound. Otherwise it is a caution.
    is_serious: bool
    message: str
    columns: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Balance:
    feature: str
    #: The largest difference of an arm from the control, in standard deviations.
    difference: float
    arm: str
    #: What differs: "ranks", "missing" or a level.
    of: str


@dataclass(frozen=True)
class ArmSummary:
    rows: int
    #: As many equal rows as would give the precision of the weighted ones.
    effective_rows: float
    share: float
    #: By the design or the given propensities; None if there are neither.
    expected_share: float | None
    least_chance: float
    most_chance: float
    mean_outcome: float


@dataclass(frozen=True, repr=False)
class Soundness(Result):
    """Passing proves nothing: it only means that these checks found no fault."""

    rows: int
    outcome: str
    level: float
    power: float
    #: Control first.
    arms: dict[str, ArmSummary]
    #: Of the arms' sizes against the expected shares; None if there are none.
    sample_ratio_p_value: float | None
    #: For each treated arm, the smallest average effect that would be found with `power`.
    detectable_effect: dict[str, float | None]
    #: Worst first.
    balance: list[Balance]
    #: Serious ones first.
    findings: list[Finding]

    @property
    def is_sound(self) -> bool:
        """Whether no finding is serious."""
        return not any(finding.is_serious for finding in self.findings)

    @property
    def suspects(self) -> list[str]:
        """The columns that predict the arm or give the outcome away."""
        about = [found for found in self.findings if found.kind in ("balance", "leak")]
        return list(dict.fromkeys(name for found in about for name in found.columns))

    @property
    def features(self) -> pl.DataFrame:
        """`balance` as a frame."""
        schema = {"feature": str, "difference": float, "arm": str, "of": str}
        return pl.DataFrame([asdict(row) for row in self.balance], schema=schema)

    @property
    def verdict(self) -> str:
        """One paragraph in plain words."""
        serious = sum(finding.is_serious for finding in self.findings)
        if serious:
            return (
                f"The experiment is not sound: {_counted(serious, 'problem')} could bias what is "
                "learned from it."
            )
        cautions = f", with {_counted(len(self.findings), 'caution')}" * bool(self.findings)
        return (
            f"The experiment looks sound{cautions}. Still, only you can know that every feature "
            "was measured before treatment."
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain values that strict JSON can hold."""
        summary = {"verdict": self.verdict, "is_sound": self.is_sound, "suspects": self.suspects}
        return summary | asdict(self)

    def _blocks(self) -> list[Block]:
        findings = [
            Prose(f"{'Problem' if found.is_serious else 'Caution'}: {found.message}")
            for found in self.findings
        ]
        ratio = (
            "The arms' sizes were not tested: state the intended shares with design= (--design)."
        )
        if self.sample_ratio_p_value is not None:
            ratio = (
                f"The arms' sizes against the expected ones: p = {self.sample_ratio_p_value:.2g}."
            )
        sizes = Prose(
            f"{ratio} An average effect of the detectable size shows in a {self.level * 100:g}% "
            f"interval {self.power * 100:g}% of the time. A difference in effect between two "
            "halves of the rows must be twice as large."
        )
        return [Prose(self.verdict), *findings, self._arm_grid(), sizes, *self._balance_blocks()]

    def _arm_grid(self) -> Grid:
        arms, effects = self.arms.values(), map(self.detectable_effect.get, self.arms)
        columns = {
            "Arm": [f"  {name}" for name in self.arms],
            "rows": [f"{arm.rows:,}" for arm in arms],
            "share": [f"{arm.share:.1%}" for arm in arms],
            "expected": [f"{arm.expected_share:.1%}" if arm.expected_share else "" for arm in arms],
            "chances": [
                f"{arm.least_chance:.3f} to {arm.most_chance:.3f}"
                * (arm.least_chance < arm.most_chance)
                for arm in arms
            ],
            "count as": [
                f"{arm.effective_rows:,.0f}" * (round(arm.effective_rows) != arm.rows)
                for arm in arms
            ],
            f"mean {self.outcome}": [three_digits(arm.mean_outcome) for arm in arms],
            "detectable effect": [three_digits(effect) if effect else "" for effect in effects],
        }
        filled = {heading: cells for heading, cells in columns.items() if any(cells)}
        return Grid(list(filled), list(zip(*filled.values(), strict=True)))

    def _balance_blocks(self) -> list[Block]:
        if not self.balance:
            return []
        shown = self.balance[:_MOST_FEATURES_SHOWN]
        rows = [(f"  {row.feature}", row.of, row.arm, f"{row.difference:+z.3f}") for row in shown]
        hidden = len(self.balance) - len(shown)
        note = "Differences from the control are in standard deviations; 0.1 starts to matter."
        note += f" Left out, with less: {_counted(hidden, 'feature')}." * bool(hidden)
        return [Grid(("Balance", "of", "in", "difference"), rows, left=3), Prose(note)]


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
