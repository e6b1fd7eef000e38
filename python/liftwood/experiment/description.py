"""What an Experiment tells people about itself."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from liftwood.errors import quoted
from liftwood.experiment.arms import Arms
from liftwood.experiment.columns import Floats
from liftwood.experiment.goals import better_way

if TYPE_CHECKING:
    from liftwood.experiment.experiment import Experiment


def description(experiment: "Experiment", features: Sequence[str] | None) -> str:
    arms = ", ".join(
        f"{name!r} {'(control) ' * (name == experiment.control)}{count:,}"
        for name, count in zip(experiment.arms, experiment.arm_counts, strict=True)
    )
    event = "" if experiment.positive is None else f" = {experiment.positive!r}"
    better = better_way(experiment.goal)
    spread = (
        ""
        if experiment.has_constant_chances
        else f", from {experiment.chances.min():.3f} to {experiment.chances.max():.3f}"
    )
    facts = {
        "treatment": f"{experiment.treatment!r}: {arms}",
        "outcome": f"{experiment.outcome!r}{event}, mean {experiment.outcomes.mean():.4g}, "
        f"{better} is better",
        "features": "not chosen" if features is None else quoted(features),
        "confounders": quoted(experiment.confounders),
        "id": experiment.id and repr(experiment.id),
        "cluster": experiment.cluster and repr(experiment.cluster),
        "weight": repr(experiment.weight)
        if experiment.weight
        else experiment.weights is not None and "given",
        "propensity": experiment.propensity and experiment.propensity + spread,
    }
    lines = [f"  {name:<12}{fact}" for name, fact in facts.items() if fact]
    return "\n".join([f"Experiment of {len(experiment):,} rows", *lines])


def overlap_table(arms: Arms, chances: Floats, weights: Floats | None) -> pl.DataFrame:
    levels = {"least": 0, "lowest_1%": 0.01, "median": 0.5, "highest_1%": 0.99, "most": 1}
    quantiles = np.quantile(chances, list(levels.values()), axis=1)
    weights = np.ones(len(arms.codes)) if weights is None else weights
    effective = arms.totals(weights) ** 2 / arms.totals(weights**2)
    columns = dict(zip(levels, quantiles, strict=True))
    return pl.DataFrame(
        {"arm": list(arms.names), "rows": arms.counts, "effective_rows": effective, **columns}
    )
