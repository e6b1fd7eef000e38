"""Properties of copying, fitting again and storing a model."""

import pickle
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from liftwood.errors import LiftwoodError
from liftwood.evaluation import evaluate
from liftwood.storage import load
from liftwood.testing.case import Case, require, require_refusal
from liftwood.testing.variants import flipped


def parameters(case: Case) -> None:
    params = case.model.get_params(deep=False)
    require({"random_state", "n_jobs"} <= params.keys(), "it must take random_state and n_jobs")
    clone = type(case.model)(**params)
    stored = clone.get_params(deep=False)
    # scikit-learn's clone asks for the very same objects.
    changed = [name for name in params if stored[name] is not params[name]]
    require(not changed, f"the constructor changed {changed}")
    require(clone.fit(case.experiment) is clone, "fit must return the model")
    stored = clone.get_params(deep=False)
    changed = [name for name in params if stored[name] is not params[name]]
    require(not changed, f"fit changed {changed}")
    require(clone.set_params(random_state=41) is clone, "set_params must return the model")
    require(clone.get_params(deep=False)["random_state"] == 41, "set_params had no effect")


def not_fitted(case: Case) -> None:
    require_refusal(partial(case.unfitted().predict, case.rows), "predict before fit")


def same_seed(case: Case) -> None:
    case.require_same_bits(case.fit(case.experiment), "a second model")


def thread_count(case: Case) -> None:
    for threads in (1, 3):
        case.require_same_bits(case.fit(case.experiment, n_jobs=threads), f"n_jobs={threads}")


def refit(case: Case) -> None:
    model = case.fit(flipped(case.experiment))
    model.predict(case.rows)
    model.fit(case.experiment)
    case.require_same_bits(model, "after a fit on other rows")


def pickling(case: Case) -> None:
    case.require_same_bits(pickle.loads(pickle.dumps(case.fitted)), "after unpickling")


def save_and_load(case: Case) -> None:
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.lw")
        try:
            case.fitted.save(path)
        except LiftwoodError:
            return  # A model file cannot hold a user's own code.
        case.require_same_bits(load(path), "after loading")


def training_rows(case: Case) -> None:
    require_refusal(partial(evaluate, case.fitted, case.experiment), "judging on the training rows")
