"""Dealing rows out to random shards, and working on each as an ordinary experiment.

Features become bins or scores where they are read, and travel in large pieces. So Spark shuffles
a few bytes a row, and never looks inside them.
"""

import pickle
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from liftwood.engine import BINS, Binned, Binning
from liftwood.errors import LiftwoodError, quoted, warn
from liftwood.experiment import Experiment
from liftwood.experiment.arms import read_arms
from liftwood.experiment.learning import MOST_BINS
from liftwood.spark.columns import gathered, to_polars
from liftwood.spark.parcels import Attempt, Parcel, found_in
from liftwood.spark.survey import Survey

_Value = TypeVar("_Value")
#: By name, arrays with an entry for each row.
Arrays = dict[str, NDArray[Any]]
_Piece = tuple[pl.DataFrame, Arrays]
_BYTES_DEALT_AT_ONCE = 1 << 25


@dataclass(frozen=True)
class Shard:
    number: int
    #: If the rows were binned, it has their bins in place of its features' values.
    experiment: Experiment
    #: What `describe` gave, and each row's hash of its `content`.
    arrays: Arrays


@dataclass(frozen=True)
class _Plan:
    """What executors need to know of a survey."""

    count: int
    given: dict[str, Any]
    role_names: list[str]
    features: list[str]
    arms: list[str]
    binning: Binning | None
    most_bins: int
    describe: Callable[[pl.DataFrame], Arrays] | None
    work: Callable[[Shard], Any]


def map_shards(
    survey: Survey,
    count: int,
    work: Callable[[Shard], _Value],
    *,
    binning: Binning | None = None,
    most_bins: int = MOST_BINS,
    describe: Callable[[pl.DataFrame], Arrays] | None = None,
) -> list[_Value]:
    """The work's result on each shard. Its refusals and warnings are given on the driver."""
    arms = survey.sample.arms
    # The sample has already stood in for all rows in the test of randomisation.
    given = survey.given | {"propensity": survey.given["propensity"] or "constant"}
    names = (survey.role_names, survey.features)
    plan = Parcel(_Plan(count, given, *names, arms, binning, most_bins, describe, work))
    pieces = survey.keyed.mapInArrow(partial(_deal, plan), "shard int, data binary")
    done = pieces.repartitionById(count, "shard").mapInArrow(partial(_work, plan), pieces.schema)
    reports = {row["shard"]: pickle.loads(row["data"]) for row in done.collect()}
    results, rows, given_warnings = [], 0, set()
    for number in range(count):
        place = f"In shard {number + 1} of {count}: " if count > 1 else ""
        with found_in(place):
            if number not in reports:
                raise _too_few(arms)
            size, result = reports[number].value()
        results.append(result)
        rows += size
        for message in reports[number].warnings:
            # Shards are alike, so their warnings differ only in their counts.
            if (kind := re.sub(r"[\d.,]+", "", message)) not in given_warnings:
                given_warnings.add(kind)
                warn(place + message)
    if rows != survey.rows:
        raise LiftwoodError(
            f"The frame had {survey.rows:,} rows when they were counted, and {rows:,} when they "
            "were read again. Write it to a table first, or checkpoint it."
        )
    return results


def _too_few(arms: Iterable[str]) -> LiftwoodError:
    return LiftwoodError(
        f"There are too few rows or clusters of {quoted(arms)} for every shard to get some. "
        "Ask for fewer with shards=, or drop a rare arm."
    )


def _deal(parcel: Parcel[_Plan], batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    plan = parcel.open()
    for table in gathered(batches, _BYTES_DEALT_AT_ONCE):
        attempt = Attempt.of(partial(_piece, plan, table))
        if isinstance(attempt.result, LiftwoodError):
            # Every shard hears of it, so that none starts its work.
            yield _parcels(dict.fromkeys(range(plan.count), attempt.result))
            return
        roles, arrays = attempt.result
        shards = table["group"].to_numpy() % plan.count
        sizes = np.bincount(shards, minlength=plan.count)
        members = np.split(np.argsort(shards), np.cumsum(sizes)[:-1])
        yield _parcels(
            {
                number: (roles[rows], {name: array[rows] for name, array in arrays.items()})
                for number, rows in enumerate(members)
                if len(rows)
            }
        )


def _piece(plan: _Plan, table: pa.Table) -> _Piece:
    rows = to_polars(table, [*plan.role_names, *plan.features])
    arrays = {name: table[name].to_numpy() for name in ("row", "content")}
    if plan.binning is not None:
        arrays["bins"] = plan.binning.matrix(rows, rows.height, 1)
    if plan.describe is not None:
        arrays |= plan.describe(rows)
    return pl.DataFrame(rows.get_columns()[: len(plan.role_names)]), arrays


def _parcels(by_shard: dict[int, Any]) -> pa.RecordBatch:
    data = pa.array(map(pickle.dumps, by_shard.values()), pa.binary())
    return pa.record_batch({"shard": pa.array(list(by_shard), pa.int32()), "data": data})


def _work(parcel: Parcel[_Plan], batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    plan = parcel.open()
    by_shard: dict[int, list[Any]] = {}
    for batch in batches:
        for number, data in zip(batch["shard"].to_pylist(), batch["data"], strict=True):
            by_shard.setdefault(number, []).append(pickle.loads(data.as_py()))
    for number, pieces in by_shard.items():
        yield _parcels({number: Attempt.of(partial(_worked, plan, number, pieces))})


def _worked(plan: _Plan, number: int, pieces: list[Any]) -> tuple[int, Any]:
    for refusal in (piece for piece in pieces if isinstance(piece, LiftwoodError)):
        raise refusal
    roles, arrays = _joined(pieces)
    _require_arms(plan, roles[plan.given["treatment"]])
    if plan.binning is None:
        experiment = Experiment(roles, **plan.given)
    else:
        experiment = _BinnedExperiment(roles, plan, plan.binning, arrays.pop("bins"))
    return len(experiment), plan.work(Shard(number, experiment, arrays))


def _joined(pieces: list[_Piece]) -> _Piece:
    """Sorted, since pieces arrive in any order. They are used up, to save memory."""
    roles = pl.concat(piece for piece, _ in pieces)
    order, joined = np.argsort(np.concatenate([arrays["row"] for _, arrays in pieces])), {}
    for name in list(pieces[0][1]):
        whole = np.concatenate([arrays.pop(name) for _, arrays in pieces])
        # Arrow's buffers start on a cache line, as the rows of bins should.
        aligned = np.frombuffer(pa.allocate_buffer(whole.nbytes), whole.dtype).reshape(whole.shape)
        joined[name] = whole.take(order, axis=0, out=aligned, mode="clip")
    return roles[order], joined


def _require_arms(plan: _Plan, treatment: pl.Series) -> None:
    if plan.count == 1:
        return
    found = Attempt.of(partial(read_arms, treatment, plan.arms[0])).result
    if isinstance(found, LiftwoodError):
        raise _too_few(plan.arms)
    counts = dict(zip(found.names, found.counts, strict=True))
    if rare := [arm for arm in plan.arms if counts.get(arm, 0) < 2]:
        raise _too_few(rare)


class _BinnedExperiment(Experiment):
    """Its features are known only as bins, which every learner finds in the memo."""

    def __init__(
        self, roles: pl.DataFrame, plan: _Plan, binning: Binning, matrix: NDArray[np.uint8]
    ) -> None:
        counts = binning.bins.count(matrix, np.zeros(len(matrix), np.uint8), 1, 1)
        rows = Binned(binning, matrix, counts.reshape(-1, 1, BINS))
        # Before the constructor, which may estimate propensities.
        self.memo = {("bins", most): rows for most in (plan.most_bins, MOST_BINS)}
        blanks = [pl.Series(name, dtype=pl.Null) for name in plan.features]
        source = roles.hstack([blank.clear(roles.height) for blank in blanks])
        super().__init__(source, features=plan.features, **plan.given)
