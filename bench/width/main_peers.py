"""The fastest peer at each job. Plain tree libraries stand in where they beat the uplift ones."""

from collections.abc import Callable
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from bench.forests import ROW_SHARE, THREADS
from bench.learners import LEAF_ROWS, LEARNING_RATE, LEAVES, TREES, their_boosting
from bench.topics.drift import lightgbm_auc
from bench.width.shapes import Table

_MOST_LEAVES = 2**16


class Peer(NamedTuple):
    name: str
    prepare: Callable[[Table], Callable[[], object] | None]
    #: A slow peer gets this many rows of 30 features, and its time is scaled up in proportion.
    most_rows: int | None = None


def categories_of(table: Table) -> list[int]:
    return list(range(table.shape.texts))


def lightgbm_forest(table: Table, x: np.ndarray):
    import lightgbm

    depth = table.shape.depth
    settings = {"boosting": "rf", "bagging_fraction": ROW_SHARE, "bagging_freq": 1}
    settings |= {"feature_fraction_bynode": table.drawn_features / len(table.names)}
    settings |= {"max_depth": depth or -1, "num_leaves": 2**depth if depth else _MOST_LEAVES}
    settings |= {"min_data_in_leaf": table.leaf_rows, "num_threads": THREADS, "verbose": -1}
    rows = lightgbm.Dataset(
        x, table.y, weight=table.weight, categorical_feature=categories_of(table)
    )
    return lightgbm.train(settings, rows, table.shape.trees)


def xgboost_rows(table: Table, x: np.ndarray, **labels):
    import xgboost

    kinds = ["c" if at < table.shape.texts else "q" for at in range(len(table.names))]
    return xgboost.DMatrix(x, feature_types=kinds, enable_categorical=True, **labels)


def _xgboost(table: Table, settings: dict, rounds: int):
    import xgboost

    rows = xgboost_rows(table, table.matrix(), label=table.y, weight=table.weight)
    return xgboost.train(settings | {"nthread": THREADS}, rows, rounds)


def xgboost_forest(table: Table):
    if "xgboost" not in vars(table):
        shape, earlier = table.shape, table.earlier
        settings = {"num_parallel_tree": shape.trees, "eta": 1, "subsample": ROW_SHARE}
        settings |= {"colsample_bynode": table.drawn_features / len(table.names)}
        settings |= {"max_depth": shape.depth or 0, "min_child_weight": earlier.leaf_rows}
        table.xgboost = _xgboost(earlier, settings, 1)
    return table.xgboost


def _forest_predict(table: Table):
    model = xgboost_forest(table)
    return lambda: model.inplace_predict(table.matrix())


def complete(table: Table) -> np.ndarray:
    """For peers that take no gaps."""
    return np.nan_to_num(table.matrix())


def econml_forest(table: Table):
    from econml.grf import CausalForest

    shape = table.shape
    sizes = {"max_depth": shape.depth, "min_samples_leaf": table.leaf_rows}
    model = CausalForest(shape.trees, **sizes, max_features=table.drawn_features, n_jobs=THREADS)
    arms = np.eye(shape.arms)[table.arm, 1:]
    return lambda: model.fit(complete(table), arms, table.y, sample_weight=table.weight)


def _boosted(table: Table, kind: str, x: np.ndarray, rows=slice(None)):
    weight = None if table.weight is None else table.weight[rows]
    model = their_boosting(kind)
    return model.fit(x[rows], table.y[rows], weight, categorical_feature=categories_of(table))


def _boosting_predict(table: Table):
    settings = {"objective": "binary:logistic", "eta": LEARNING_RATE, "max_leaves": LEAVES}
    settings |= {"grow_policy": "lossguide", "max_depth": 0}
    settings |= {"min_child_weight": LEAF_ROWS * table.shape.base_rate}
    model = _xgboost(table.earlier, settings, TREES)
    return lambda: model.inplace_predict(table.matrix())


def _t_learner(table: Table):
    def fit():
        x = table.matrix()
        return [_boosted(table, "Regressor", x, table.arm == a) for a in range(table.shape.arms)]

    return fit


def _auto(table: Table):
    """With its default of two folds, and as few features for each split as the forests have."""
    from econml.dml import CausalForestDML
    from sklearn.dummy import DummyClassifier

    model = CausalForestDML(
        model_y=their_boosting("Regressor"),
        model_t=DummyClassifier(),
        discrete_treatment=True,
        min_samples_leaf=table.leaf_rows,
        max_features=table.drawn_features,
        n_jobs=THREADS,
    )
    return lambda: model.fit(table.y, table.arm, X=complete(table), sample_weight=table.weight)


def _evaluate(table: Table):
    from econml.metalearners import TLearner
    from econml.validate import DRTester
    from sklearn.dummy import DummyClassifier
    from sklearn.linear_model import Ridge

    old = table.earlier.of_at_most(5_000)
    x = complete(old)
    model = TLearner(models=Ridge()).fit(old.y, old.arm, X=x)

    def job():
        tester = DRTester(model_regression=Ridge(), model_propensity=DummyClassifier(), cate=model)
        new = complete(table)
        tester.fit_nuisance(new, table.arm, table.y, x, old.arm, old.y).evaluate_uplift(new, x)

    return job


def _average_effect(table: Table):
    import doubleml
    from sklearn.dummy import DummyClassifier

    def job():
        rows = doubleml.DoubleMLData.from_arrays(
            table.matrix(), table.y, table.arm, force_all_x_finite="allow-nan"
        )
        doubleml.DoubleMLIRM(rows, their_boosting("Regressor"), DummyClassifier()).fit()

    return job if table.shape.arms == 2 else None


def _drift(table: Table):
    """On as many rows as Liftwood samples."""
    sides = (table.earlier, table.of_at_most(100_000))
    return lambda: lightgbm_auc(*(side.matrix() for side in sides), categories_of(table))


def _shap(table: Table):
    model, few = xgboost_forest(table), table.of_at_most(table.rows // 100)
    return lambda: model.predict(xgboost_rows(few, few.matrix()), pred_contribs=True)


def _what_if(table: Table):
    """Each change and each pair of changes."""
    model, few = xgboost_forest(table), table.of_at_most(table.rows // 10)
    places = [(at,) for at in range(-4, 0)] + list(combinations(range(-4, 0), 2))

    def job():
        x = np.ascontiguousarray(few.matrix())
        for chosen in places:
            changed = x.copy()
            for values in product((-1, 0, 1), repeat=len(chosen)):
                changed[:, chosen] = values
                model.inplace_predict(changed)

    return job


PEERS = {
    "forest": Peer("LightGBM", lambda table: lambda: lightgbm_forest(table, table.matrix())),
    "causal-forest": Peer("econml", econml_forest, 20_000),
    "forest-predict": Peer("XGBoost", _forest_predict),
    "boosting": Peer("LightGBM", lambda t: lambda: _boosted(t, "Classifier", t.matrix())),
    "boosting-predict": Peer("XGBoost", _boosting_predict),
    "t-learner": Peer("LightGBM", _t_learner),
    "auto": Peer("econml", _auto, 50_000),
    "evaluate": Peer("econml", _evaluate, 50_000),
    "average-effect": Peer("doubleml", _average_effect, 100_000),
    "drift": Peer("LightGBM", _drift),
    "shap": Peer("XGBoost", _shap, 100_000),
    "what-if": Peer("XGBoost", _what_if, 100_000),
}
