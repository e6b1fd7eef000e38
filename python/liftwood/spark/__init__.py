"""Scoring, fitting and judging on Spark, with only the calls that Spark Connect has too."""

from importlib.util import find_spec

from liftwood.errors import LiftwoodError

if _absent := [name for name in ("pyspark", "pyarrow", "pandas") if find_spec(name) is None]:
    raise LiftwoodError(
        f"liftwood.spark needs {' and '.join(_absent)}. Run: pip install 'liftwood[spark]'"
    )

from liftwood.spark.evaluation import evaluate
from liftwood.spark.fitting import fit
from liftwood.spark.result import SparkEvaluation
from liftwood.spark.scoring import score

__all__ = ["SparkEvaluation", "evaluate", "fit", "score"]
