"""The timed jobs. Each yields rows that pair Liftwood with one peer."""

import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from statistics import mean

from bench import measure
from bench.measure import TREES, Measured

CRITERIA = ("cts", "kl", "chi2")


@dataclass(frozen=True)
class Row:
    peer: str
    criterion: str
    ours: Measured
    theirs: Measured
    note: str = ""

    def cells(self) -> list[str]:
        ours, theirs = self.ours, self.theirs
        cells = [self.criterion, self.peer, f"{ours.seconds:.3g} s", f"{theirs.seconds:.3g} s"]
        cells += [f"**{theirs.seconds / ours.seconds:.3g}x**"]
        cells += [f"{ours.extra_mb:.0f} / {theirs.extra_mb:.0f}"]
        cells += [
            f"{ours.leaves:.0f} / {theirs.leaves:.0f}" if ours.leaves and theirs.leaves else ""
        ]
        if ours.error and theirs.error:
            change = ours.error / theirs.error - 1
            return [*cells, f"{ours.error:.4f} / {theirs.error:.4f} ({change:+.1%})", self.note]
        return [*cells, "", self.note]


@cache
def isolated(job: Callable[..., Measured], *arguments: object) -> Measured:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def fitted(library: str, criterion: str, rows: int, seeds: int, arms: int = 2) -> Measured:
    """The mean over data sets. One is too few to compare errors on a small table."""
    runs = [
        isolated(measure.fit, library, criterion, rows, arms, seed, TREES) for seed in range(seeds)
    ]
    columns = zip(*(vars(run).values() for run in runs), strict=True)
    return Measured(*(None if None in column else mean(column) for column in columns))


def fit_rows(rows: int, seeds: int) -> Iterator[Row]:
    for criterion in CRITERIA:
        ours = fitted("liftwood", criterion, rows, seeds)
        if criterion == "cts":
            yield cts_against_causalml(ours, rows, seeds)
            # ydf has no CTS, so its faster criterion sets the pace.
            ydf = min(
                (fitted("ydf", c, rows, seeds) for c in CRITERIA[1:]), key=lambda run: run.seconds
            )
            yield Row("ydf", criterion, ours, replace(ydf, error=None), "its faster criterion")
        else:
            yield Row("ydf", criterion, ours, fitted("ydf", criterion, rows, seeds))
        yield Row("lightgbm", criterion, ours, fitted("lightgbm", "", rows, 1), "no effects")


def cts_against_causalml(ours: Measured, rows: int, seeds: int) -> Row:
    if rows < 1_000_000:
        return Row("causalml", "cts", ours, fitted("causalml", "cts", rows, seeds))
    few, some = 2, 20
    short, long = (isolated(measure.fit, "causalml", "cts", rows, 2, 0, n) for n in (few, some))
    seconds = long.seconds + (TREES - some) * (long.seconds - short.seconds) / (some - few)
    ours = replace(ours, error=isolated(measure.fit, "liftwood", "cts", rows, 2, 0, some).error)
    note = f"peer's time scaled from {few} and {some} trees; both errors at {some} trees"
    return Row("causalml", "cts", ours, replace(long, seconds=seconds), note)


def four_arm_rows() -> Iterator[Row]:
    ours, theirs = (fitted(name, "cts", 100_000, 1, arms=4) for name in ("liftwood", "econml"))
    yield Row("econml", "cts", ours, theirs, "CausalForest, another criterion")


def predict_rows() -> Iterator[Row]:
    def predicted(library: str, criterion: str) -> Measured:
        return isolated(measure.predict, library, criterion, 1_000_000, 100_000)

    for criterion in CRITERIA:
        ours = predicted("liftwood", criterion)
        yield Row("causalml", criterion, ours, predicted("causalml", criterion))
        yield Row("xgboost", criterion, ours, predicted("xgboost", ""), "no effects")


def qini_rows() -> Iterator[Row]:
    ours, theirs = (isolated(measure.qini, name, 10_000_000) for name in ("liftwood", "causalml"))
    yield Row("causalml", "", ours, theirs, "the peer gives no interval")


def boosting_rows(rows: int) -> Iterator[Row]:
    for kind, loss in {"Regressor": "squared", "Classifier": "logistic"}.items():
        ours, theirs = (
            isolated(measure.boosting, name, kind, rows) for name in ("liftwood", "lightgbm")
        )
        yield Row("lightgbm", f"Boosted{kind}", ours, theirs, f"the error is the {loss} loss")


def meta_learner_rows(rows: int) -> Iterator[Row]:
    for name in ("TLearner", "XLearner", "DRLearner", "RLearner"):
        ours = isolated(measure.effect_learner, "liftwood", name, rows)
        peers = {
            peer: isolated(measure.effect_learner, peer, name, rows)
            for peer in ("causalml", "econml")
        }
        faster = min(peers.values(), key=lambda run: run.seconds)
        for peer, theirs in peers.items():
            yield Row(peer, name, ours, theirs, "the faster peer" if theirs is faster else "")


def auto_rows(*sizes: int) -> Iterator[Row]:
    for rows in sizes:
        ours = isolated(measure.effect_learner, "liftwood", "AutoUplift", rows)
        theirs = isolated(measure.effect_learner, "econml", "CausalForestDML", rows)
        yield Row("econml", "AutoUplift", ours, theirs, f"CausalForestDML; {rows:,} rows")


JOBS: dict[str, Callable[[], Iterator[Row]]] = {
    "fit-1m": partial(fit_rows, 1_000_000, seeds=1),
    "fit-100k": partial(fit_rows, 100_000, seeds=2),
    "fit-10k": partial(fit_rows, 10_000, seeds=4),
    "fit-4-arms": four_arm_rows,
    "predict-1m": predict_rows,
    "qini-10m": qini_rows,
    "boosting": partial(boosting_rows, 200_000),
    "meta-learners": partial(meta_learner_rows, 200_000),
    "auto": partial(auto_rows, 20_000, 100_000),
}
HEADER = ["Job", "Criterion", "Peer", "Liftwood", "Peer's time", "Ratio"]
HEADER += ["Extra MB", "Leaves", "Error", "Note"]


def table(jobs: list[str]) -> Iterator[list[str]]:
    yield HEADER
    for job in jobs:
        for row in JOBS[job]():
            yield [job, *row.cells()]
