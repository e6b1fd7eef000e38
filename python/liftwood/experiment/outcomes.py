"""The outcome column as numbers."""

import numpy as np
import polars as pl

from liftwood.errors import LiftwoodError, quoted, warn
from liftwood.experiment.columns import (
    Floats,
    finite_numbers,
    level_names,
    read_only,
    require_complete,
)
from liftwood.experiment.labels import find_label, natural_order
from liftwood.tables import operable


def read_outcomes(column: pl.Series, positive: object) -> Floats:
    if positive is None:
        fix = "Name the value that is the event with positive= (--positive), or convert it."
        return finite_numbers(column, "outcome", fix)
    require_complete(column, "outcome")
    values = operable(column)
    levels = values.unique()
    names = level_names(column, levels, "outcome", positive)
    labels = list(dict.fromkeys(names))
    event = find_label(labels, positive)
    if event is None:
        raise LiftwoodError(
            f"positive={positive!r} is not in the outcome column {column.name!r}. "
            f"Choose one of its values: {quoted(sorted(labels, key=natural_order))}."
        )
    if len(labels) > 2:
        others = sorted(labels[:event] + labels[event + 1 :], key=natural_order)
        warn(
            f"The outcome column {column.name!r} has {len(labels):,} different values. Only "
            f"{labels[event]!r} counts as the event, and {quoted(others)} all count as none."
        )
    events = levels.filter([name == labels[event] for name in names])
    is_event = values == events if len(events) == 1 else values.is_in(events.implode())
    return read_only(is_event.to_numpy().astype(np.float64))
