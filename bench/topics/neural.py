"""The neural models beside causalml's JAX ones, on IHDP, and alone on a large table."""

import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib import import_module

import numpy as np
import polars as pl

import liftwood as lw
from bench.data import public_file, simulate
from bench.speed import isolated
from bench.tasks import Ihdp

REPLICATIONS = range(1, 51)
NETWORKS = ("TARNet", "DragonNet", "CEVAE")
#: causalml has no TARNet, so its DragonNet stands in.
PEERS = {"DragonNet": ("TARNet", "DragonNet"), "CEVAE": ("CEVAE",)}
_TIMED_REPLICATIONS = (1, 2)
_TEST_SHARE = 0.1
#: Of the rest, which makes the usual split of 63/27/10.
_VALIDATION_SHARE = 0.3
_PEER_PACKAGES = ("causalml", "flax", "jax", "optax")
_LARGE_ROWS = 100_000

#: A fitted model, as a function from features to effects.
Effects = Callable[[np.ndarray], np.ndarray]
Table = Iterator[list[str]]


@dataclass(frozen=True)
class Split:
    x: np.ndarray
    arms: np.ndarray
    outcomes: np.ndarray
    test_x: np.ndarray
    truth: np.ndarray

    @classmethod
    def of_ihdp(cls, replication: int) -> "Split":
        table = pl.read_parquet(public_file("ihdp.parquet")).filter(replication=replication)
        order = np.random.default_rng(replication).permutation(table.height)
        test, rest = (table[rows] for rows in np.split(order, [round(_TEST_SHARE * len(order))]))
        x, test_x = (part.select(r"^x\d+$").to_numpy() for part in (rest, test))
        truth = (test["mu1"] - test["mu0"]).to_numpy()
        return cls(x, rest["treatment"].to_numpy(), rest["y"].to_numpy(), test_x, truth)


def fit_liftwood(network: str, split: Split) -> Effects:
    model = getattr(lw.neural, network)(validation_share=_VALIDATION_SHARE)
    model.fit(split.x, split.outcomes, treatment=split.arms, propensity="estimate")
    return model.predict_array


def fit_causalml(network: str, split: Split) -> Effects:
    """With its defaults, on a standardised outcome, without which its DragonNet can diverge."""
    from causalml.inference import jax as peers

    spread = split.outcomes.std()
    rows = {"X": split.x, "treatment": split.arms}
    rows["y"] = (split.outcomes - split.outcomes.mean()) / spread
    if network == "CEVAE":
        model = peers.CEVAE()
        predict = model.predict
    else:
        model = peers.DragonNet(val_split=_VALIDATION_SHARE, verbose=False)
        predict = model.predict_tau
    with warnings.catch_warnings(action="ignore"):
        model.fit(**rows)
    return lambda x: spread * predict(x).ravel()


def liftwood_effects(network: str, split: Split) -> np.ndarray:
    return fit_liftwood(network, split)(split.test_x)


def causalml_effects(network: str, split: Split) -> np.ndarray:
    from bench.kept import kept

    def compute() -> np.ndarray:
        return fit_causalml(network, split)(split.test_x)

    return kept(f"IHDP-{network}", vars(split), _PEER_PACKAGES, compute)


def _on_ihdp(table: Callable[[], Table]) -> Table:
    reason = Ihdp().skipped
    return iter([["Skipped"], [reason]]) if reason else table()


def accuracy() -> Table:
    yield ["Network", "Finite", "Root PEHE: mean", "median", "Error of the average: mean", "median"]
    splits = [Split.of_ihdp(replication) for replication in REPLICATIONS]
    methods = {network: partial(liftwood_effects, network) for network in NETWORKS}
    methods |= {f"causalml {network}": partial(causalml_effects, network) for network in PEERS}
    for name, effects_of in methods.items():
        gaps = np.array([effects_of(split) - split.truth for split in splits])
        cells = [name, f"{np.isfinite(gaps).all(axis=1).sum()} of {len(splits)}"]
        for errors in np.sqrt((gaps**2).mean(axis=1)), np.abs(gaps.mean(axis=1)):
            stderr = errors.std(ddof=1) / np.sqrt(len(errors))
            cells += [f"{errors.mean():.3f} ± {stderr:.3f}", f"{np.median(errors):.3f}"]
        yield cells


def seconds_of_fits(fit: Callable[[str, Split], Effects], network: str) -> list[float]:
    """Of the first fit in a process and of the next. Imports are not counted, but compiling is."""
    import_module("liftwood.neural.training" if fit is fit_liftwood else "causalml.inference.jax")
    seconds = []
    for split in map(Split.of_ihdp, _TIMED_REPLICATIONS):
        start = time.perf_counter()
        fit(network, split)
        seconds.append(time.perf_counter() - start)
    return seconds


def speed(peer: str) -> Table:
    yield ["Network", "Fit", "Liftwood", f"causalml {peer}", "Ratio"]
    theirs = isolated(seconds_of_fits, fit_causalml, peer)
    for network in PEERS[peer]:
        ours = isolated(seconds_of_fits, fit_liftwood, network)
        for fit, mine, other in zip(("first", "next"), ours, theirs, strict=True):
            yield [network, fit, f"{mine:.2f} s", f"{other:.2f} s", f"{other / mine:.1f}x"]


def large() -> Table:
    yield ["Model", "Fit", "Rows scored a second", "Error"]
    train, test = simulate(_LARGE_ROWS, 2, 0), simulate(_LARGE_ROWS, 2, 1)
    for model in [*(getattr(lw.neural, network)() for network in NETWORKS), lw.AutoUplift()]:
        start = time.perf_counter()
        model.fit(lw.Experiment(train.frame, treatment="arm", outcome="y", exclude=[]))
        fitted = time.perf_counter()
        effects = model.predict_array(test.frame)
        rate = _LARGE_ROWS / (time.perf_counter() - fitted)
        error = np.sqrt(np.mean((effects - test.effects.ravel()) ** 2))
        yield [type(model).__name__, f"{fitted - start:.1f} s", f"{rate:,.0f}", f"{error:.4f}"]


JOBS = {
    "neural-ihdp": partial(_on_ihdp, accuracy),
    "dragonnet-speed": partial(_on_ihdp, partial(speed, "DragonNet")),
    "cevae-speed": partial(_on_ihdp, partial(speed, "CEVAE")),
    "neural-large": large,
}
