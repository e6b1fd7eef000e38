"""What-if advice: how often it is right on simulations with known truth, and how fast it is."""

import copy
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import polars as pl

import liftwood as lw
from bench.measure import timed
from bench.worlds import RIDE_ACTIONS, WORLDS, World, random_world
from liftwood.datasets import make_rides
from liftwood.explain import what_if
from liftwood.tables import spell_value

ROWS = 40_000
WORTH_HAVING = 0.05
_ADVISED_ROWS = 3_000
# The noise's constants were chosen on other seeds, and on the random worlds below 20.
_SEEDS, _RANDOM_WORLDS = range(100, 103), range(100, 120)


def _histogram_boosting() -> object:
    from sklearn.ensemble import HistGradientBoostingClassifier

    return HistGradientBoostingClassifier(random_state=0)


MODELS: dict[str, Callable[[], object]] = {
    "BoostedClassifier": lw.BoostedClassifier,
    "BoostedClassifier, no early stopping": partial(lw.BoostedClassifier, early_stopping=False),
    "HistGradientBoosting": _histogram_boosting,
    "AutoUplift": lw.AutoUplift,
    "UpliftForest": lw.UpliftForest,
}


def fitted(model: str, world: World, rows: int, seed: int) -> object:
    features, rng = world.draw(rows, seed), np.random.default_rng(seed)
    chances, roles = world.truth(features), {}
    if world.untreated is not None:
        roles = {"treatment": rng.integers(0, 2, rows)}
        chances = world.untreated + roles["treatment"] * chances
    with warnings.catch_warnings(action="ignore"):
        return MODELS[model]().fit(features, (rng.random(rows) < chances).astype(int), **roles)


def changed(rows: pl.DataFrame, feature: str, value: object) -> pl.DataFrame:
    return rows.with_columns(pl.lit(value, dtype=rows.schema[feature]).alias(feature))


def judged(world: World, rows: pl.DataFrame, advice: pl.DataFrame) -> np.ndarray:
    """Shares: of rows worth advising that got advice; of top advice that really helps, and that
    names the best feature; of rows told to change a noise feature."""
    before = world.truth(rows)
    gains = {
        (feature, spell_value(value)): world.truth(changed(rows, feature, value)) - before
        for feature, values in world.actions.items()
        for value in values
    }
    best = {
        feature: np.max([gain for (own, _), gain in gains.items() if own == feature], axis=0)
        for feature in world.actions
    }
    most = np.max(list(best.values()), axis=0)
    first = advice.filter(rank=1).select("row", "feature", "value").rows()
    is_advised = np.isin(np.arange(rows.height), advice["row"])
    outcomes = (
        is_advised[most >= WORTH_HAVING],
        [gains[feature, value][row] > 0 for row, feature, value in first],
        [0 < most[row] == best[feature][row] for row, feature, _ in first],
        _told_noise(world, rows, advice),
    )
    return np.array([np.mean(each) if len(each) else np.nan for each in outcomes])


def _told_noise(world: World, rows: pl.DataFrame, advice: pl.DataFrame) -> np.ndarray:
    told = advice.filter(pl.col("feature").is_in(world.noise))
    return np.isin(np.arange(rows.height), told["row"])


_BOOSTED, _OVERFITTED = list(MODELS)[:2]
_CASES = [
    *((world, _BOOSTED, ROWS) for world in WORLDS if world != "uplift"),
    ("rides", _BOOSTED, 4_000),
    ("rides", "HistGradientBoosting", ROWS),
    ("pure noise", _OVERFITTED, 2_000),
    *(("uplift", model, ROWS) for model in ("AutoUplift", "UpliftForest")),
]


def shares(model: str, world: World, size: int, seed: int) -> list[float]:
    rows, taught = world.draw(_ADVISED_ROWS, seed), fitted(model, world, size, seed)
    careful, naive = (what_if(taught, rows, world.actions, **it) for it in ({}, {"caution": 0}))
    return [*judged(world, rows, careful), _told_noise(world, rows, naive).mean()]


def quality() -> Iterator[list[str]]:
    yield [
        *("Simulation", "Model", "Training rows", "Advised", "Helps", "Best feature", "Noise"),
        "Noise at `caution=0`",
    ]
    for name, model, size in _CASES:
        runs = np.transpose([shares(model, WORLDS[name], size, seed) for seed in _SEEDS])
        known = (column[~np.isnan(column)] for column in runs)
        yield [name, model, f"{size:,}", *(f"{it.mean():.1%}" if len(it) else "" for it in known)]
    runs = np.array([shares(_BOOSTED, random_world(it), ROWS, it) for it in _RANDOM_WORLDS])
    worst = [*runs[:, :3].min(axis=0), *runs[:, 3:].max(axis=0)]
    for name, figures in (("mean", runs.mean(axis=0)), ("worst", worst)):
        label = f"{len(runs)} random, {name}"
        yield [label, _BOOSTED, f"{ROWS:,}", *(f"{it:.1%}" for it in figures)]


def speed() -> Iterator[list[str]]:
    """XGBoost gets its candidates ready-made, and only predicts."""
    import xgboost

    yield ["Trees", "Rows", "Candidates", "First call", "Later calls", "XGBoost", "First", "Later"]
    rides = make_rides(ROWS)
    rows, booked = rides.drop("booked"), rides["booked"].to_numpy()
    versions = [changed(rows, name, it) for name, own in RIDE_ACTIONS.items() for it in own]
    matrix, candidates = _as_numbers(rows), _as_numbers(pl.concat(versions))
    shapes = {
        "default": {},
        "500 of 31 leaves": {"early_stopping": False},
        "100 of depth 8": {"n_estimators": 100, "early_stopping": False}
        | {"max_depth": 8, "max_leaf_nodes": 256},
    }
    for name, settings in shapes.items():
        model = lw.BoostedClassifier(**settings).fit(rows, booked)
        peer = xgboost.XGBClassifier(
            n_estimators=model.n_estimators_,
            learning_rate=model.learning_rate,
            max_leaves=model.max_leaf_nodes if model.max_depth is None else 0,
            max_depth=model.max_depth or 0,
            grow_policy="depthwise" if model.max_depth else "lossguide",
        ).fit(matrix, booked)
        # A copy has no tables or probes yet.
        copies = [copy.deepcopy(model) for _ in range(5)]
        first = timed(lambda copies=copies: what_if(copies.pop(), rows, RIDE_ACTIONS)).seconds
        later = timed(partial(what_if, model, rows, RIDE_ACTIONS)).seconds
        theirs = timed(partial(peer.get_booster().inplace_predict, candidates)).seconds
        yield [
            f"{model.n_estimators_} of 31 leaves (default)" if name == "default" else name,
            *(f"{count:,}" for count in (ROWS, len(candidates))),
            *(f"{seconds:.3g} s" for seconds in (first, later, theirs)),
            *(f"**{theirs / seconds:.3g}x**" for seconds in (first, later)),
        ]


def _as_numbers(rows: pl.DataFrame) -> np.ndarray:
    return rows.select(pl.all().to_physical().cast(pl.Float32)).to_numpy(order="c")


JOBS = {"what-if": quality, "what-if-speed": speed}
