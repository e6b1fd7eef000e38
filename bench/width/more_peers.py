"""Peers for `more_jobs`. For a meta-learner, the same stages as bare LightGBM fits."""

import numpy as np

from bench.forests import THREADS
from bench.learners import their_boosting
from bench.width.main_peers import (
    PEERS,
    Peer,
    categories_of,
    complete,
    econml_forest,
    xgboost_forest,
    xgboost_rows,
)
from bench.width.more_jobs import FOLDS, with_uptake
from bench.width.shapes import Table

_REPEATS, _MOST_PERMUTED = 5, 100_000


def _regression(table: Table, x: np.ndarray, y: np.ndarray, rows=slice(None)):
    weight = None if table.weight is None else table.weight[rows]
    model = their_boosting("Regressor")
    return model.fit(x[rows], y[rows], weight, categorical_feature=categories_of(table)).predict


def _crossed(table: Table, x: np.ndarray, rows: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Predictions of the outcome for the `wanted` rows, learned from the other folds' `rows`."""
    folds, found = np.arange(table.rows) % FOLDS, np.zeros(table.rows)
    for fold in range(FOLDS):
        predict = _regression(table, x, table.y, rows & (folds != fold))
        found[wanted & (folds == fold)] = predict(x[wanted & (folds == fold)])
    return found


def _pairs(table: Table):
    """For each treated arm, its rows, and those with the control's."""
    treated = (table.arm == arm for arm in range(1, table.shape.arms))
    return [(rows, rows | (table.arm == 0)) for rows in treated]


def _s_learner(table: Table):
    _regression(table, np.column_stack([table.matrix(), table.arm]), table.y)


def _x_learner(table: Table):
    x, is_control, imputed = table.matrix(), table.arm == 0, np.zeros(table.rows)
    control = _regression(table, x, table.y, is_control)
    for rows, _ in _pairs(table):
        imputed[rows] = table.y[rows] - control(x[rows])
        treated = _regression(table, x, table.y, rows)
        imputed[is_control] = treated(x[is_control]) - table.y[is_control]
        _regression(table, x, imputed, rows), _regression(table, x, imputed, is_control)


def _r_learner(table: Table):
    x = table.matrix()
    for rows, pair in _pairs(table):
        _regression(table, x, (table.y - _crossed(table, x, pair, pair)) / (rows - 0.5), pair)


def _dr_learner(table: Table):
    x, arms, scores = table.matrix(), table.shape.arms, []
    for arm in range(arms):
        mean = _crossed(table, x, table.arm == arm, table.arm >= 0)
        scores.append(mean + (table.arm == arm) * (table.y - mean) * arms)
    for score in scores[1:]:
        _regression(table, x, score - scores[0])


def _transformed(table: Table):
    x = table.matrix()
    for rows, pair in _pairs(table):
        _regression(table, x, (table.y - table.y.mean()) / (rows - 0.5), pair)


def _tree(table: Table):
    import lightgbm

    settings = {"max_depth": 3, "min_data_in_leaf": 100, "num_threads": THREADS, "verbose": -1}
    rows = lightgbm.Dataset(
        table.matrix(), table.y, weight=table.weight, categorical_feature=categories_of(table)
    )
    lightgbm.train(settings, rows, 1)


def _intervals(table: Table):
    model = econml_forest(table.earlier.of_at_most(5_000))()
    return lambda: model.predict(complete(table), interval=True)


def _qini(table: Table):
    import pandas as pd
    from causalml.metrics import qini_score

    def job():
        score, pair = table.score, table.arm < 2
        rows = pd.DataFrame({"score": score[pair], "w": table.arm[pair], "y": table.y[pair]})
        qini_score(rows)

    return job


def _importance(table: Table):
    """Only the predictions, with nothing judged."""
    model, random = xgboost_forest(table), np.random.default_rng(0)
    few = table.of_at_most(_MOST_PERMUTED)

    def job():
        x = np.ascontiguousarray(few.matrix())
        for column in x.T:
            own = column.copy()
            for _ in range(_REPEATS):
                random.shuffle(column)
                model.inplace_predict(x)
            column[:] = own

    return job


def _interactions(table: Table):
    model, few = xgboost_forest(table), table.of_at_most(max(table.rows // 10_000, 10))
    return lambda: model.predict(xgboost_rows(few, few.matrix()), pred_interactions=True)


def _least_squares(table: Table):
    from statsmodels.sandbox.regression.gmm import IV2SLS

    rows = with_uptake(table).fill_null(0)

    def job():
        controls = rows.select(table.names[table.shape.texts :]).to_numpy()
        x, z = (
            np.column_stack([np.ones(table.rows), rows[name].to_numpy(), controls])
            for name in ("taken", "offered")
        )
        return IV2SLS(table.y, x, z).fit().bse

    return job


def _unprepared(name: str, job) -> Peer:
    return Peer(name, lambda table: lambda: job(table))


MORE_PEERS = {
    "cts-forest": PEERS["forest"],
    "tree": _unprepared("LightGBM", _tree),
    "intervals": Peer("econml", _intervals, 50_000),
    "s-learner": _unprepared("LightGBM", _s_learner),
    "x-learner": _unprepared("LightGBM", _x_learner),
    "r-learner": _unprepared("LightGBM", _r_learner),
    "dr-learner": _unprepared("LightGBM", _dr_learner),
    "transformed": _unprepared("LightGBM", _transformed),
    "qini": Peer("causalml", _qini),
    "importance": Peer("XGBoost", _importance),
    "interactions": Peer("XGBoost", _interactions),
    "least-squares": Peer("statsmodels", _least_squares),
}
