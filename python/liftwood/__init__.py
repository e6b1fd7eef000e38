"""Uplift modelling: whom to treat, with which offer, and what it will earn."""

from typing import TYPE_CHECKING

from liftwood import datasets, metrics
from liftwood.batch import score_files
from liftwood.engine._core import __version__
from liftwood.errors import LiftwoodError, LiftwoodWarning
from liftwood.evaluation import Evaluation, compare, evaluate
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

if TYPE_CHECKING:
    from liftwood import drift, embeddings, explain, iv, neural, testing
    from liftwood import spark as spark
    from liftwood.drift import detect_drift, detect_effect_drift
    from liftwood.effects import average_effect
    from liftwood.policy import Policy
    from liftwood.reporting import report

# Without `spark`, which needs its extra, so that `help(liftwood)` and `import *` work anywhere.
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
    "Policy",
    "RLearner",
    "SLearner",
    "TLearner",
    "TransformedOutcome",
    "UpliftForest",
    "UpliftModel",
    "UpliftTree",
    "XLearner",
    "__version__",
    "average_effect",
    "compare",
    "datasets",
    "detect_drift",
    "detect_effect_drift",
    "drift",
    "embeddings",
    "evaluate",
    "explain",
    "iv",
    "load",
    "metrics",
    "neural",
    "report",
    "scan",
    "score_files",
    "testing",
]


#: Where each name lives that loads only when asked for, so that `import liftwood` stays quick.
_LATE_NAMES = {
    "Policy": "policy",
    "average_effect": "effects",
    "detect_drift": "drift",
    "detect_effect_drift": "drift",
    "report": "reporting",
}
_LATE_MODULES = ("drift", "embeddings", "explain", "iv", "neural", "spark", "testing")


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> object:
    from importlib import import_module

    if name in _LATE_MODULES:
        return import_module(f"liftwood.{name}")
    if name in _LATE_NAMES:
        return getattr(import_module(f"liftwood.{_LATE_NAMES[name]}"), name)
    raise AttributeError(f"module 'liftwood' has no attribute {name!r}")
