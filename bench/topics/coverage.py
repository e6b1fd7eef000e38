"""How often the 95% intervals hold the truth, and how often `compare` claims a gain.

Each row has a uniform trait x. Its effect is `slope * x`, and the judged model predicts x - 0.3,
perhaps rounded to a few levels, so every true value is a plain integral.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

import liftwood as lw
from liftwood.evaluation.contest import Record, paired_differences
from liftwood.metrics.intervals import Intervals
from liftwood.metrics.robust import robust_scores

EXPERIMENTS = 2000
CLUSTER_ROWS = 10
_THRESHOLD = 0.3
_TOP_PERCENT = 30
_GRID = 100_000


@dataclass
class Column:
    """Stands in for a fitted model, and predicts the effects that a column holds."""

    name: str
    provenance_: object
    arms_ = ("false", "true")
    goal_ = "max"
    outcome_ = "y"

    def predict_array(self, data: pl.DataFrame) -> np.ndarray:
        return data[self.name].to_numpy()


@dataclass(frozen=True)
class Design:
    rows: int = 2000
    base: float = 0.2
    slope: float = 0.3
    treated_share: float = 0.5
    score_levels: int | None = None
    noise: float | None = None
    clustered: bool = False
    confounded: bool = False
    weighted: bool = False
    adjusted: bool = True

    def predicted(self, x: np.ndarray) -> np.ndarray:
        levels = self.score_levels
        return ((np.floor(x * levels) + 0.5) / levels if levels else x) - _THRESHOLD

    def draw(self, random: np.random.Generator) -> lw.Experiment:
        size = CLUSTER_ROWS if self.clustered else 1

        def shared() -> np.ndarray:
            return np.repeat(random.random(self.rows // size), size)

        x = shared()
        chance = 0.15 + 0.7 * x if self.confounded else np.full(self.rows, self.treated_share)
        treated = shared() < chance
        mean = self.base * (0.5 + x) + treated * self.slope * x
        if self.clustered:
            mean += self.base * (shared() - 0.5)
        noisy = mean + (self.noise or 0) * random.normal(size=self.rows)
        columns = {
            "x": x,
            "arm": treated,
            "y": noisy if self.noise else random.random(self.rows) < mean,
            "model": self.predicted(x),
            "rival": shared() - _THRESHOLD,
            "cluster": np.arange(self.rows) // size,
        }
        return lw.Experiment(
            pl.DataFrame(columns),
            treatment="arm",
            outcome="y",
            features=["x"],
            cluster="cluster" if self.clustered else None,
            propensity={True: chance} if self.confounded else "constant",
            weight=random.exponential(size=self.rows) if self.weighted else None,
        )

    def truths(self) -> dict[str, float]:
        shares = (np.arange(_GRID) + 0.5) / _GRID
        predicted = self.predicted(1 - shares)
        # Tied rows share their mean effect, which is linear in the prediction.
        effects = self.slope * (predicted + _THRESHOLD)
        area, top = np.mean(effects * (0.5 - shares)), effects[shares < _TOP_PERCENT / 100]
        gain = np.mean(effects * (predicted > 0))
        return {
            "average effect": effects.mean(),
            "Qini": area,
            "AUUC": area,
            "AUTOC": np.mean(effects * (-np.log(shares) - 1)),
            "effect in the top 30%": top.mean(),
            "second decile": effects[(shares > 0.1) & (shares < 0.2)].mean(),
            "calibration, average": effects.mean() / predicted.mean(),
            "calibration, slope": self.slope,
            "Qini curve at 30%": top.sum() / _GRID,
            "uplift curve at 30%": top.sum() / _GRID,
            "modified curve at 30%": self.base + top.sum() / _GRID,
            "policy value": self.base + gain,
            "policy value, plain": self.base + gain,
            "`metrics.policy_value`": self.base + gain,
            "gain over the best offer": gain - effects.mean(),
            "paired policy values": gain - (1 - _THRESHOLD) * effects.mean(),
            "paired Qini": area,
        }

    def intervals(self, test: lw.Experiment, train: lw.Experiment) -> list[tuple[float, float]]:
        """In the order of `truths`."""
        found = lw.evaluate(Column("model", train.provenance), test, adjust=self.adjusted)
        # The part of `compare` that pairs two models, without its baseline and curves.
        scores, arm = robust_scores(test, adjust=self.adjusted), "true"
        records = {
            name: Record.of(test.frame[name].to_numpy()[:, None], test, scores)
            for name in ("model", "rival")
        }
        (pair,) = paired_differences(records, Intervals(test, 0.95))
        curves = (found.qini_curve[arm], found.uplift_curve[arm], found.modified_uplift_curve)
        points = [(curve, curve.share.index(_TOP_PERCENT / 100)) for curve in curves]
        estimates = [
            *(each[arm] for each in (found.average_effect, found.qini, found.auuc, found.autoc)),
            found.top_uplift[arm],
            found.deciles[arm][1].observed,
            found.calibration[arm].average,
            found.calibration[arm].slope,
            *(lw.Estimate(0, 0, curve.low[at], curve.high[at]) for curve, at in points),
            found.policy_value,
            found.plain_policy_value,
            lw.metrics.policy_value(test, test.frame["model"] > 0),
            found.personalising_gain,
            pair.policy_value,
            pair.qini,
        ]
        return [(e.low, e.high) if e else (np.nan, np.nan) for e in estimates]


DESIGNS = {
    "plain": Design(),
    "no effect": Design(slope=0, adjusted=False),
    "rare": Design(rows=10_000, base=0.03, slope=0.03, treated_share=0.85, adjusted=False),
    "ties": Design(score_levels=4, adjusted=False),
    "clusters": Design(clustered=True, adjusted=False),
    "propensities": Design(confounded=True),
    "weights": Design(weighted=True, adjusted=False),
    "little noise": Design(slope=2, noise=0.05, treated_share=0.7),
    "few clusters": Design(rows=400, noise=0.1, clustered=True),
}


def covered(design: Design, experiments: int) -> dict[str, float]:
    """For each kind of interval, the share that held the truth, of those that could be given."""
    random, truths = np.random.default_rng(0), design.truths()
    train, values = design.draw(random), np.array(list(truths.values()))
    ends = np.array([design.intervals(design.draw(random), train) for _ in range(experiments)])
    held = (ends[..., 0] <= values) & (values <= ends[..., 1])
    return dict(zip(truths, held.sum(axis=0) / np.isfinite(ends[..., 0]).sum(axis=0), strict=True))


def coverage() -> Iterator[list[str]]:
    yield ["Interval", *DESIGNS]
    found = [covered(design, EXPERIMENTS) for design in DESIGNS.values()]
    for kind in found[0]:
        yield [kind, *(f"{100 * shares[kind]:.1f}" for shares in found)]


def two_groups(rows: int, effect: float, seed: int) -> lw.Experiment:
    """A base rate of 20%, which treatment moves up for half of the rows and down for the rest."""
    random = np.random.default_rng(seed)
    x, treated = random.normal(size=(5, rows)), random.random(rows) < 0.5
    y = random.random(rows) < 0.2 + treated * effect * np.sign(x[0])
    frame = pl.DataFrame(x.T).with_columns(arm=treated, y=y)
    return lw.Experiment(frame, treatment="arm", outcome="y", exclude=[], propensity="constant")


def claims(rows: int, effect: float, experiments: int) -> tuple[float, float]:
    """How often `compare` says that personalising pays, and how often it claims anything."""
    # Forests never shrink to a constant, so each is a real chance of a false claim.
    models = [
        lw.UpliftForest(kind, n_estimators=10, max_depth=3) for kind in ("euclidean", "kl", "cts")
    ]
    results = (lw.compare(models, two_groups(rows, effect, seed)) for seed in range(experiments))
    found = np.mean([(r.personalising_pays, r.leader is not None) for r in results], axis=0)
    return found[0], found[1]


def verdicts() -> Iterator[list[str]]:
    yield ["Effect", "Rows", "Experiments", "Personalising pays", "Any claim"]
    for name, rows, effect, count in [("none", 2000, 0, 500), ("±5 points", 50_000, 0.05, 50)]:
        shares = claims(rows, effect, count)
        yield [name, f"{rows:,}", f"{count:,}", *(f"{share:.1%}" for share in shares)]


JOBS = {"coverage": coverage, "verdicts": verdicts}
