"""The outcome column as numbers."""

import numpy as np
import polars as pl

from liftwood.errors import LiftwoodError, quoted, warn
from liftwood.experiment.columns import Floats, finite_numbers, read_only, require_complete
from liftwood.experiment.labels import find_label, natural_order
from liftwood.tables import spell


def read_outcomes(column: pl.Series, positive: object) -> Floats:
    if positive is None:
        fix = "Name the value that is the event with positive= (--positive), or convert it."
        return finite_numbers(column, "outcome", fix)
    require_complete(column, "outcome")
    levels = column.unique()
    labels = spell(levels).to_list()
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
    return read_only((column == levels.slice(event, 1)).to_numpy().astype(np.float64))
