"""Liftwood's main jobs. Each function prepares what is not timed, and returns what is."""

import liftwood as lw
from bench.forests import THREADS
from bench.learners import our_boosting
from bench.width.shapes import Table


def forest(table: Table):
    return lambda: table.fit_forest("kl")


def causal_forest(table: Table):
    return lambda: table.fit_forest("causal")


def forest_predict(table: Table):
    model = table.forest
    return lambda: model.predict(table.frame)


def _boosted(table: Table):
    rows = table.frame.select(table.names)
    return our_boosting("Classifier").fit(rows, table.y, sample_weight=table.weight)


def boosting(table: Table):
    return lambda: _boosted(table)


def boosting_predict(table: Table):
    model = _boosted(table.earlier)
    return lambda: model.predict_proba(table.frame)


def t_learner(table: Table):
    return lambda: lw.TLearner(our_boosting("Regressor"), n_jobs=THREADS).fit(table.experiment())


def auto(table: Table):
    return lambda: lw.AutoUplift(n_jobs=THREADS).fit(table.experiment())


def auto_predict(table: Table):
    model = table.auto
    return lambda: model.predict(table.frame)


def evaluate(table: Table):
    model = table.forest
    return lambda: lw.evaluate(model, table.experiment())


def check(table: Table):
    return lambda: table.experiment().check()


def average_effect(table: Table):
    return lambda: lw.average_effect(table.experiment())


def drift(table: Table):
    before = table.earlier.frame
    return lambda: lw.detect_drift(before, table.frame, features=table.names, n_jobs=THREADS)


def policy_of(table: Table):
    return lw.Policy(table.forest, value=10, cost=0.1 * table.shape.base_rate)


def budget_of(table: Table) -> float:
    return 0.03 * table.shape.base_rate


def assign(table: Table):
    policy = policy_of(table)
    return lambda: policy.assign(table.frame, budget_per_row=budget_of(table))


def report(table: Table):
    policy = policy_of(table)
    return lambda: lw.report(policy, table.experiment()).html


def shap(table: Table):
    model, rows = table.forest, table.frame.head(table.rows // 100)
    return lambda: lw.explain.shap(model, rows, arm=1)


def what_if(table: Table):
    model, rows = table.forest, table.frame.head(table.rows // 10)
    return lambda: lw.explain.what_if(
        model, rows, {n: [-1.0, 0.0, 1.0] for n in table.names[-4:]}, arm=1
    )


def named(*jobs) -> dict:
    return {job.__name__.replace("_", "-"): job for job in jobs}


MAIN_JOBS = named(
    *(forest, causal_forest, forest_predict, boosting, boosting_predict, t_learner, auto),
    *(auto_predict, evaluate, check, average_effect, drift, assign, report, shap, what_if),
)
