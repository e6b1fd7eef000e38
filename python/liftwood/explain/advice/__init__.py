"""What each row should change, as far as a model can tell."""

from liftwood.explain.advice.actions import TIMES, Action
from liftwood.explain.advice.advise import what_if

__all__ = ["TIMES", "Action", "what_if"]
