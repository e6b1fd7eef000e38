"""Checking an experiment, and judging fitted models on rows that they have never seen."""

from liftwood.evaluation.comparison import Comparison
from liftwood.evaluation.contest import compare
from liftwood.evaluation.judge import Model, evaluate
from liftwood.evaluation.result import Evaluation

__all__ = ["Comparison", "Evaluation", "Model", "compare", "evaluate"]
