"""Each library's boosting and effect learners, at the same settings.

A function converts the data to the form that its library likes best, which is not timed, and
returns the fit to time. That fit returns a function that predicts for other data.
"""

from collections.abc import Callable

import numpy as np

from bench.data import FEATURES, Data
from bench.forests import THREADS

Fit = Callable[[], Callable[[Data], object]]

TREES, LEAVES, LEARNING_RATE, LEAF_ROWS = 100, 31, 0.1, 20
#: causalml's DR-learner always has three. The T- and X-learners have none.
FOLDS = {"DRLearner": 3, "RLearner": 5}
_TREATED_SHARE = 0.5


def our_boosting(kind: str):
    import liftwood as lw

    return getattr(lw, f"Boosted{kind}")(
        n_estimators=TREES,
        learning_rate=LEARNING_RATE,
        max_leaf_nodes=LEAVES,
        early_stopping=False,
        min_samples_leaf=LEAF_ROWS,
        n_jobs=THREADS,
    )


def their_boosting(kind: str):
    import lightgbm

    return getattr(lightgbm, f"LGBM{kind}")(
        n_estimators=TREES,
        learning_rate=LEARNING_RATE,
        num_leaves=LEAVES,
        min_child_samples=LEAF_ROWS,
        n_jobs=THREADS,
        verbose=-1,
    )


def boosting(library: str, kind: str, data: Data) -> Fit:
    """`kind` is "Regressor" or "Classifier"."""
    ours = library == "liftwood"
    rows_of = (lambda data: data.frame.select(FEATURES)) if ours else Data.matrix
    x, y = rows_of(data), data.column("y")

    def fit():
        model = (our_boosting if ours else their_boosting)(kind).fit(x, y)
        if kind == "Classifier":
            return lambda test: model.predict_proba(rows_of(test))[:, 1]
        return lambda test: model.predict(rows_of(test))

    return fit


def _liftwood(name: str, data: Data) -> Fit:
    import liftwood as lw

    def fit():
        # A new one each time, or later runs would reuse the first one's bins and nuisance models.
        experiment = lw.Experiment(
            data.frame, treatment="arm", outcome="y", control=0, exclude=[], propensity="constant"
        )
        settings = {} if name == "AutoUplift" else {"learner": our_boosting("Regressor")}
        if name in FOLDS:
            settings["n_folds"] = FOLDS[name]
        model = getattr(lw, name)(**settings, n_jobs=THREADS).fit(experiment)
        return lambda test: model.predict(test.frame)

    return fit


def _causalml(name: str, data: Data) -> Fit:
    from causalml.inference import meta

    x, arm, y = data.matrix(), data.column("arm"), data.column("y")
    build = getattr(meta, f"Base{name}")
    # LightGBM already uses both cores, so the folds run in turn.
    settings = (
        {"n_fold": FOLDS[name], "cv_n_jobs": 1, "random_state": 0} if name == "RLearner" else {}
    )
    seed = {"seed": 0} if name == "DRLearner" else {}

    def known(rows: int) -> np.ndarray:
        return np.full(rows, _TREATED_SHARE)

    def fit():
        model = build(learner=their_boosting("Regressor"), **settings)
        model.fit(X=x, treatment=arm, y=y, p=known(len(y)), **seed)
        return lambda test: model.predict(test.matrix(), p=known(test.frame.height))

    return fit


def _econml(name: str, data: Data) -> Fit:
    from econml import dml, dr, metalearners
    from sklearn.dummy import DummyClassifier

    from bench.peers import forest_leaf_rows

    x, arm, y = data.matrix(), data.column("arm"), data.column("y")
    learner, known = their_boosting("Regressor"), DummyClassifier(strategy="prior")
    double_ml = {"model_y": learner, "model_t": known, "discrete_treatment": True}
    folds = {"cv": FOLDS.get(name), "random_state": 0}
    build = {
        "TLearner": lambda: metalearners.TLearner(models=learner),
        "XLearner": lambda: metalearners.XLearner(models=learner, propensity_model=known),
        "DRLearner": lambda: dr.DRLearner(
            model_propensity=known, model_regression=learner, model_final=learner, **folds
        ),
        "RLearner": lambda: dml.NonParamDML(**double_ml, model_final=learner, **folds),
        # Its default of two folds, which is faster than the five of the accuracy job.
        "CausalForestDML": lambda: dml.CausalForestDML(
            **double_ml, min_samples_leaf=forest_leaf_rows(len(y)), random_state=0, n_jobs=THREADS
        ),
    }[name]

    def fit():
        model = build()
        model.fit(y, arm, X=x)
        return lambda test: model.effect(test.matrix())

    return fit


EFFECT_LEARNERS = {"liftwood": _liftwood, "causalml": _causalml, "econml": _econml}
