"""Rows in any form, and the schema that turns them into arrays for the engine."""

from liftwood.tables.features import Column, Feature
from liftwood.tables.frames import (
    Frame,
    UnreadableRows,
    batches,
    collect,
    column,
    count_rows,
    operable,
    reading,
    require_columns,
)
from liftwood.tables.levels import is_missing_word, spell_levels, tidy_text
from liftwood.tables.schema import Encoded, Schema
from liftwood.tables.sources import (
    Rows,
    columns_among,
    in_one_pass,
    labels_among,
    scan,
    shared_options,
    source_files,
)
from liftwood.tables.spelling import spell, spell_value

__all__ = [
    "Column",
    "Encoded",
    "Feature",
    "Frame",
    "Rows",
    "Schema",
    "UnreadableRows",
    "batches",
    "collect",
    "column",
    "columns_among",
    "count_rows",
    "in_one_pass",
    "is_missing_word",
    "labels_among",
    "operable",
    "reading",
    "require_columns",
    "scan",
    "shared_options",
    "source_files",
    "spell",
    "spell_levels",
    "spell_value",
    "tidy_text",
]
