"""Each library's forest, at the same shape.

A constructor converts the data to the form that its library likes best, and is not timed.
"""

import numpy as np
import polars as pl

from bench.data import FEATURES, Data

THREADS = 2
DEPTH = 8
LEAF_ROWS = 100
ARM_ROWS = 10
FEATURES_PER_SPLIT = 5
ROW_SHARE = 0.632


class Liftwood:
    def __init__(self, data: Data, criterion: str):
        self.frame, self.criterion = data.frame, criterion

    def fit(self, trees: int):
        import liftwood as lw

        experiment = lw.Experiment(self.frame, treatment="arm", outcome="y", control=0, exclude=[])
        shape = (trees, DEPTH, LEAF_ROWS, FEATURES_PER_SPLIT)
        self.model = lw.UpliftForest(self.criterion, *shape, n_jobs=THREADS, progress=False)
        self.model.fit(experiment)

    def rows_of(self, data: Data):
        return data.frame

    def predict(self, rows):
        return self.model.predict(rows)

    def leaves(self) -> float:
        return float(np.mean(self.model.leaf_counts_))


class Ydf:
    def __init__(self, data: Data, criterion: str):
        # With a Boolean arm, false is the control. Otherwise the larger arm would be.
        flags = data.frame.select(pl.col("arm", "y").cast(pl.Boolean))
        self.columns = self.rows_of(data) | {flag.name: flag.to_numpy() for flag in flags}
        self.score = {"kl": "KULLBACK_LEIBLER", "chi2": "CHI_SQUARED"}[criterion]

    def fit(self, trees: int):
        import ydf

        learner = ydf.RandomForestLearner(
            label="y",
            uplift_treatment="arm",
            task=ydf.Task.CATEGORICAL_UPLIFT,
            uplift_split_score=self.score,
            uplift_min_examples_in_treatment=ARM_ROWS,
            num_trees=trees,
            max_depth=DEPTH + 1,  # It counts the root.
            min_examples=LEAF_ROWS,
            num_candidate_attributes=FEATURES_PER_SPLIT - 1,  # It tries one more than this.
            bootstrap_size_ratio=ROW_SHARE,
            sampling_with_replacement=False,
            compute_oob_performances=False,
            num_threads=THREADS,
        )
        self.model = learner.train(self.columns, verbose=0)

    def rows_of(self, data: Data):
        return {name: data.column(name) for name in FEATURES}

    def predict(self, rows):
        return self.model.predict(rows, num_threads=THREADS)

    def leaves(self) -> float:
        return (self.model.num_nodes() / self.model.num_trees() + 1) / 2


class OnMatrix:
    def __init__(self, data: Data, criterion: str):
        self.x, self.arm, self.y = data.matrix(), data.column("arm"), data.column("y")
        self.criterion = criterion

    def rows_of(self, data: Data):
        return data.matrix()


class Causalml(OnMatrix):
    def fit(self, trees: int):
        from causalml.inference.tree import UpliftRandomForestClassifier

        self.model = UpliftRandomForestClassifier(
            control_name="0",
            evaluationFunction={"cts": "CTS", "kl": "KL", "chi2": "Chi"}[self.criterion],
            n_estimators=trees,
            max_depth=DEPTH,
            min_samples_leaf=LEAF_ROWS,
            min_samples_treatment=ARM_ROWS,
            max_features=FEATURES_PER_SPLIT,
            random_state=0,
            n_jobs=THREADS,
        )
        self.model.fit(X=self.x, treatment=np.array(["0", "1"])[self.arm], y=self.y)

    def predict(self, rows):
        return self.model.predict(rows)

    def leaves(self) -> float:
        return float(np.mean([tree.tree_.n_leaves for tree in self.model.estimators_]))


class Econml(OnMatrix):
    def fit(self, trees: int):
        from econml.grf import CausalForest

        self.model = CausalForest(
            n_estimators=trees,
            max_depth=DEPTH,
            min_samples_leaf=LEAF_ROWS,
            max_features=FEATURES_PER_SPLIT,
            inference=False,
            random_state=0,
            n_jobs=THREADS,
        )
        self.model.fit(self.x, np.eye(self.arm.max() + 1)[self.arm, 1:], self.y)

    def predict(self, rows):
        return self.model.predict(rows)

    def leaves(self) -> float:
        return float(np.mean([tree.get_n_leaves() for tree in self.model.estimators_]))


class Lightgbm(OnMatrix):
    """A plain random forest of the outcome. It estimates no effect."""

    def fit(self, trees: int):
        import lightgbm

        settings = {
            "boosting": "rf",
            "bagging_fraction": ROW_SHARE,
            "bagging_freq": 1,
            "feature_fraction_bynode": FEATURES_PER_SPLIT / len(FEATURES),
            "max_depth": DEPTH,
            "num_leaves": 2**DEPTH,
            "min_data_in_leaf": LEAF_ROWS,
            "max_bin": 255,
            "num_threads": THREADS,
            "verbose": -1,
        }
        self.model = lightgbm.train(settings, lightgbm.Dataset(self.x, self.y), trees)

    def leaves(self) -> float:
        return float(np.mean([tree["num_leaves"] for tree in self.model.dump_model()["tree_info"]]))


class Xgboost(OnMatrix):
    """A plain random forest of the outcome. It estimates no effect."""

    def fit(self, trees: int):
        import xgboost

        settings = {
            "num_parallel_tree": trees,
            "eta": 1,
            "subsample": ROW_SHARE,
            "colsample_bynode": FEATURES_PER_SPLIT / len(FEATURES),
            "max_depth": DEPTH,
            "min_child_weight": LEAF_ROWS,
            "nthread": THREADS,
        }
        self.model = xgboost.train(settings, xgboost.QuantileDMatrix(self.x, self.y), 1)

    def predict(self, rows):
        return self.model.inplace_predict(rows)

    def leaves(self) -> float:
        return float(np.mean([tree.count("leaf=") for tree in self.model.get_dump()]))


FORESTS = {
    "liftwood": Liftwood,
    "ydf": Ydf,
    "causalml": Causalml,
    "econml": Econml,
    "lightgbm": Lightgbm,
    "xgboost": Xgboost,
}
OF_THE_OUTCOME = ("lightgbm", "xgboost")
