"""Average effects, from experiments and from observational data."""

from liftwood.effects.average import METHODS, POPULATIONS, average_effect
from liftwood.effects.result import AverageEffects

__all__ = ["METHODS", "POPULATIONS", "AverageEffects", "average_effect"]
