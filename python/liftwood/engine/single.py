"""Scoring one row at a time, for a service."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from liftwood.engine import _core
from liftwood.tables import Column, Schema
from liftwood.tables.values import ValueReader, row_reader

ScoreOne = Callable[[Mapping[str, Any]], dict[str, float]]


def of_trees(schema: Schema, scorer: _core.Scorer, first: int, names: Sequence[str]) -> ScoreOne:
    readers = list(map(ValueReader, schema.features))
    return _core.RowScorer(scorer, readers, first, names, row_reader(schema.names)).score


def of_columns(
    schema: Schema, compute: Callable[[Sequence[Column], int], Any], names: Sequence[str]
) -> ScoreOne:
    """For a model with sources that are not trees."""
    readers, as_dict = list(map(ValueReader, schema.features)), row_reader(schema.names)

    def score(row: Mapping[str, Any]) -> dict[str, float]:
        values = as_dict(row)
        columns = [reader.column(values[reader.name]) for reader in readers]
        return dict(zip(names, compute(columns, 1)[:, 0].tolist(), strict=True))

    return score
