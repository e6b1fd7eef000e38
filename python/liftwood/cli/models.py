"""The models that commands make, load and save."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from liftwood.cli.judging import refuse_repeats
from liftwood.errors import LiftwoodError
from liftwood.models import UpliftModel
from liftwood.models.estimator import Estimator
from liftwood.storage import load
from liftwood.storage.atomic import writable

_CLASSES = {
    "auto": "models.AutoUplift",
    "forest": "models.UpliftForest",
    "tree": "models.UpliftTree",
    "s": "models.SLearner",
    "t": "models.TLearner",
    "x": "models.XLearner",
    "r": "models.RLearner",
    "dr": "models.DRLearner",
    "transformed": "models.TransformedOutcome",
    "tarnet": "neural.TARNet",
    "dragonnet": "neural.DragonNet",
    "cevae": "neural.CEVAE",
}
KINDS = list(_CLASSES)
_ENDINGS_OF_DATA = (".csv", ".tsv", ".gz", ".parquet", ".arrow", ".xlsx")


def model_of_kind(kind: str) -> UpliftModel:
    module, name = _CLASSES[kind].split(".")
    model: UpliftModel = getattr(import_module(f"liftwood.{module}"), name)()
    return model


def load_uplift_model(path: str) -> UpliftModel:
    """The model in a file, or that of the policy in it."""
    held = load(path)
    return uplift_model(getattr(held, "model", held), path)


def load_estimator(path: str) -> Estimator[Any]:
    """The model in a file, or that of the policy in it."""
    held = load(path)
    model = getattr(held, "model", held)
    if not isinstance(model, Estimator):
        raise LiftwoodError(f"{path!r} holds a {type(held).__name__}, which has no features.")
    return model


def uplift_model(model: object, path: str) -> UpliftModel:
    if not isinstance(model, UpliftModel):
        raise LiftwoodError(
            f"{path!r} holds a {type(model).__name__}, not an uplift model. Give a file that "
            "liftwood fit saved."
        )
    return model


def check_model_path(output: str, files: Sequence[str]) -> None:
    """Refuses, before any fitting, what would lose the model or the rows."""
    writable(output, inputs=files)
    if Path(output).suffix.lower() in _ENDINGS_OF_DATA:
        raise LiftwoodError(
            f"{output!r} is named like a file of rows. Name the model, say, model.lw."
        )
    refuse_repeats(files)
