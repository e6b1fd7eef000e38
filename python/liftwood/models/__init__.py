"""Models of how each arm changes each row's outcome."""

from liftwood.models.auto import AutoUplift
from liftwood.models.base import UpliftModel
from liftwood.models.boosted import BoostedClassifier, BoostedRegressor
from liftwood.models.fitted import Fitted
from liftwood.models.forest import UpliftForest
from liftwood.models.meta import (
    DRLearner,
    RLearner,
    SLearner,
    TLearner,
    TransformedOutcome,
    XLearner,
)
from liftwood.models.tree import UpliftTree

__all__ = [
    "AutoUplift",
    "BoostedClassifier",
    "BoostedRegressor",
    "DRLearner",
    "Fitted",
    "RLearner",
    "SLearner",
    "TLearner",
    "TransformedOutcome",
    "UpliftForest",
    "UpliftModel",
    "UpliftTree",
    "XLearner",
]
