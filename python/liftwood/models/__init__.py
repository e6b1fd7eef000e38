"""Models of how each arm changes each row's outcome."""

from liftwood.models.base import UpliftModel
from liftwood.models.fitted import Fitted
from liftwood.models.forest import UpliftForest
from liftwood.models.tree import UpliftTree

__all__ = ["Fitted", "UpliftForest", "UpliftModel", "UpliftTree"]
