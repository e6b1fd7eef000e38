"""The two-column `y` that takes an experiment through scikit-learn.

Cross-validation keeps nothing of `y` but rows, types and column names, so the arms travel as
an Enum and the settings as marks at the end of the names.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from liftwood.errors import LiftwoodError
from liftwood.experiment.sources import read_columns
from liftwood.tables import spell

if TYPE_CHECKING:
    from liftwood.experiment.experiment import Experiment

_GOAL_MARKS = {"max": " (higher is better)", "min": " (lower is better)"}
_PROPENSITY_MARKS = {None: " (control first)", "constant": " (control first, constant shares)"}


def to_features_and_target(experiment: "Experiment") -> tuple[pl.DataFrame, pl.DataFrame]:
    beyond_two_columns = {
        "weights": experiment.weights is not None,
        "clusters or repeated ids": experiment.group_codes is not None,
        "propensities": experiment.propensity not in _PROPENSITY_MARKS,
    }
    if lost := [name for name, present in beyond_two_columns.items() if present]:
        raise LiftwoodError(
            f"to_sklearn() would lose this experiment's {' and '.join(lost)}: y holds only the "
            "outcome and the arm. Fit on the Experiment itself and compare settings on "
            "experiment.split(...), or build an Experiment without them."
        )
    features = read_columns(experiment.source, experiment.features)
    categories = [spell(features[name]).cast(pl.Categorical) for name in experiment.categorical]
    arms = pl.Series(
        experiment.treatment + _PROPENSITY_MARKS[experiment.propensity],
        experiment.arms,
        dtype=pl.Enum(experiment.arms),
    )
    outcomes = pl.Series(experiment.outcome + _GOAL_MARKS[experiment.goal], experiment.outcomes)
    target = pl.DataFrame([outcomes, arms.gather(experiment.arm_codes)])
    return features.with_columns(categories), target


def unpack_target(y: Any) -> tuple[Any, Any, dict[str, Any]]:
    """The outcomes, the arms and whatever settings a two-column `y` carries."""
    if not hasattr(y, "shape"):
        y = np.asarray(y, dtype=object)
    if len(y.shape) != 2 or y.shape[1] != 2:
        raise LiftwoodError(
            f"The arm of each row is missing: y has the shape {y.shape}. Pass treatment=, or a "
            "y of two columns (outcome, arm) such as Experiment.to_sklearn() gives."
        )
    if not hasattr(y, "columns"):
        return y[:, 0], y[:, 1], {}
    outcomes, arms = (y[name] for name in y.columns)
    settings: dict[str, Any] = {}
    for goal, mark in _GOAL_MARKS.items():
        if str(outcomes.name).endswith(mark):
            outcomes, settings["goal"] = outcomes.rename(outcomes.name.removesuffix(mark)), goal
    for propensity, mark in _PROPENSITY_MARKS.items():
        if str(arms.name).endswith(mark) and hasattr(arms.dtype, "categories"):
            arms = arms.rename(arms.name.removesuffix(mark))
            settings["control"] = arms.dtype.categories[0]
            if propensity is not None:
                settings["propensity"] = propensity
    return outcomes, arms, settings
