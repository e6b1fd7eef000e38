"""The data on which accuracy is judged."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import polars as pl

import liftwood as lw
from bench.data import public_file
from liftwood.datasets import make_cts, make_nie_wager, make_rare_campaign

TEST_ROWS = 20_000
_TEST_SEED = 1_000


@dataclass(frozen=True)
class Sample:
    #: Never fitted on, since it may hold true propensities and would share fits between models.
    source: lw.Experiment
    #: The features and `true_uplift_<arm>`.
    test: pl.DataFrame
    confounded: bool

    def experiment(self) -> lw.Experiment:
        source = self.source
        return lw.Experiment(
            source.frame.select(*source.features, source.treatment, source.outcome),
            treatment=source.treatment,
            control=source.control,
            outcome=source.outcome,
            features=source.features,
            propensity="estimate" if self.confounded else "constant",
        )

    def test_features(self) -> pl.DataFrame:
        return self.test.select(self.source.features)

    def by_arm(self, frame: pl.DataFrame, pattern: str) -> np.ndarray:
        """The columns that `pattern` names, one for each treated arm."""
        return frame.select(pattern.format(arm) for arm in self.source.arms[1:]).to_numpy()

    def effects(self) -> np.ndarray:
        return self.by_arm(self.test, "true_uplift_{}")


@dataclass(frozen=True)
class Simulation:
    name: str
    make: Callable[[int, int], lw.Experiment]
    size: int
    test_size: int = TEST_ROWS
    confounded: bool = False
    seeds: range = range(5)
    skipped = None

    @lru_cache(maxsize=1)  # noqa: B019 (the tasks live as long as the process)
    def sample(self, seed: int) -> Sample:
        with warnings.catch_warnings(action="ignore", category=lw.LiftwoodWarning):
            train, test = self.make(self.size, seed), self.make(self.test_size, _TEST_SEED + seed)
        return Sample(train, test.frame, self.confounded)


class Ihdp:
    """Real features and simulated outcomes (Hill 2011), judged on the training rows as is usual."""

    name = "IHDP"
    seeds = range(1, 21)

    @property
    def skipped(self) -> str | None:
        found = public_file("ihdp.parquet")
        return None if found else "LIFTWOOD_DATA does not name a folder with ihdp.parquet"

    def sample(self, seed: int) -> Sample:
        table = pl.read_parquet(public_file("ihdp.parquet")).filter(replication=seed)
        features = [f"x{number}" for number in range(1, 26)]
        source = lw.Experiment(table, treatment="treatment", outcome="y", features=features)
        test = table.with_columns(true_uplift_1=pl.col("mu1") - pl.col("mu0"))
        return Sample(source, test, confounded=True)


Task = Simulation | Ihdp

NIE_WAGER = {
    design: Simulation(design, partial(make_nie_wager, design), 20_000, confounded=design != "B")
    for design in "ABCD"
}
CTS = Simulation("CTS", make_cts, 5_000, TEST_ROWS // 4)
RARE_CAMPAIGN = Simulation("Rare campaign", make_rare_campaign, 100_000)
CTS_PAPER = Simulation("CTS paper", make_cts, 32_000, TEST_ROWS // 4, seeds=range(3))
ACCURACY_TASKS: list[Task] = [*NIE_WAGER.values(), CTS, RARE_CAMPAIGN, Ihdp()]
