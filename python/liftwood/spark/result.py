"""What `spark.evaluate` found."""

from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from liftwood.evaluation.display import Block, Line, Result, Table
from liftwood.experiment.goals import better_way
from liftwood.metrics import Estimate
from liftwood.metrics.estimate import interval_name


@dataclass(frozen=True, repr=False, eq=False)
class SparkEvaluation(Result):
    """A model's results on held-out rows. The dicts are keyed by arm.

    Higher is better for `qini` and `auuc`. Every other figure keeps the outcome's own sign.
    """

    rows: int
    outcome: str
    goal: str
    #: Control first.
    arms: list[str]
    level: float
    average_effect: dict[str, Estimate]
    qini: dict[str, Estimate]
    auuc: dict[str, Estimate]
    #: The mean outcome if everyone got the arm, the control included.
    arm_value: dict[str, Estimate]
    recommended_share: dict[str, float]
    #: The mean outcome if everyone got the arm that the model recommends.
    policy_value: Estimate
    #: `policy_value` less the control's `arm_value`, paired on the same rows.
    policy_gain: Estimate
    #: Columns `share` and `gain`, as `metrics.qini_curve` and `metrics.uplift_curve` give them.
    qini_curves: dict[str, pl.DataFrame]
    uplift_curves: dict[str, pl.DataFrame]

    def to_dict(self) -> dict[str, Any]:
        """Plain values that strict JSON can hold."""
        plain = asdict(self)
        for name in ("qini_curves", "uplift_curves"):
            plain[name] = {arm: it.to_dict(as_series=False) for arm, it in plain[name].items()}
        return plain

    def _blocks(self) -> list[Block]:
        columns, control = ("estimate", interval_name(self.level)), self.arms[0]
        figures = {"average effect": self.average_effect, "Qini": self.qini, "AUUC": self.auuc}
        policies: list[Line] = [(f"{arm} for all", it) for arm, it in self.arm_value.items()]
        policies += [("the model's recommendations", self.policy_value)]
        policies += [(f"  change from {control}", self.policy_gain)]
        return [
            f"Judged on {self.rows:,} held-out rows. A {better_way(self.goal)} {self.outcome!r} "
            "is better, as are a higher Qini and AUUC.",
            *(
                Table(
                    (f"{arm} against {control}", *columns),
                    [(name, by_arm[arm]) for name, by_arm in figures.items()],
                )
                for arm in self.arms[1:]
            ),
            Table((f"Mean {self.outcome} with", *columns), policies),
        ]
