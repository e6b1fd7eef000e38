"""A forest whose trees grow on random shards of the rows, under shared bins."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from pyspark.sql import DataFrame

from liftwood import arguments
from liftwood.errors import LiftwoodError
from liftwood.experiment import roles
from liftwood.experiment.learning import binned
from liftwood.experiment.propensity import Propensity
from liftwood.experiment.roles import Names
from liftwood.models import UpliftForest
from liftwood.models.shares import ForestShare, Grown, merged, most_shards, shares_of
from liftwood.spark.columns import header
from liftwood.spark.parcels import found_in
from liftwood.spark.shards import Shard, map_shards
from liftwood.spark.sketch import RowSketch
from liftwood.spark.survey import Survey, role_columns

_ROWS_IN_SHARD = 2_000_000
_BINS_IN_SHARD = 1 << 28


def fit(
    forest: UpliftForest,
    frame: DataFrame,
    *,
    treatment: str,
    outcome: str,
    control: object = None,
    features: Names | None = None,
    exclude: Names | None = None,
    goal: str = "max",
    positive: object = None,
    id: str | None = None,
    propensity: Propensity = None,
    weight: str | None = None,
    cluster: str | None = None,
    categorical: Names = (),
    confounders: Names = (),
    shards: int | None = None,
) -> UpliftForest:
    """Fit `forest` on a Spark DataFrame, and return it as an ordinary fitted model.

    The keywords are those of `Experiment`, but for `shards`: the number of random parts that the
    rows are dealt into. Each is one task, and grows its share of the trees. By default there is
    one for every two million rows.
    """
    if not isinstance(forest, UpliftForest):
        raise LiftwoodError(
            f"spark.fit grows an UpliftForest, whose trees need not see the same rows, and not a "
            f"{type(forest).__name__}. Fit that on a sample, as in "
            "Experiment(frame.sample(0.01).toArrow(), ...), and score it with spark.score."
        )
    given: dict[str, Any] = {
        **{"treatment": treatment, "outcome": outcome, "control": control, "goal": goal},
        **{"positive": positive, "id": id, "propensity": propensity, "weight": weight},
        "cluster": cluster,
    }
    chosen = _features(frame, given, features, exclude, confounders)
    given["categorical"] = roles.choose_categorical(header(frame), chosen, categorical, ())
    shares = shares_of(forest, 1 if shards is None else shards)
    survey = Survey.of(frame, given, chosen, arguments.seed(forest.random_state))
    if survey.rows > arguments.MOST_ROWS:
        raise LiftwoodError(
            f"The frame has {survey.rows:,} rows, and a model takes at most "
            f"{arguments.MOST_ROWS:,}. Fit on a sample of them."
        )
    _, most_bins = forest._checked(survey.sample)
    with found_in(survey.place):
        binning = binned(survey.sample, most_bins, forest._threads).binning
    if shards is None:
        usual = math.ceil(survey.rows / min(_ROWS_IN_SHARD, _BINS_IN_SHARD // len(chosen)))
        shares = shares_of(forest, min(usual, most_shards(forest)))
    results = map_shards(
        survey, len(shares), partial(_grow, shares), binning=binning, most_bins=most_bins
    )
    fitted = merged([grown for grown, _ in results])
    sketch = RowSketch.merged([sketch for _, sketch in results])
    # Shards are no tables that anyone else has, so of their records only the ids are of use.
    known = (survey.opening or survey.sample).provenance
    forest._fitted = replace(
        fitted,
        provenance=replace(fitted.provenance, shares=known.shares, ends=known.ends),
        details=fitted.details | {"row_sketch": asdict(sketch)},
    )
    return forest


def _features(
    frame: DataFrame,
    given: dict[str, Any],
    features: Names | None,
    exclude: Names | None,
    confounders: Names,
) -> list[str]:
    names, role_of = header(frame), role_columns(frame, given)
    excluded = None
    if exclude is not None:
        excluded = roles.listed_columns(names, "exclude", exclude, "excluded")
    estimates = given["propensity"] == "estimate"
    if roles.choose_confounders(names, role_of, confounders, features, excluded, estimates):
        raise LiftwoodError(
            "On Spark, propensities are estimated from the features alone. Make the confounders "
            "features, or estimate the propensities first and give propensity={arm: column}."
        )
    if chosen := roles.choose_features(names, role_of, features, excluded):
        return chosen
    raise LiftwoodError(
        "Say which columns to learn from: at least one, all measured before treatment. List them "
        "with features=, list the others with exclude=, or take every column without a role "
        "with exclude=[]."
    )


def _grow(shares: Sequence[ForestShare], shard: Shard) -> tuple[Grown, RowSketch]:
    return shares[shard.number].grown(shard.experiment), RowSketch.of(shard.arrays["content"])
