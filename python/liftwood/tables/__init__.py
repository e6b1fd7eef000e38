"""Rows in any form, and the schema that turns them into arrays for the engine."""

from liftwood.tables.features import Column, Feature
from liftwood.tables.frames import Frame, batches, collect, reading, require_columns
from liftwood.tables.schema import Encoded, Schema
from liftwood.tables.sources import Rows, scan
from liftwood.tables.spelling import spell, spell_value

__all__ = [
    "Column",
    "Encoded",
    "Feature",
    "Frame",
    "Rows",
    "Schema",
    "batches",
    "collect",
    "reading",
    "require_columns",
    "scan",
    "spell",
    "spell_value",
]
