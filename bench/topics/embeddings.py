"""Causal embeddings: speed beside `implicit`, quality on Coat, and the share of uniform events."""

import time
import warnings
from collections.abc import Callable, Iterator
from functools import cache
from itertools import product

import numpy as np
import polars as pl

from bench.data import NO_DATA, public_file
from bench.forests import THREADS
from bench.measure import Measured, timed
from liftwood.embeddings import CausE, Simulation, auc, simulate

USERS, ITEMS, EVENTS, FACTORS = 100_000, 50_000, 10_000_000, 32
EPOCHS, ASKED, K = 10, 5_000, 10

#: Each model's arguments, and whether it gets the log and the uniform sample.
MODELS = {
    "CausE prod-T (default)": ({}, True, True),
    "CausE prod-C": ({"variant": "prod-C"}, True, True),
    "CausE avg": ({"variant": "avg"}, True, True),
    "CausE, L1 tie": ({"tie_norm": "l1"}, True, True),
    "Only the intercepts differ": ({"tie": 1e9}, True, True),
    "Biases alone": ({"factors": 0}, True, True),
    "SP2V, log": ({"method": "sp2v"}, True, False),
    "SP2V, both": ({"method": "sp2v"}, True, True),
    "SP2V, uniform": ({"method": "sp2v"}, False, True),
    "WSP2V, log": ({"method": "wsp2v"}, True, False),
    "WSP2V, both": ({"method": "wsp2v"}, True, True),
    "BPR, log": ({"method": "bpr"}, True, False),
    "BPR, both": ({"method": "bpr"}, True, True),
    "BanditNet, both": ({"method": "banditnet"}, True, True),
}
DEFAULT = next(iter(MODELS))


def fitted(name: str, logged: pl.DataFrame, uniform: pl.DataFrame, **tuned: object) -> CausE:
    arguments, has_log, has_sample = MODELS[name]
    weighs = arguments.get("method") in ("wsp2v", "banditnet") and "propensity" in logged.columns
    return CausE(**arguments | tuned, n_jobs=1).fit(
        logged if has_log else None,
        uniform if has_sample else None,
        propensity="propensity" if weighs else None,
    )


def with_error(values: np.ndarray, form: str = ".4f") -> str:
    error = values.std(ddof=1) / len(values) ** 0.5
    return f"{values.mean():{form}} ± {error:{form.lstrip('+z')}}"


def coat() -> Iterator[list[str]]:
    """Ten splits of the uniform ratings: 5% to train, 5% set aside for validation, 90% to test."""
    if not all(paths := [public_file(f"coat_{part}.csv") for part in ("logged", "uniform")]):
        yield NO_DATA
        return
    logged, uniform = (pl.read_csv(it).with_columns(reward=pl.col("rating") >= 4) for it in paths)
    fresh = uniform.join(logged, on=["user", "item"], how="anti", maintain_order="left")
    found = [{name: _on_coat(name, logged, it) for name in MODELS} for it in (uniform, fresh)]
    header = ["AUC", "Less the default's"]
    yield ["Model", *header, "NDCG@5", "NLL lift", "AUC without repeats", header[1]]
    for name in MODELS:
        aucs = [
            [f"{it[name][0].mean():.4f}", with_error(it[name][0] - it[DEFAULT][0], "+z.4f")]
            for it in found
        ]
        _, ndcg, lift = found[0][name].mean(axis=1)
        yield [name, *aucs[0], f"{ndcg:.3f}", "" if np.isnan(lift) else f"{lift:.1%}", *aucs[1]]


def _on_coat(name: str, logged: pl.DataFrame, uniform: pl.DataFrame) -> np.ndarray:
    """AUC, NDCG@5 and NLL lift, each by split."""
    found, small = [], round(0.05 * len(uniform))
    for seed in range(100, 110):
        rows = uniform[np.random.default_rng(seed).permutation(len(uniform))]
        model = fitted(name, logged, rows[:small], random_state=seed)
        with warnings.catch_warnings(action="ignore"):  # 232 rows leave many users unseen.
            quality = model.evaluate(rows[2 * small :])
        found.append([quality.auc, quality.ndcg, quality.nll_lift])
    return np.array(found, dtype=float).T


SHARES = (0.01, 0.1, 0.3)
SEEDS = 4
SIMULATED_EVENTS = 30_000
COMPARED = [name for name in MODELS if "log" not in name and "L1" not in name]


def uniform_share() -> Iterator[list[str]]:
    """Test AUC as a fixed number of events moves from the log to the uniform sample."""
    yield ["Distortion", "Model", *(f"{share:.0%} uniform" for share in SHARES)]
    for distortion in (0.0, 1.0):
        found = {
            name: np.array(
                [[_tuned(name, distortion, it, seed) for seed in range(SEEDS)] for it in SHARES]
            )
            for name in COMPARED
        }
        yield [f"{distortion:g}", DEFAULT, *(f"{it.mean():.4f}" for it in found[DEFAULT])]
        for name in COMPARED[1:]:
            yield ["", name, *(with_error(it, "+z.4f") for it in found[name] - found[DEFAULT])]


@cache
def _world(distortion: float, share: float, seed: int) -> Simulation:
    uniform = round(share * SIMULATED_EVENTS)
    sizes = SIMULATED_EVENTS - uniform, uniform, 15_000
    return simulate(300, 150, *sizes, distortion=distortion, random_state=seed)


def _tuned(name: str, distortion: float, share: float, seed: int) -> float:
    """The test AUC of the best of six settings, as judged on 5,000 other uniform events."""
    world, arguments = _world(distortion, share, seed), MODELS[name][0]
    if "factors" in arguments:
        grid = [{"bias_l2": a, "tie": b} for a, b in product((1, 2, 4), (1.5, 6))]
    elif "method" in arguments or "tie" in arguments:
        l2s = (0.08, 0.15, 0.25) if arguments.get("method") == "bpr" else (0.25, 0.35, 0.5)
        grid = [{"l2": a, "bias_l2": b} for a, b in product(l2s, (2, 6))]
    else:
        ties = (0.1, 1) if arguments.get("variant") == "avg" else (1.5, 6)
        grid = [{"l2": a, "tie": b} for a, b in product((0.25, 0.35, 0.5), ties)]
    factors = arguments.get("factors", 16)
    rewards, results = world.test["reward"], []
    for setting in grid:
        model = fitted(name, world.logged, world.uniform, epochs=30, factors=factors, **setting)
        with warnings.catch_warnings(action="ignore"):
            results.append(model.predict(world.test))
    best = max(results, key=lambda scores: auc(rewards[:5_000], scores[:5_000]))
    return auc(rewards[5_000:], best[5_000:])


def clicks() -> tuple[pl.DataFrame, pl.DataFrame]:
    """Ten million different pairs, and a hit held out for each of the first users."""
    world = simulate(USERS, ITEMS, 12 * EVENTS // 10, 0, 0, skew=0.7, targeting=10)
    pairs = world.logged.unique(["user", "item"], maintain_order=True).with_columns(reward=1)
    held = pairs[EVENTS:].filter(pl.col("user") < ASKED).unique("user", maintain_order=True)
    return pairs[:EVENTS], held


def _hit_rate(items: np.ndarray, held: pl.DataFrame) -> float:
    return float((items[held["user"]] == held["item"].to_numpy()[:, None]).any(axis=1).mean())


def ours(pairs: pl.DataFrame, held: pl.DataFrame) -> dict[str, Measured]:
    model = CausE(method="bpr", factors=FACTORS, epochs=EPOCHS, n_jobs=THREADS)
    seconds = _seconds(lambda: model.fit(pairs))
    history = pairs.filter(pl.col("user") < ASKED)
    top = timed(lambda: model.recommend(range(ASKED), K, seen=history))
    searching = timed(lambda: model.recommend(range(ASKED), K, seen=pairs))
    best = model.recommend(range(ASKED), K, seen=history)["item"].to_numpy().reshape(-1, K)
    rewarded = pairs.with_columns(reward=(pl.col("user") + pl.col("item")) % 2)
    logged, uniform = rewarded[EVENTS // 20 :], rewarded[: EVENTS // 20]
    cause = CausE(factors=FACTORS, epochs=EPOCHS, n_jobs=THREADS)
    return {
        "BPR": Measured(seconds, 0, error=_hit_rate(best, held)),
        "CausE": Measured(_seconds(lambda: cause.fit(logged, uniform)), 0),
        "top": top,
        "top, all": searching,
    }


def theirs(pairs: pl.DataFrame, held: pl.DataFrame) -> dict[str, Measured]:
    from implicit.cpu.bpr import BayesianPersonalizedRanking
    from scipy.sparse import csr_matrix
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, "blas")  # As its manual asks.
    places = pairs["user"].to_numpy(), pairs["item"].to_numpy()
    matrix = csr_matrix((np.ones(EVENTS, np.float32), places), (USERS, ITEMS))
    # It adds a column for the item's bias.
    model = BayesianPersonalizedRanking(
        FACTORS, iterations=EPOCHS, num_threads=THREADS, random_state=0
    )
    seconds = _seconds(lambda: model.fit(matrix, show_progress=False))
    asked, history = np.arange(ASKED), matrix[:ASKED]
    best, _ = model.recommend(asked, history, K)
    return {
        "BPR": Measured(seconds, 0, error=_hit_rate(best, held)),
        "top": timed(lambda: model.recommend(asked, history, K)),
    }


def _seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


_SPEED_LABELS = {
    "BPR": "BPR updates",
    "CausE": "CausE updates, beside the peer's BPR",
    "top": f"Top {K} for {ASKED:,} users, seen items left out",
    "top, all": "The same, finding their seen items among all events",
}


def speed() -> Iterator[list[str]]:
    """Whole calls are timed. Ours start from raw ids, and the peer's from a ready sparse matrix."""
    yield ["Job", "Liftwood", "implicit", "Ratio", "Extra MB", "Hit rate at 10"]
    data = clicks()
    mine, peer = ours(*data), theirs(*data)
    for name, own in mine.items():
        is_top = name.startswith("top")
        other = peer["top" if is_top else "BPR"]
        speeds = [
            f"{it.seconds:.3f} s" if is_top else f"{EPOCHS * EVENTS / it.seconds / 1e6:.1f}M/s"
            for it in (own, other)
        ]
        yield [
            _SPEED_LABELS[name],
            *speeds,
            f"**{other.seconds / own.seconds:.1f}x**",
            f"{own.extra_mb:.0f} / {other.extra_mb:.0f}" if is_top else "",
            "" if own.error is None else f"{own.error:.4f} / {other.error:.4f}",
        ]


JOBS = {"embeddings-speed": speed, "embeddings-coat": coat, "embeddings-share": uniform_share}
