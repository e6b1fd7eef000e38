"""Whether new rows differ from those that a model learned from, and what to do if so."""

from liftwood.drift.detect import detect_drift
from liftwood.drift.effects import EffectDrift, detect_effect_drift
from liftwood.drift.result import Drift
from liftwood.drift.stable import StableFeatures
from liftwood.drift.validation import ValidationSplit
from liftwood.drift.weighting import Weights

__all__ = [
    "Drift",
    "EffectDrift",
    "StableFeatures",
    "ValidationSplit",
    "Weights",
    "detect_drift",
    "detect_effect_drift",
]
