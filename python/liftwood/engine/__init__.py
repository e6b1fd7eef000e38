"""The Python side of the Rust engine: bins, fitting and scoring."""

from liftwood.engine.bins import BINS, Binning
from liftwood.engine.forest import ForestSettings, Trial, fit_forest
from liftwood.engine.scoring import Census, Predictor

__all__ = [
    "BINS",
    "Binning",
    "Census",
    "ForestSettings",
    "Predictor",
    "Trial",
    "fit_forest",
]
