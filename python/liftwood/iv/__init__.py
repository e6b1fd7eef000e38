"""Effects of a treatment that people chose, from an instrument that nudged their choice."""

from liftwood.iv.learner import DRIVLearner
from liftwood.iv.least_squares import two_stage_least_squares
from liftwood.iv.result import InstrumentedEffect

__all__ = ["DRIVLearner", "InstrumentedEffect", "two_stage_least_squares"]
