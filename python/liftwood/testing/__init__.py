"""Random experiments, and the properties that every uplift model must have."""

from liftwood.testing.check import PROPERTIES, check_model
from liftwood.testing.strategies import experiments

__all__ = ["PROPERTIES", "check_model", "experiments"]
