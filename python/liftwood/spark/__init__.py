"""Scoring, fitting and judging on Spark, with only the calls that Spark Connect has too."""

from importlib.util import find_spec

from liftwood.errors import missing_extra

if not all(map(find_spec, ("pyspark", "pyarrow", "pandas"))):
    raise missing_extra("liftwood.spark", "spark")

from liftwood.spark.evaluation import evaluate
from liftwood.spark.fitting import fit
from liftwood.spark.result import SparkEvaluation
from liftwood.spark.scoring import score

__all__ = ["SparkEvaluation", "evaluate", "fit", "score"]
