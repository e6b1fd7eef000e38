"""Average effects and instruments: published data, coverage, and time beside DoubleML."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

import liftwood as lw
from bench.data import public_file
from bench.forests import THREADS
from bench.measure import Measured, timed
from bench.speed import isolated

SIMULATIONS = 2000
ADJUSTED = ("aipw", "tmle", "dml", "matching")
PENSION_FEATURES = ["age", "inc", "educ", "fsize", "marr", "twoearn", "db", "pira", "hown"]
_LIBRARIES = ("liftwood", "doubleml")
_CLUSTER_ROWS = 10
_TRUTH_ROWS = 2_000_000
#: A method, a population and an arm.
Key = tuple[str, str, int]


@dataclass(frozen=True)
class Design:
    """The first three features drive both the arm and the outcome, and not only in lines."""

    rows: int = 2500
    arms: int = 2
    features: int = 5
    is_binary: bool = False
    is_clustered: bool = False

    def laws(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each arm's chance and mean outcome, as arms x rows."""
        pulls = [0 * x[0], 0.7 * x[0] + 0.6 * (x[1] > 0) - 0.5, 0.5 * x[2] - 0.4 * x[0]]
        odds = np.exp(pulls[: self.arms])
        baseline = x[0] + np.tanh(2 * x[1]) + 0.3 * x[2] ** 2 + 0.3 * x[0] * x[3]
        effects = [0 * x[0], 1 + 0.5 * x[0], 2 - 0.5 * (x[2] > 0)]
        means = baseline + np.array(effects[: self.arms])
        return odds / odds.sum(axis=0), 1 / (1 + np.exp(2 - means)) if self.is_binary else means

    def draw(self, seed: int) -> pl.DataFrame:
        random, size = np.random.default_rng(seed), _CLUSTER_ROWS if self.is_clustered else 1
        groups = np.arange(self.rows) // size
        x = random.standard_normal((self.features, self.rows))
        x[:3] = x[:3, groups]
        chances, means = self.laws(x)
        arm = (random.random(self.rows)[groups] > chances.cumsum(axis=0)[:-1]).sum(axis=0)
        y = means[arm, np.arange(self.rows)]
        if self.is_binary:
            y = 1.0 * (random.random(self.rows) < y)
        else:
            y = y + random.standard_normal(self.rows)
            y += random.standard_normal(self.rows)[groups] * self.is_clustered
        return pl.DataFrame({f"x{at}": each for at, each in enumerate(x)}).with_columns(
            arm=arm, y=y, group=groups
        )

    def experiment(self, table: pl.DataFrame) -> lw.Experiment:
        return lw.Experiment(
            table,
            treatment="arm",
            control=0,
            outcome="y",
            features=table.columns[: self.features],
            propensity="estimate",
            cluster="group" if self.is_clustered else None,
        )

    def truths(self) -> dict[Key, float]:
        """Double machine learning weighs by overlap."""
        chances, means = self.laws(np.random.default_rng(0).standard_normal((4, _TRUTH_ROWS)))
        found = {}
        for arm in range(1, self.arms):
            effects, overlap = means[arm] - means[0], 1 / (1 / chances[0] + 1 / chances[arm])
            for method in ADJUSTED:
                weights = overlap if method == "dml" else None
                found[method, "everyone", arm] = np.average(effects, weights=weights)
                found[method, "treated", arm] = np.average(effects, weights=chances[arm])
        return found


DESIGNS = {
    "two arms": (Design(), SIMULATIONS),
    "three arms": (Design(arms=3), SIMULATIONS),
    "a rate": (Design(is_binary=True), SIMULATIONS // 4),
    "250 clusters": (Design(is_clustered=True), SIMULATIONS // 4),
}


def hits(design: Design, truths: dict[Key, float], seed: int) -> list[bool]:
    """Whether each truth lies in its interval, in one simulation."""
    with warnings.catch_warnings(action="ignore"):
        experiment = design.experiment(design.draw(seed))
        questions = {key[:2] for key in truths}
        found = {(each, on): lw.average_effect(experiment, each, on=on) for each, on in questions}
    estimates = (found[method, on][str(arm)] for method, on, arm in truths)
    pairs = zip(estimates, truths.values(), strict=True)
    return [bool(each.low <= truth <= each.high) for each, truth in pairs]


def covered(design: Design, simulations: int) -> dict[Key, float]:
    truths = design.truths()
    found = [hits(design, truths, seed) for seed in range(1, simulations + 1)]
    return dict(zip(truths, np.mean(found, axis=0), strict=True))


def effect_coverage() -> Iterator[list[str]]:
    yield ["Design", "Simulations", "On", *ADJUSTED]
    for name, (design, simulations) in DESIGNS.items():
        shares, arms = covered(design, simulations), range(1, design.arms)
        for on in ("everyone", "treated"):
            cells = (", ".join(f"{shares[each, on, arm]:.1%}" for arm in arms) for each in ADJUSTED)
            yield [name, f"{simulations:,}", on, *cells]


def published_effects() -> Iterator[list[str]]:
    methods = ("difference", *ADJUSTED)
    yield ["Data", *methods]

    def cells(experiment: lw.Experiment, on: str) -> list[str]:
        found = (lw.average_effect(experiment, method, on=on)["1"] for method in methods)
        return [f"{each.value:,.0f} ({each.stderr:,.0f})" for each in found]

    warnings.simplefilter("ignore", lw.LiftwoodWarning)
    if path := public_file("lalonde.csv.gz"):
        for sample in ("nsw", "cps", "psid"):
            rows = lw.scan(path).filter((pl.col("sample") == sample) | (pl.col("treat") == 1))
            propensity = None if sample == "nsw" else "estimate"
            experiment = lw.Experiment(
                rows, treatment="treat", outcome="re78", exclude="sample", propensity=propensity
            )
            yield [f"LaLonde, {sample}", *cells(experiment, "treated")]
    if path := public_file("pension_401k.csv.gz"):
        roles = {"treatment": "e401", "outcome": "net_tfa", "features": PENSION_FEATURES}
        yield ["401(k)", *cells(lw.Experiment(path, **roles, propensity="estimate"), "everyone")]


def _liftwood(design: Design, table: pl.DataFrame, method: str) -> Callable[[], float]:
    """From the bare frame, with the propensities."""
    return lambda: lw.average_effect(design.experiment(table), method)["1"].value


def _doubleml(design: Design, table: pl.DataFrame, method: str) -> Callable[[], float]:
    """With its default five folds, on LightGBM's defaults."""
    import doubleml
    from lightgbm import LGBMClassifier, LGBMRegressor

    x, y, arm = table[:, : design.features].to_numpy(), table["y"], table["arm"]
    kind = doubleml.DoubleMLPLR if method == "dml" else doubleml.DoubleMLIRM
    settings = {"n_jobs": THREADS, "verbose": -1}

    def job() -> float:
        data = doubleml.DoubleMLData.from_arrays(x, y.to_numpy(), arm.to_numpy())
        return kind(data, LGBMRegressor(**settings), LGBMClassifier(**settings)).fit().coef[0]

    return job


def estimating(library: str, method: str, rows: int) -> Measured:
    prepare = {"liftwood": _liftwood, "doubleml": _doubleml}[library]
    design, small, values = Design(rows, features=30), Design(500, features=30), []
    with warnings.catch_warnings(action="ignore"):
        prepare(small, small.draw(0), method)()
        job = prepare(design, design.draw(1), method)
        measured = timed(lambda: values.append(job()))
    return replace(measured, error=abs(values[0] - design.truths()[method, "everyone", 1]))


def effect_speed() -> Iterator[list[str]]:
    yield ["Rows", "Method", "Liftwood", "DoubleML", "Ratio", "Error"]
    for rows in (10_000, 200_000):
        for method in ("dml", "aipw"):
            ours, theirs = (isolated(estimating, name, method, rows) for name in _LIBRARIES)
            times = (f"{ours.seconds:.3g} s", f"{theirs.seconds:.3g} s")
            ratio = f"**{theirs.seconds / ours.seconds:.2g}x**"
            yield [f"{rows:,}", method, *times, ratio, f"{ours.error:.3f} / {theirs.error:.3f}"]


JOBS = {
    "effect-coverage": effect_coverage,
    "effect-speed": effect_speed,
    "published-effects": published_effects,
}
