"""The time that judging a model takes, intervals included."""

import warnings
from collections.abc import Callable, Iterator

import numpy as np

from bench.data import FEATURES, Data, simulate
from bench.measure import Measured, timed
from bench.speed import isolated

_TRAINING_ROWS = 20_000
_WARM_UP_ROWS = 2_000
_PEERS = {"econml": "econml `DRTester`", "causalml": "causalml `qini_score(return_ci=True)`"}


def _liftwood(train: Data, test: Data) -> Callable[[], object]:
    """From the bare frame: predicting, cross-fitting and every figure of `evaluate`."""
    import liftwood as lw

    roles = {"treatment": "arm", "outcome": "y", "features": FEATURES}
    model = lw.AutoUplift().fit(lw.Experiment(train.frame, **roles))
    return lambda: lw.evaluate(model, lw.Experiment(test.frame, **roles))


def _econml(train: Data, test: Data) -> Callable[[], object]:
    """With the cheapest models that it can be given, and its Qini alone."""
    from econml.metalearners import TLearner
    from econml.validate import DRTester
    from sklearn.dummy import DummyClassifier
    from sklearn.linear_model import Ridge

    x, arm, y = train.matrix(), train.column("arm"), train.column("y")
    held_out = (test.matrix(), test.column("arm"), test.column("y"))
    model = TLearner(models=Ridge()).fit(y, arm, X=x)

    def job() -> object:
        tester = DRTester(model_regression=Ridge(), model_propensity=DummyClassifier(), cate=model)
        tester.fit_nuisance(*held_out, x, arm, y)
        return tester.evaluate_uplift(held_out[0], x)

    return job


def _causalml(train: Data, test: Data) -> Callable[[], object]:
    """From ready scores."""
    import pandas as pd
    from causalml.metrics import qini_score

    columns = {"y": test.column("y"), "w": test.column("arm"), "score": np.ravel(test.effects)}
    options = {"return_ci": True, "random_state": 0}
    return lambda: qini_score(pd.DataFrame(columns), **options)


def judging(library: str, rows: int) -> Measured:
    prepare = {"liftwood": _liftwood, "econml": _econml, "causalml": _causalml}[library]
    train = simulate(_TRAINING_ROWS, 2, 0)
    with warnings.catch_warnings(action="ignore"):
        prepare(train, simulate(_WARM_UP_ROWS, 2, 1))()
        return timed(prepare(train, simulate(rows, 2, 1)))


def evaluate() -> Iterator[list[str]]:
    yield ["Rows", "Peer", "Liftwood", "Peer's time", "Ratio", "Extra MB"]
    for rows in (20_000, 1_000_000):
        ours = isolated(judging, "liftwood", rows)
        for library, name in _PEERS.items():
            theirs = isolated(judging, library, rows)
            times = (f"{ours.seconds:.3g} s", f"{theirs.seconds:.3g} s")
            ratio = f"**{theirs.seconds / ours.seconds:.3g}x**"
            yield [f"{rows:,}", name, *times, ratio, f"{ours.extra_mb:.0f} / {theirs.extra_mb:.0f}"]


JOBS = {"evaluate": evaluate}
