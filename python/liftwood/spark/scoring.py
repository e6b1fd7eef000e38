"""Scoring each partition where it lies."""

import copy
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame, types
from pyspark.sql.pandas.types import from_arrow_type

from liftwood import arguments
from liftwood.engine import Census
from liftwood.engine.scoring import refuse_clashes
from liftwood.errors import LiftwoodError, LiftwoodWarning, quoted
from liftwood.models.estimator import Estimator, Keep
from liftwood.policy import Policy
from liftwood.spark.columns import (
    check_features,
    gathered,
    header,
    no_rows,
    plain_names,
    select,
    to_polars,
)
from liftwood.spark.parcels import Parcel, on_one_thread
from liftwood.tables import require_columns

_METHODS = ("predict", "predict_outcomes", "predict_interval", "recommend")
_NEED_ALL_ROWS = ("budget", "budget_per_row", "explore", "random_state")
_BYTES_SCORED_AT_ONCE = 1 << 23
_Scorer = Callable[[pl.DataFrame], Any]


@dataclass(frozen=True)
class _Job:
    scorer: _Scorer
    #: The first columns of a batch.
    read: list[str]
    #: The places in a batch of the columns to pass on untouched.
    kept: list[int]

    def scores(self, rows: pl.DataFrame) -> pa.Table:
        # As with any lazy result, nobody is there to hear of unseen levels.
        with warnings.catch_warnings(action="ignore", category=LiftwoodWarning):
            return self.scorer(rows).to_arrow(compat_level=pl.CompatLevel.oldest())


def score(
    model: Estimator[Any] | Policy,
    frame: DataFrame,
    keep: Keep = (),
    *,
    method: str | None = None,
    **options: Any,
) -> DataFrame:
    """The `keep` columns and then the scores, as a lazy Spark DataFrame. Nothing is shuffled.

    Args:
        model: Any fitted model, or a `Policy`, which gives the column `arm`.
        method: For an uplift model, "predict_outcomes", "predict_interval" or "recommend" in
            place of "predict".
        options: The method's own, such as `level=`, or a policy's `details=` and `reasons=`.
    """
    is_policy, kept = isinstance(model, Policy), arguments.names(keep)
    inner = model.model if isinstance(model, Policy) else model
    if not isinstance(inner, Estimator):
        raise LiftwoodError(
            f"spark.score takes one of Liftwood's fitted models, or a Policy on one, not a "
            f"{type(inner).__name__}. Fit one, or read a saved one with liftwood.load."
        )
    check_features(inner.schema_, frame)
    prices = model._pricing().prices.columns if isinstance(model, Policy) else []
    require_columns(header(frame), prices, "cost or value")
    require_columns(header(frame), kept, "keep")
    read = arguments.names([*inner.features_, *prices])
    names = arguments.names([*read, *kept])
    selected = select(frame, names)
    scorer = (_assigner if is_policy else _predictor)(model, method, options)
    job = _Job(scorer, read, [names.index(name) for name in kept])
    added = job.scores(no_rows(selected, read)).schema
    refuse_clashes(kept, added.names)
    fields = selected.schema.fields
    outputs = [fields[at].dataType for at in job.kept] + [from_arrow_type(it) for it in added.types]
    schema = types.StructType(list(map(types.StructField, plain_names(len(outputs)), outputs)))
    return selected.mapInArrow(partial(_scored, Parcel(job)), schema).toDF(*kept, *added.names)


def _predictor(model: Any, method: str | None, options: dict[str, Any]) -> _Scorer:
    offered = [name for name in _METHODS if hasattr(model, name)]
    name = "predict" if method is None else arguments.choice("method", method, offered)
    _refuse_others(options, ["level"] if name == "predict_interval" else [], f"method={name!r}")
    twin = on_one_thread(model)
    return partial(_predict, twin) if name == "predict" else partial(getattr(twin, name), **options)


def _predict(model: Estimator[Any], rows: pl.DataFrame) -> Any:
    """Plain boosting's own `predict` gives an array."""
    return model._predict(rows, (), Census())


def _assigner(policy: Any, method: str | None, options: dict[str, Any]) -> _Scorer:
    if method is not None:
        arguments.choice("method", method, ["assign"])
    if given := [name for name in _NEED_ALL_ROWS if options.get(name) is not None]:
        raise LiftwoodError(
            f"spark.score assigns each partition on its own, so it cannot take {quoted(given)}: "
            "budgets and exploring hold over all rows in their order. Write the features to "
            "Parquet and call policy.assign on that folder, which streams it in bounded memory."
        )
    options = {name: value for name, value in options.items() if name not in _NEED_ALL_ROWS}
    _refuse_others(options, ["details", "reasons"], "a Policy")
    twin = copy.copy(policy)
    twin.model = on_one_thread(policy.model)
    return partial(twin.assign, **options)


def _refuse_others(options: dict[str, Any], known: list[str], subject: str) -> None:
    if unknown := [name for name in options if name not in known]:
        takes = f"only {quoted(known)}" if known else "no options"
        raise LiftwoodError(f"With {subject}, spark.score takes {takes}, not {quoted(unknown)}.")


def _scored(parcel: Parcel[_Job], batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    job = parcel.open()
    for table in gathered(batches, _BYTES_SCORED_AT_ONCE):
        added = job.scores(to_polars(table, job.read)).columns
        # Spark expects its plain string type, and polars has only the large one.
        scores = [it.cast(pa.string()) if it.type == pa.large_string() else it for it in added]
        arrays = [*(table.column(at) for at in job.kept), *scores]
        yield from pa.table(arrays, names=plain_names(len(arrays))).to_batches()
