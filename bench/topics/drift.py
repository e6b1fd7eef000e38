"""Drift: false alarms, power, what the remedies are worth, and speed beside LightGBM."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

import liftwood as lw
from bench.data import NO_DATA, public_file
from bench.forests import THREADS
from bench.measure import Measured, timed
from bench.speed import isolated
from liftwood.drift.classifier import BOOSTING, FOLDS, JUDGED_FOLDS
from liftwood.experiment.splitting import choose_folds

ROW = pl.int_range(pl.len())
RL_CODES = [f"f{number}" for number in (*range(6, 19), 21)]
#: Each table, and the rows to draw from it before they are split in two.
SPLITS = {
    "hillstrom.csv": (500, 5_000, 64_000),
    "social_pressure.csv.gz": (500, 20_000, 300_000),
    "bruhn_school.csv": (500, 2_000, 17_000),
    "ist.csv.gz": (500, 19_000),
    "automl3_rl.parquet": (500, 5_000, 56_000),
    "bike_sharing.csv": (500, 2_000, 17_000),
    "pension_401k.csv.gz": (500, 9_000),
    "lalonde.csv.gz": (1_000,),
}


def normal(rows: int, seed: int) -> pl.DataFrame:
    values = np.random.default_rng(seed).standard_normal((50, rows), dtype=np.float32)
    return pl.DataFrame({f"x{at}": column for at, column in enumerate(values)})


def false_alarms():
    yield ["Table", "Rows", "Splits", "False alarms", "Against a model's bins"]
    for name, sizes in SPLITS.items():
        if not (path := public_file(name)):
            yield NO_DATA
            return
        table, alarms, by_bins = lw.scan(path).collect(), 0, 0
        text = [name for name, dtype in table.schema.items() if dtype == pl.String]
        for size in sizes:
            for seed in range(25):
                drawn = table.sample(size, shuffle=True, seed=seed)
                before, after = drawn[: size // 2], drawn[size // 2 :]
                found = lw.detect_drift(before, after, categorical=text, max_rows=150_000)
                alarms += found.drifted
                by_bins += lw.detect_drift(_stump(before, text), after).drifted
        yield [
            name,
            ", ".join(f"{n:,}" for n in sizes),
            str(25 * len(sizes)),
            str(alarms),
            str(by_bins),
        ]


def _stump(table: pl.DataFrame, categorical: list[str]):
    rows = table.with_columns(_arm=ROW % 2, _y=ROW % 3)
    roles = {"treatment": "_arm", "outcome": "_y", "propensity": "constant"}
    experiment = lw.Experiment(rows, **roles, exclude=[], categorical=categorical)
    return lw.UpliftTree(criterion="cts", max_depth=1).fit(experiment)


def _changed(change: str, table: pl.DataFrame, is_current: bool) -> pl.DataFrame:
    if change == "shift":
        return table.with_columns(pl.col("x0", "x1", "x2") + 0.3 * is_current)
    chance = pl.Series(np.random.default_rng(int(is_current)).random(table.height))
    if change == "nulls":
        return table.with_columns(pl.when(chance > (0.15 if is_current else 0.05)).then("x0"))
    if change == "level":
        usual = pl.format("level {}", pl.col("x0").round())
        return table.with_columns(
            x0=pl.when(chance < 0.05 * is_current).then(pl.lit("new")).otherwise(usual)
        )
    rho = -0.5 if is_current else 0.5
    return table.with_columns(x1=rho * pl.col("x0") + 0.75**0.5 * pl.col("x1"))


def power():
    yield ["Change", "Found, of 20", "Exactly the right features, on top", "Mean AUC"]
    for change, width in {"shift": 3, "nulls": 1, "level": 1, "correlation": 2}.items():
        runs = [
            lw.detect_drift(
                *(_changed(change, normal(20_000, 2 * seed + side), side) for side in (0, 1))
            )
            for seed in range(20)
        ]
        truth = {f"x{at}" for at in range(width)}
        right = sum(set(run.features.filter("drifted")["feature"]) == truth for run in runs)
        auc = np.mean([run.auc.value for run in runs])
        yield [change, str(sum(run.drifted for run in runs)), str(right), f"{auc:.3f}"]


def _trial(random, rows: int, shift: float = 0.0, slope: float = 1.0):
    """The average effect is 1 at a shift of 0. Three of ten features move, and two bear on it."""
    x = random.standard_normal((10, rows))
    x[:3] += shift
    effect = 1 + slope * (x[0] + np.where(x[1] > 0, 0.5, -0.5))
    arm = random.integers(2, size=rows)
    columns = {"arm": arm, "y": x[3] + arm * effect + random.standard_normal(rows)}
    table = pl.DataFrame({f"x{at}": column for at, column in enumerate(x)} | columns)
    return lw.Experiment(table, treatment="arm", outcome="y", exclude=[]), effect


def bias():
    yield ["Shift in 3 features", "Bias", "With weights", "Removed", "Effective rows of 20,000"]
    for shift in (0.25, 0.5, 0.75):
        errors, effective = [], []
        for seed in range(20):
            random = np.random.default_rng(seed)
            (old, _), (new, effect) = _trial(random, 20_000), _trial(random, 20_000, shift)
            weights = lw.detect_drift(old, new).weights()
            effective.append(weights.effective_rows)
            errors.append([_difference(old, w) - effect.mean() for w in (np.ones(20_000), weights)])
        plain, weighted = np.mean(errors, axis=0)
        cells = [f"{plain:+.3f}", f"{weighted:+.3f}", f"{1 - abs(weighted / plain):.0%}"]
        yield [f"{shift} sd", *cells, f"{np.mean(effective):,.0f}"]


def _difference(experiment, weights) -> float:
    arms, y = experiment.arm_codes, experiment.outcomes
    control, treated = np.bincount(arms, weights * y) / np.bincount(arms, weights)
    return treated - control


def effect_change():
    yield ["Newer experiment of 5,000 rows", "Called drift, of 200"]
    random = np.random.default_rng(0)
    model = lw.AutoUplift().fit(_trial(random, 20_000)[0])
    for label, slope in {"the same effect": 1.0, "differences 30% smaller": 0.7}.items():
        found = (
            lw.detect_effect_drift(
                model, _trial(random, 5_000, slope=slope)[0], reference=_trial(random, 5_000)[0]
            )
            for _ in range(200)
        )
        yield [label, str(sum(each.drifted for each in found))]


def _downstream(before, after, outcome: str, is_binary: bool, seed: int) -> list[float]:
    """Boosting's score on the later rows: with no remedy, and with each of the three."""
    from sklearn.metrics import roc_auc_score

    y, truth = before[outcome].to_numpy(), after[outcome].to_numpy()
    before, after = before.drop(outcome), after.drop(outcome)
    kind = lw.BoostedClassifier if is_binary else lw.BoostedRegressor

    def score(model, rows, truth):
        if is_binary:
            return roc_auc_score(truth, model.predict_proba(rows)[:, 1])
        return -float(np.sqrt(np.mean((model.predict(rows) - truth) ** 2)))

    def tuned(rows, held, weights=None):
        """The number of trees is chosen on the held rows."""
        fitted = (
            kind(n_estimators=trees, early_stopping=False).fit(
                rows.filter(~held),
                y[~held],
                sample_weight=None if weights is None else weights[~held],
            )
            for trees in (25, 50, 100, 200, 400)
        )
        best = max(fitted, key=lambda model: score(model, rows.filter(held), y[held]))
        return abs(score(best, after, truth))

    drift = lw.detect_drift(before, after, random_state=seed)
    at_random = np.random.default_rng(seed).random(before.height) < 0.2
    return [
        tuned(before, at_random),
        tuned(before.select(drift.stable_features()), at_random),
        tuned(before.select(drift.stable_features(max_auc=0.75)), at_random),
        tuned(before, drift.validation_split().in_validation),
        tuned(before, at_random, drift.weights()),
    ]


def remedies():
    yield [
        "Task",
        "None",
        "Stable features",
        "The same, to AUC 0.75",
        "Matched validation",
        "Weights",
    ]
    if not all(paths := [public_file(name) for name in ("automl3_rl.parquet", "bike_sharing.csv")]):
        yield NO_DATA
        return
    rl = pl.read_parquet(paths[0]).with_columns(pl.col(RL_CODES).cast(pl.Categorical))
    bikes = lw.scan(paths[1]).collect().drop("instant", "dteday", "casual", "registered")
    tasks = {
        f"RL, period 0 to {later} (AUC)": (rl, "period", later, "label", True)
        for later in (1, 2, 3)
    } | {"Bikes, 2011 to 2012 (RMSE)": (bikes, "yr", 1, "cnt", False)}
    for label, (table, time, later, outcome, is_binary) in tasks.items():
        sides = [table.filter(pl.col(time) == when).drop(time) for when in (0, later)]
        scores = np.mean(
            [_downstream(*sides, outcome, is_binary, seed) for seed in range(3)], axis=0
        )
        yield [label, *(f"{score:.{3 if is_binary else 1}f}" for score in scores)]


def lightgbm_auc(before: np.ndarray, after: np.ndarray, categories: Sequence[int] = ()) -> float:
    """The same rows, folds and settings, without the table of features."""
    import lightgbm
    from sklearn.metrics import roc_auc_score

    x = np.concatenate([before, after])
    y = (np.arange(len(x)) >= len(before)).astype(np.uint8)
    folds = choose_folds(y, None, FOLDS, 0)
    learned, stopping, judged = folds > JUDGED_FOLDS, folds == JUDGED_FOLDS, folds < JUDGED_FOLDS
    settings = {"objective": "binary", "num_threads": THREADS, "verbose": -1}
    settings |= {"num_leaves": BOOSTING.max_leaves, "learning_rate": BOOSTING.learning_rate}
    settings |= {"lambda_l2": BOOSTING.l2, "early_stopping_round": BOOSTING.patience}
    rows = lightgbm.Dataset(x[learned], y[learned], categorical_feature=list(categories))
    held = [rows.create_valid(x[stopping], y[stopping])]
    model = lightgbm.train(settings, rows, BOOSTING.rounds, held)
    model.feature_importance("gain")
    return roc_auc_score(y[judged], model.predict(x[judged], num_threads=THREADS))


def _timed_drift(library: str, change: str, rows: int) -> Measured:
    sides = [normal(rows, side) for side in (0, 1)]
    if change != "none":
        sides = [_changed(change, table, side) for side, table in enumerate(sides)]
    arrays, found = [np.ascontiguousarray(table.to_numpy()) for table in sides], []

    def ours() -> float:
        return lw.detect_drift(*sides, max_rows=rows, n_jobs=THREADS).auc.value

    job = ours if library == "liftwood" else lambda: lightgbm_auc(*arrays)
    return replace(timed(lambda: found.append(job())), error=found[0])


def speed():
    yield ["Rows a side", "Change", "Liftwood", "LightGBM", "Ratio", "AUC"]
    for rows, change in ((200_000, "shift"), (200_000, "none"), (5_000, "shift")):
        ours, theirs = (
            isolated(_timed_drift, name, change, rows) for name in ("liftwood", "lightgbm")
        )
        times = [f"{ours.seconds:.3g} s", f"{theirs.seconds:.3g} s"]
        ratio = f"**{theirs.seconds / ours.seconds:.3g}x**"
        yield [f"{rows:,}", change, *times, ratio, f"{ours.error:.3f} / {theirs.error:.3f}"]


def _quietly(job):
    def table():
        with warnings.catch_warnings(action="ignore", category=lw.LiftwoodWarning):
            yield from job()

    return table


JOBS = {
    "drift-false-alarms": _quietly(false_alarms),
    "drift-power": power,
    "drift-bias": _quietly(bias),
    "drift-remedies": _quietly(remedies),
    "drift-effect": effect_change,
    "drift-speed": speed,
}
