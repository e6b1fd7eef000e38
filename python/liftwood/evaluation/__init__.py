"""Judging a fitted model on rows that it has never seen."""

from liftwood.evaluation.judge import Model, evaluate
from liftwood.evaluation.result import Evaluation

__all__ = ["Evaluation", "Model", "evaluate"]
