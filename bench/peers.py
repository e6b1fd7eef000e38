"""The estimators that Liftwood's accuracy is compared with, all from econml.

`n_jobs=-1` means the cores that the benchmark has confined itself to.
"""

import numpy as np
import polars as pl
from econml.dml import CausalForestDML, LinearDML
from econml.metalearners import TLearner, XLearner
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import train_test_split

_LIGHTGBM = {"n_jobs": -1, "verbose": -1, "random_state": 0}
_LIGHTGBM |= {"deterministic": True, "force_col_wise": True}
_NUISANCE = _LIGHTGBM | {"n_estimators": 1_000, "learning_rate": 0.05, "num_leaves": 8}
_NUISANCE |= {"early_stopping_round": 30}


class _StopsEarly:
    """No fixed number of trees suits both 747 rows and 100,000."""

    def fit(self, x, y):
        x, held_x, y, held_y = train_test_split(
            x, y, test_size=0.1, random_state=0, stratify=y if is_classifier(self) else None
        )
        return super().fit(x, y, eval_set=[(held_x, held_y)])


class StoppedRegressor(_StopsEarly, LGBMRegressor):
    pass


class StoppedClassifier(_StopsEarly, LGBMClassifier):
    pass


def _propensity(confounded: bool):
    return StoppedClassifier(**_NUISANCE) if confounded else DummyClassifier(strategy="prior")


def _double_ml(confounded: bool) -> dict:
    return {
        "model_y": StoppedRegressor(**_NUISANCE),
        "model_t": _propensity(confounded),
        "discrete_treatment": True,
        "cv": 5,
        "random_state": 0,
    }


class ConstantEffect(LinearDML):
    """The features only adjust the average."""

    def fit(self, y, arm, *, X):
        return super().fit(y, arm, W=X)

    def const_marginal_effect(self, X):
        return np.repeat(super().const_marginal_effect(), len(X), axis=0)


def constant_effect(confounded: bool, rows: int):
    return ConstantEffect(**_double_ml(confounded))


def linear_dml(confounded: bool, rows: int):
    return LinearDML(**_double_ml(confounded))


def causal_forest(confounded: bool, rows: int):
    return CausalForestDML(**_double_ml(confounded), min_samples_leaf=forest_leaf_rows(rows))


def default_causal_forest(confounded: bool, rows: int):
    """econml's own leaves and folds."""
    return CausalForestDML(**_double_ml(confounded) | {"cv": 2})


def forest_leaf_rows(rows: int) -> int:
    """econml's default of 5 is too noisy, and slower, on all but small tables."""
    return max(5, rows // 400)


def x_learner_small(confounded: bool, rows: int):
    return XLearner(
        models=StoppedRegressor(**_NUISANCE),
        cate_models=LGBMRegressor(**_LIGHTGBM, n_estimators=50, num_leaves=4),
        propensity_model=_propensity(confounded),
    )


def x_learner_large(confounded: bool, rows: int):
    return XLearner(
        models=LGBMRegressor(**_LIGHTGBM),
        cate_models=LGBMRegressor(**_LIGHTGBM, n_estimators=30),
        propensity_model=_propensity(confounded),
    )


def t_learner(confounded: bool, rows: int):
    return TLearner(models=LGBMRegressor(**_LIGHTGBM, n_estimators=30))


def forest_per_arm(confounded: bool, rows: int):
    forest = RandomForestRegressor(max_features=0.5, min_samples_leaf=5, random_state=0, n_jobs=-1)
    return TLearner(models=forest)


def matrices(train: pl.DataFrame, test: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Numbers only, as econml needs: a flag for each level, and medians and a flag for gaps."""
    columns = []
    for column in train:
        values = pl.col(column.name)
        if column.dtype == pl.Enum:
            levels = column.dtype.categories[1:]
            columns += [(values == level).fill_null(False) for level in levels]
        else:
            columns.append(values.cast(pl.Float64).fill_null(column.median()))
        if column.has_nulls():
            columns.append(values.is_null())
    named = {str(at): column.cast(pl.Float64) for at, column in enumerate(columns)}
    return train.select(**named).to_numpy(order="c"), test.select(**named).to_numpy(order="c")
