"""Uplift modelling: whom to treat, with which offer, and what it will earn."""

from liftwood import datasets, metrics
from liftwood.batch import score_files
from liftwood.engine._core import __version__
from liftwood.errors import LiftwoodError, LiftwoodWarning
from liftwood.evaluation import Evaluation, evaluate
from liftwood.experiment import Experiment
from liftwood.metrics import Estimate
from liftwood.models import (
    AutoUplift,
    BoostedClassifier,
    BoostedRegressor,
    DRLearner,
    RLearner,
    SLearner,
    TLearner,
    TransformedOutcome,
    UpliftForest,
    UpliftModel,
    UpliftTree,
    XLearner,
)
from liftwood.storage import load
from liftwood.tables import scan

__all__ = [
    "AutoUplift",
    "BoostedClassifier",
    "BoostedRegressor",
    "DRLearner",
    "Estimate",
    "Evaluation",
    "Experiment",
    "LiftwoodError",
    "LiftwoodWarning",
    "RLearner",
    "SLearner",
    "TLearner",
    "TransformedOutcome",
    "UpliftForest",
    "UpliftModel",
    "UpliftTree",
    "XLearner",
    "__version__",
    "datasets",
    "evaluate",
    "load",
    "metrics",
    "scan",
    "score_files",
]


def __getattr__(name: str) -> object:
    # Few programs need `testing`, so it loads only when asked for.
    if name == "testing":
        from importlib import import_module

        return import_module("liftwood.testing")
    raise AttributeError(f"module 'liftwood' has no attribute {name!r}")
