"""The same experiment, with one thing changed."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from liftwood.experiment import Experiment
from liftwood.experiment.propensity import Propensity
from liftwood.experiment.sources import unused_name
from liftwood.testing.case import Floats


def restated(
    experiment: Experiment,
    *,
    arms: Sequence[str] = (),
    outcomes: Floats | None = None,
    goal: str | None = None,
    weights: Floats | None = None,
    chances: Floats | None = None,
) -> Experiment:
    """Whatever is left out stays as it is. `chances` are arms x rows, on any scale."""
    names, codes, table = arms or experiment.arms, experiment.arm_codes, experiment.frame
    table = table.with_columns(
        pl.Series(experiment.treatment, names).gather(codes),
        pl.Series(experiment.outcome, experiment.outcomes if outcomes is None else outcomes),
    )
    weights, weight = experiment.weights if weights is None else weights, None
    if weights is not None:
        weight = experiment.weight or unused_name("weight", table.columns)
        table = table.with_columns(pl.Series(weight, weights))
    stated: Propensity = experiment.propensity
    if chances is not None or stated == "given":
        chances = experiment.chances if chances is None else chances
        shares = np.broadcast_to(chances / chances.sum(axis=0), (len(names), len(codes)))
        stated = dict(zip(names, shares, strict=True))
    return Experiment(
        table,
        treatment=experiment.treatment,
        control=names[0],
        outcome=experiment.outcome,
        features=experiment.features,
        categorical=experiment.categorical,
        goal=goal or experiment.goal,
        id=experiment.id,
        cluster=experiment.cluster,
        weight=weight,
        propensity=stated,
    )


def flipped(experiment: Experiment) -> Experiment:
    """The opposite outcome with the opposite goal. A 0/1 outcome stays 0/1."""
    outcomes = float(experiment.is_binary) - experiment.outcomes
    return restated(experiment, outcomes=outcomes, goal="min" if experiment.sign > 0 else "max")
