"""The Python side of the Rust engine: bins, fitting, cross-fitting and scoring."""

from liftwood.engine.bins import BINS, Binned, Binning
from liftwood.engine.crossfit import CrossFit, Fit, Learner, Task
from liftwood.engine.forest import ForestSettings, Trial, fit_forest
from liftwood.engine.formula import Term
from liftwood.engine.learning import Recipe
from liftwood.engine.scoring import Census, Predictor

__all__ = [
    "BINS",
    "Binned",
    "Binning",
    "Census",
    "CrossFit",
    "Fit",
    "ForestSettings",
    "Learner",
    "Predictor",
    "Recipe",
    "Task",
    "Term",
    "Trial",
    "fit_forest",
]
