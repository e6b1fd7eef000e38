"""What the driver learns of an experiment on Spark: counts, and a bounded sample."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import polars as pl
from pyspark.sql import Column, DataFrame, Row, functions, types

from liftwood import arguments
from liftwood.errors import LiftwoodError, quoted
from liftwood.experiment import Experiment, roles
from liftwood.experiment.arms import MOST_ARMS
from liftwood.experiment.columns import require_complete
from liftwood.experiment.propensity import propensity_columns
from liftwood.spark.columns import header, no_rows, select, to_polars
from liftwood.spark.parcels import Attempt, found_in
from liftwood.tables.spelling import require_plain

_SAMPLE_ROWS = 1 << 17
_SAMPLE_VALUES = 1 << 23
_FEWEST_SAMPLE_ROWS = 1 << 14
# A stratum is an arm, or with positive= an arm and an outcome. However rare, it is sampled.
_ROWS_OF_STRATUM = 100
_MOST_STRATA = 1 << 10
_KEYS = 1 << 40
_OPENING_ROWS = 1 << 12


def role_columns(frame: DataFrame, given: Mapping[str, Any]) -> dict[str, str]:
    """The role of each column that has one, from keywords for `Experiment`."""
    arguments.choice("goal", given["goal"], ("max", "min"))
    propensity = given["propensity"]
    optional = [(role, given[role]) for role in ("id", "cluster", "weight")]
    optional += [("propensity", name) for name in propensity_columns(propensity)]
    if isinstance(propensity, Mapping):
        # An array has no order to be matched by, so it is refused as a name.
        stated = propensity.values()
        optional += [("propensity", it) for it in stated if not isinstance(it, str | Real)]
    named = [(role, given[role]) for role in ("treatment", "outcome")]
    return roles.role_columns(header(frame), named + [it for it in optional if it[1] is not None])


@dataclass(frozen=True)
class Survey:
    #: The role columns and the features under plain names, and then three hashes: `row`, which
    #: is random, `group`, which rows that belong together share, and `content`.
    keyed: DataFrame
    #: Keywords for `Experiment`.
    given: dict[str, Any]
    role_names: list[str]
    features: list[str]
    rows: int
    #: In an order that does not depend on the frame's.
    sample: Experiment
    #: The frame's first rows in their own order, and all of a small one, if they are an experiment.
    opening: Experiment | None

    @classmethod
    def of(
        cls, frame: DataFrame, given: dict[str, Any], features: list[str], seed: int
    ) -> "Survey":
        if frame.isStreaming:
            raise LiftwoodError("A stream has no end to fit or judge on. Read it with spark.read.")
        role_of = role_columns(frame, given)
        roles.choose_features(header(frame), role_of, features, None)
        names = [*role_of, *features]
        selected = select(frame, names)
        for values in no_rows(selected, names):
            if values.name in role_of:
                require_complete(values, role_of[values.name])
            require_plain(values.name, values.dtype)
        columns = dict(zip(names, map(functions.col, selected.columns), strict=True))
        keyed = _keyed(selected, columns, given, features, seed)
        varied = ["treatment"] if given["positive"] is None else ["treatment", "outcome"]
        stratum = functions.xxhash64(*(columns[given[role]] for role in varied))
        strata = _count(selected, stratum, role_of, [given[role] for role in varied])
        _require_nested(selected, columns, given["id"], given["cluster"])
        rows = sum(strata.values())
        size = max(min(_SAMPLE_ROWS, _SAMPLE_VALUES // len(names)), _FEWEST_SAMPLE_ROWS)
        table = (keyed if rows <= size else _sampled(keyed, stratum, strata, size)).toArrow()
        first = table if rows <= size else selected.limit(_OPENING_ROWS).toArrow()

        def experiment(rows: pl.DataFrame) -> Attempt[Experiment]:
            # Each shard estimates its own propensities, and gives the warnings.
            untested = {"propensity": "constant"} if given["propensity"] == "estimate" else {}
            return Attempt.of(lambda: Experiment(rows, features=features, **given | untested))

        with found_in(_place(table.num_rows, rows)):
            sample = experiment(to_polars(table.sort_by("row"), names)).value()
        opening = experiment(to_polars(first, names)).result
        known = opening if isinstance(opening, Experiment) else None
        return cls(keyed, given, list(role_of), features, rows, sample, known)

    @property
    def place(self) -> str:
        """How a refusal of the sample starts."""
        return _place(len(self.sample), self.rows)


def _place(sampled: int, rows: int) -> str:
    return "" if sampled == rows else f"In a sample of {sampled:,} of the {rows:,} rows: "


def _keyed(
    selected: DataFrame,
    columns: dict[str, Column],
    given: Mapping[str, Any],
    features: Sequence[str],
    seed: int,
) -> DataFrame:
    # Not Spark's rand, which would repeat the draws of a split made with the same seed.
    salt = functions.lit(f"liftwood {seed}")
    # Without an id only its position sets a row apart: equal rows must not share a shard.
    identity = columns.values() if given["id"] else [functions.monotonically_increasing_id()]
    group = given["cluster"] or given["id"]
    content = [*sorted(features), given["treatment"], given["outcome"]]
    return selected.withColumn("row", functions.xxhash64(salt, *identity)).withColumns(
        {
            "group": functions.xxhash64(salt, columns[group] if group else "row"),
            "content": functions.xxhash64(*(columns[name] for name in content)),
        }
    )


def _count(
    selected: DataFrame, stratum: Column, role_of: dict[str, str], varied: list[str]
) -> dict[int, int]:
    """The rows of each stratum, once no role is missing in any row."""
    fields = selected.schema.fields[: len(role_of)]
    gaps = [functions.count_if(_is_missing(field)) for field in fields]
    counted = selected.groupBy(stratum).agg(functions.count("*"), *gaps)
    strata: list[Row] = counted.limit(_MOST_STRATA + 1).collect()
    if not strata:
        raise LiftwoodError("The data has no rows. Check the table, and any filter on it.")
    if len(strata) > _MOST_STRATA:
        raise LiftwoodError(
            f"There are more than {_MOST_STRATA:,} different values of {quoted(varied)}. An "
            f"experiment has at most {MOST_ARMS} arms, and positive= is for an outcome of a few "
            "labels. Name the column that says which arm each row got, or group its values."
        )
    _, rows, *missing = map(sum, zip(*strata, strict=True))
    for (name, role), count in zip(role_of.items(), missing, strict=True):
        if count:
            raise LiftwoodError(
                f"The {role} column {name!r} is missing (null or NaN) in {count:,} of "
                f"{rows:,} rows. Fill those in, or drop those rows."
            )
    return {row[0]: row[1] for row in strata}


def _is_missing(field: types.StructField) -> Column:
    values = functions.col(field.name)
    is_float = isinstance(field.dataType, types.FloatType | types.DoubleType)
    return values.isNull() | functions.isnan(values) if is_float else values.isNull()


def _require_nested(
    selected: DataFrame, columns: dict[str, Column], id: str | None, cluster: str | None
) -> None:
    """An id in two clusters links them, and linked clusters cannot be kept on one shard."""
    if id is None or cluster in (None, id):
        return
    clusters = columns[str(cluster)]
    differ = functions.min(clusters) != functions.max(clusters)
    if not selected.groupBy(columns[id]).agg(differ.alias("differ")).where("differ").isEmpty():
        raise LiftwoodError(
            f"Some ids of {id!r} are in several clusters of {cluster!r}, which Spark cannot keep "
            "together. Give cluster= a column in which each id has one value."
        )


def _sampled(keyed: DataFrame, stratum: Column, strata: dict[int, int], size: int) -> DataFrame:
    share = size / sum(strata.values())
    bounds = functions.create_map(
        *(
            functions.lit(number)
            for key, rows in strata.items()
            for number in (key, int(_KEYS * max(share, _ROWS_OF_STRATUM / rows)))
        )
    )
    chosen = functions.pmod("row", _KEYS) < functions.try_element_at(bounds, stratum)
    # Copies of a row with an id are all in or all out, so chance alone is no bound.
    return keyed.where(chosen).limit(2 * (size + _ROWS_OF_STRATUM * len(strata)))
