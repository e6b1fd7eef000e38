"""What `compare` found."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from liftwood.evaluation.display import Block, Grid, Prose, Result, figure
from liftwood.evaluation.single_offers import direction
from liftwood.evaluation.wording import THIN, Wording, judged_on, listed, single_offer
from liftwood.experiment.goals import sign_of
from liftwood.metrics import Estimate
from liftwood.metrics.bands import Curve
from liftwood.metrics.estimate import interval_name

RESPONSE = "response model"
_MOST_PAIRS_SHOWN = 10


@dataclass(frozen=True)
class Standing:
    """One model's figures. Their intervals hold for it alone; the two flags hold for all models."""

    #: The mean outcome if everyone got the arm that the model recommends.
    policy_value: Estimate
    #: That less the value of a constant effect, which gives everyone the best single arm.
    personalising_gain: Estimate
    #: The mean over the treated arms. A constant effect has 0.
    qini: Estimate
    #: Whether `personalising_gain` is clearly a gain.
    pays: bool
    #: Whether `qini` is clearly above 0.
    ranks: bool
    qini_curve: dict[str, Curve]
    modified_uplift_curve: Curve


@dataclass(frozen=True)
class Difference:
    """The first model's figures less the second's, paired on the same rows."""

    first: str
    second: str
    policy_value: Estimate
    qini: Estimate


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    """Several models on the same held-out rows. Policy values keep the outcome's own sign."""

    rows: int
    #: The rows that the response model, and any model that came unfitted, learned from.
    fitted_rows: int
    outcome: str
    is_binary: bool
    goal: str
    arms: list[str]
    level: float
    #: Whether an arm has too few rows, clusters or events for the intervals to hold.
    is_thin: bool
    best_single_arm: str
    best_single_value: Estimate
    #: By name, with the response model last.
    standings: dict[str, Standing]
    #: One for each pair.
    differences: list[Difference]
    #: "policy_value" if personalising pays, else "qini" if a ranking beats chance, else None.
    decided_by: str | None
    #: The best by that figure.
    leader: str | None
    #: The models that the leader does not clearly beat.
    tied: list[str]
    #: The models as they were judged, by name.
    models: dict[str, Any] = field(compare=False)

    @property
    def personalising_pays(self) -> bool:
        """Whether some model clearly beats every single arm, before any costs."""
        return self.decided_by == "policy_value"

    @property
    def winner(self) -> str | None:
        """The model that clearly beats all others and both baselines, if there is one."""
        return None if self.tied else self.leader

    @property
    def verdict(self) -> str:
        """One paragraph in plain words."""
        return self._on_personalising() + THIN * self.is_thin

    def _on_personalising(self) -> str:
        best, leader = single_offer(self.best_single_arm, self.arms[0]), self.leader
        if leader is not None and self.personalising_pays:
            gain = self.standings[leader].personalising_gain
            change = Wording(self.outcome, self.is_binary).change(gain)
            return (
                f"Personalising pays. Compared with {best}, the best single choice, following "
                f"{leader!r} would {change}. {self._on_rivals(leader)}"
            )
        lead = f"On this evidence personalising does not pay: no model clearly beats {best}."
        gains = [standing.personalising_gain for standing in self.standings.values()]
        if any(direction(gain, sign_of(self.goal)) > 0 for gain in gains):
            lead += f" A lead like the best one here can be luck among {len(gains)} models."
        if leader is None:
            return f"{lead} None clearly ranks the rows better than chance, so the models tie."
        return (
            f"{lead} But {leader!r} can tell who responds most, which counts where offers cost "
            f"money or a budget is limited. {self._on_rivals(leader)}"
        )

    def _on_rivals(self, leader: str) -> str:
        if not self.tied:
            return "It clearly beats every other model" + (
                "." if leader == RESPONSE else ", and a plain response model too."
            )
        said = f"It ties with {listed(self.tied)}: the differences could be chance."
        if RESPONSE in (leader, *self.tied):
            return f"{said} So nothing shows that an uplift model beats a plain response model."
        return f"{said} It clearly beats a plain response model."

    def to_dict(self) -> dict[str, Any]:
        """Plain values that strict JSON can hold, without the models."""
        found = asdict(replace(self, models={}))
        del found["models"]
        summary = {"personalising_pays": self.personalising_pays, "winner": self.winner}
        return {"verdict": self.verdict} | summary | found

    def _blocks(self) -> list[Block]:
        interval = interval_name(self.level)
        heading = (f"mean {self.outcome}", "over constant", interval, "Qini", interval)
        rows = [
            (f"  {name}", figure(s.policy_value)[0], *figure(s.personalising_gain), *figure(s.qini))
            for name, s in self.standings.items()
        ]
        rows.append(("  constant effect", figure(self.best_single_value)[0], "0", "", "0", ""))
        shown = self.differences
        if len(shown) > _MOST_PAIRS_SHOWN:
            shown = [
                pair for pair in shown if (self.leader or RESPONSE) in (pair.first, pair.second)
            ]
        pairs = [
            (f"  {pair.first} - {pair.second}", *figure(pair.policy_value), *figure(pair.qini))
            for pair in shown
        ]
        summary = (
            f"{judged_on(self.rows, self.outcome, self.goal, 'Qini')} The response model, and any "
            f"model that came unfitted, learned from {self.fitted_rows:,} other rows. A constant "
            f"effect means {single_offer(self.best_single_arm, self.arms[0])}."
        )
        return [
            Prose(self.verdict),
            Prose(summary),
            Grid(("Following", *heading), rows),
            Grid(("Paired differences", heading[0], *heading[2:]), pairs),
        ]
