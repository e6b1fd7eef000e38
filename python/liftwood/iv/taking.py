"""Who took the offer."""

import numpy as np

from liftwood.errors import LiftwoodError, quoted
from liftwood.experiment import Experiment, roles
from liftwood.experiment.columns import Floats, level_names, require_complete
from liftwood.experiment.labels import as_number, find_label
from liftwood.experiment.sources import read_columns
from liftwood.tables import operable

_MOST_SPELLINGS = 200


def taken_column(experiment: Experiment, taken: object) -> str:
    if taken is None:
        raise LiftwoodError(
            "Name the column that says who took the offer: DRIVLearner(taken=...). The "
            "Experiment's treatment is the arm that each row was assigned."
        )
    named = [(role, name) for name, role in experiment.role_of.items()]
    taken = roles.column_name(experiment.source, taken)
    *_, name = roles.role_columns(experiment.source, [*named, ("taken", taken)])
    return name


def without_taken(experiment: Experiment, taken: str) -> Experiment:
    if taken not in (*experiment.features, *experiment.confounders):
        return experiment
    if experiment.propensity == "estimate" or experiment.confounders:
        raise LiftwoodError(
            f"The propensities were estimated from {taken!r}, which was measured after the "
            f"assignment. Build the Experiment with exclude=[{taken!r}]."
        )
    return experiment.with_features([name for name in experiment.features if name != taken])


def read_takes(experiment: Experiment, name: str) -> Floats:
    """1 where a row took an offer, from a flag or from the name of the arm received."""
    column, codes = read_columns(experiment.source, [name]).to_series(), experiment.arm_codes
    require_complete(column, "taken")
    values = operable(column)
    levels = values.unique().sort().head(_MOST_SPELLINGS)
    labels = level_names(column, levels, "taken", experiment.control)
    flags = [as_number(label) for label in labels]
    is_flag = set(flags) <= {0, 1}
    places = [
        int(flag == 1) if is_flag else find_label(experiment.arms, label)
        for flag, label in zip(flags, labels, strict=True)
    ]
    if None in places:
        raise LiftwoodError(
            f"The taken column {name!r} must be 0/1, Boolean, or one of the arms "
            f"{quoted(experiment.arms)}, but has values such as {quoted(labels[:5])}. For a "
            "dose, use iv.two_stage_least_squares."
        )
    received = values.replace_strict(levels, places).to_numpy()
    is_crossover = (received > 0) & ((codes == 0) if is_flag else (received != codes))
    if len(experiment.arms) > 2 and is_crossover.any():
        raise LiftwoodError(
            f"By {name!r}, {np.count_nonzero(is_crossover):,} rows took an offer that was not made "
            "to them. With several offers, their effects then cannot be told apart."
        )
    return np.asarray(received > 0, dtype=np.float64)
