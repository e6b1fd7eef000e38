"""Liftwood's other features, in the form of `main_jobs`."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import liftwood as lw
from bench.forests import THREADS
from bench.learners import our_boosting
from bench.width.main_jobs import budget_of, named, policy_of
from bench.width.shapes import Table

FOLDS = 3


def cts_forest(table: Table):
    return lambda: table.fit_forest("cts")


def tree(table: Table):
    return lambda: lw.UpliftTree("kl", n_jobs=THREADS).fit(table.experiment())


def intervals(table: Table):
    model = table.earlier.fit_forest("causal")
    return lambda: model.predict_interval(table.frame)


def save_and_load(table: Table):
    model = table.forest

    def job():
        with tempfile.TemporaryDirectory() as folder:
            model.save(path := Path(folder, "model.lw"))
            lw.load(path)

    return job


def _meta_learner(kind, table: Table, **settings):
    model = kind(our_boosting("Regressor"), **settings, n_jobs=THREADS)
    return lambda: model.fit(table.experiment())


def qini(table: Table):
    return lambda: lw.metrics.qini(table.experiment(), table.score, arm=1)


def compare(table: Table):
    models = {"kl": table.forest, "cts": table.earlier.fit_forest("cts")}
    return lambda: lw.compare(models, table.experiment(), train=table.earlier.experiment())


def profit(table: Table):
    policy = policy_of(table)
    return lambda: policy.evaluate(table.experiment(), budget_of(table))


def segments(table: Table):
    policy = policy_of(table)
    return lambda: policy.segments(table.experiment(), budget_of(table))


def importance(table: Table):
    model = table.forest
    return lambda: lw.explain.importance(model, table.experiment(), arm=1)


def modifiers(table: Table):
    return lambda: lw.explain.effect_modifiers(table.experiment(), arm=1)


def dependence(table: Table):
    model = table.forest
    return lambda: lw.explain.partial_dependence(model, table.frame, table.names[-2], arm=1)


def interactions(table: Table):
    model, rows = table.forest, table.frame.head(max(table.rows // 10_000, 10))
    return lambda: lw.explain.interactions(model, rows, arm=1)


def effect_drift(table: Table):
    model, before = table.forest, Table(table.shape, table.earlier.rows, table.seed + 2)
    return lambda: lw.detect_effect_drift(model, table.experiment(), reference=before.experiment())


def drift_weights(table: Table):
    moved = table.earlier.frame.with_columns(pl.col(table.names[-1]) + 0.5)
    return lambda: lw.detect_drift(table.experiment(), moved, n_jobs=THREADS).weights()


def with_uptake(table: Table) -> pl.DataFrame:
    """Three in five of those who were offered any arm take it up."""
    takes = np.random.default_rng(table.seed + 3).random(table.rows) < 0.6
    return table.frame.with_columns(offered=table.arm > 0, taken=(table.arm > 0) & takes)


def least_squares(table: Table):
    rows, numbers = with_uptake(table), table.names[table.shape.texts :]
    rows = rows.with_columns(pl.col(numbers).fill_null(0))
    roles = {"outcome": "y", "treatment": "taken", "instruments": "offered", "controls": numbers}
    return lambda: lw.iv.two_stage_least_squares(rows, **roles)


def dr_iv(table: Table):
    rows, texts = with_uptake(table), table.names[: table.shape.texts]
    roles = {"treatment": "offered", "outcome": "y", "features": table.names, "categorical": texts}
    return lambda: lw.iv.DRIVLearner("taken", n_jobs=THREADS).fit(lw.Experiment(rows, **roles))


MORE_JOBS = (
    named(cts_forest, tree, intervals, save_and_load)
    | {
        "s-learner": partial(_meta_learner, lw.SLearner),
        "x-learner": partial(_meta_learner, lw.XLearner),
        "r-learner": partial(_meta_learner, lw.RLearner, n_folds=FOLDS),
        "dr-learner": partial(_meta_learner, lw.DRLearner, n_folds=FOLDS),
        "transformed": partial(_meta_learner, lw.TransformedOutcome),
    }
    | named(qini, compare, profit, segments, importance, modifiers, dependence, interactions)
    | named(effect_drift, drift_weights, least_squares, dr_iv)
)
