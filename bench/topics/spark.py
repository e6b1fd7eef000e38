"""Spark's scoring against its own overhead, and forests from shards against local ones."""

import os
import sys
import tempfile
import time
import warnings
from contextlib import contextmanager

import numpy as np

import liftwood as lw
from bench.data import FEATURES, simulate
from bench.forests import THREADS
from bench.measure import TREES, effect_error, timed

FILE_ROWS, FILES, RUNS = 1_000_000, 2, 3
FITTED_ROWS, SHARDS = 2_000_000, 8
ROLES = {"treatment": "arm", "control": 0, "outcome": "y", "features": FEATURES}
SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.memory": "2g",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}


@contextmanager
def on_spark(frame, copies=1):
    """The frame as a new session reads it from Parquet."""
    from pyspark.sql import SparkSession

    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    builder = SparkSession.builder.master(f"local[{THREADS}]").config(map=SETTINGS)
    with tempfile.TemporaryDirectory() as folder, builder.getOrCreate() as session:
        frame.write_parquet(f"{folder}/0.parquet")
        for copy in range(1, copies):
            os.link(f"{folder}/0.parquet", f"{folder}/{copy}.parquet")
        yield session.read.parquet(folder)


def scoring():
    yield ["Rows", "`spark.score`, s", "Idle `mapInArrow`, s", "`predict`, s", "Ratio"]
    fitted = lw.Experiment(simulate(100_000, 2, 0).frame, **ROLES)
    model = lw.UpliftForest("kl", TREES, max_depth=8).fit(fitted)
    frame = simulate(FILE_ROWS, 2, 1).frame.select(FEATURES).with_row_index("id")
    frame = frame.cast({"id": int})
    predict = FILES * timed(lambda: model.predict(frame, "id")).seconds

    def idle(rows):
        # Handing the features back as well would make the yardstick slower.
        return rows.mapInArrow(lambda batches: (it.select(["id"]) for it in batches), "id long")

    def seconds(query, rows):
        start = time.perf_counter()
        query(rows).write.format("noop").mode("overwrite").save()
        return time.perf_counter() - start

    queries = (lambda rows: lw.spark.score(model, rows, "id"), idle)
    with on_spark(frame, FILES) as rows:
        runs = [[seconds(query, rows) for query in queries] for _ in range(RUNS)]
    ours, floor = np.min(runs, axis=0)
    figures = (ours, floor, predict, ours / (floor + predict))
    yield [f"{FILES * FILE_ROWS:,}", *(f"{figure:.2f}" for figure in figures)]


def fitting():
    yield ["Figure", "Local", f"{SHARDS} shards", "Ratio"]
    frame, test = simulate(FITTED_ROWS, 2, 0).frame, simulate(100_000, 2, 1)
    experiment = lw.Experiment(frame, **ROLES)
    with on_spark(frame) as rows:
        for criterion in ("causal", "kl"):
            local = lw.UpliftForest(criterion, TREES).fit(experiment)
            merged = lw.spark.fit(lw.UpliftForest(criterion, TREES), rows, shards=SHARDS, **ROLES)
            own, ours = (
                effect_error(it.predict(test.frame), test.effects) for it in (local, merged)
            )
            yield [f"Error, `{criterion}`", f"{own:.5f}", f"{ours:.5f}", f"{ours / own:.2f}"]
            if criterion == "causal":
                found = [_intervals(it, test) for it in (local, merged)]
                for name, own, ours in zip(("Coverage", "Width"), *found, strict=True):
                    yield [f"{name} of intervals", f"{own:.3f}", f"{ours:.3f}", f"{ours / own:.2f}"]


def _intervals(forest, test):
    """The share of 95% intervals that hold the true effect, and their mean width."""
    _, low, high = forest.predict_interval(test.frame).to_numpy().T
    truth = test.effects[:, 0]
    return np.mean((low <= truth) & (truth <= high)), np.mean(high - low)


JOBS = {"spark-score": scoring, "spark-fit": fitting}
