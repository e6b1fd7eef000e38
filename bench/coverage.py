"""How often the 95% intervals hold the truth: `python bench/coverage.py [experiments]`.

Each row has a uniform trait x. Its effect is `slope * x` and its score is x, perhaps rounded
down to a few levels, so every true value has a closed form.
"""

import sys
from dataclasses import dataclass

import numpy as np
import polars as pl

from liftwood import metrics
from liftwood.experiment import Experiment

TOP_SHARE = 0.3
CLUSTER_ROWS = 10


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

    def draw(self, random):
        """An experiment with the columns `score` and `policy`."""
        size = CLUSTER_ROWS if self.clustered else 1

        def shared():
            return np.repeat(random.random(self.rows // size), size)

        x = shared()
        chance = 0.15 + 0.7 * x if self.confounded else np.full(self.rows, self.treated_share)
        treated = shared() < chance
        mean = self.base * (0.5 + x) + treated * self.slope * x
        if self.clustered:
            mean += self.base * (shared() - 0.5)
        noisy = mean + (self.noise or 0) * random.normal(size=self.rows)
        columns = {
            "arm": treated,
            "y": noisy if self.noise else random.random(self.rows) < mean,
            "score": np.floor(x * self.score_levels) if self.score_levels else x,
            "policy": x > 0.5,
            "cluster": np.arange(self.rows) // size,
        }
        return Experiment(
            pl.DataFrame(columns),
            treatment="arm",
            outcome="y",
            cluster="cluster" if self.clustered else None,
            propensity={True: chance} if self.confounded else None,
            weight=random.exponential(size=self.rows) if self.weighted else None,
        )

    def truths(self):
        edges = np.linspace(0, 1, (self.score_levels or 10_000) + 1)
        gains = self.slope * (edges - edges**2 / 2)
        area = np.trapezoid(gains, edges) - gains[-1] / 2
        top = np.interp(TOP_SHARE, edges, gains) / TOP_SHARE
        return [area, area, top, self.base + self.slope * 3 / 8]


DESIGNS = {
    "plain": Design(),
    "no effect": Design(slope=0),
    "3% base rate, 85% treated": Design(rows=10_000, base=0.03, slope=0.03, treated_share=0.85),
    "four tied scores": Design(score_levels=4),
    "200 clusters of 10": Design(clustered=True),
    "propensities from 0.15 to 0.85": Design(confounded=True),
    "exponential weights": Design(weighted=True),
    "continuous, little noise": Design(slope=2, noise=0.05, treated_share=0.7),
}


def errors(design, experiments):
    """Standard errors from the truth: a row per experiment, for Qini, AUUC, top and policy."""
    random, truths, found = np.random.default_rng(0), design.truths(), []
    for _ in range(experiments):
        experiment = design.draw(random)
        estimates = [
            metrics.qini(experiment, "score"),
            metrics.auuc(experiment, "score"),
            metrics.uplift_at(experiment, "score", TOP_SHARE),
            metrics.policy_value(experiment, "policy"),
        ]
        found.append([(e.value - t) / e.stderr for e, t in zip(estimates, truths, strict=True)])
    return np.array(found)


if __name__ == "__main__":
    # Too few clusters for a normal interval, to show by how much it falls short.
    DESIGNS["40 clusters of 10"] = Design(rows=400, noise=0.1, clustered=True)
    experiments = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    print("| Design | Rows | `qini` | `auuc` | `uplift_at` | `policy_value` |")
    print("|---|---|---|---|---|---|")
    for name, design in DESIGNS.items():
        covered = (np.abs(errors(design, experiments)) <= 1.959964).mean(axis=0)
        print(f"| {name} | {design.rows:,} | {' | '.join(f'{c:.1%}' for c in covered)} |")
