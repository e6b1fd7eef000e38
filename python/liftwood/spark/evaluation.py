"""Judging a model from sums: by arm and band of scores, and by arm and recommended arm.

Each sum stands in for its rows as one weighted row, so the values come from the ordinary metrics.
Errors need the rows themselves. Shards are independent samples, so each works out its own, and
the driver pools them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pyspark.sql import DataFrame

from liftwood import arguments, metrics
from liftwood.errors import LiftwoodError
from liftwood.experiment import Experiment, Provenance, shared_arms
from liftwood.experiment.columns import Floats
from liftwood.experiment.propensity import Propensity
from liftwood.metrics import Estimate
from liftwood.metrics.intervals import Intervals
from liftwood.metrics.policy import policy_mean
from liftwood.metrics.ranking import Ranking
from liftwood.metrics.weights import has_observed_shares
from liftwood.models import UpliftModel
from liftwood.spark.columns import check_features
from liftwood.spark.parcels import Attempt, on_one_thread
from liftwood.spark.result import SparkEvaluation
from liftwood.spark.shards import Arrays, Shard, map_shards
from liftwood.spark.sketch import Integers, RowSketch
from liftwood.spark.survey import Survey

_ROWS_IN_SHARD = 1_000_000
_MOST_SHARDS = 100_000
_EDGES = 1 << 11
#: By a figure's name and the number of its arm.
_Figures = dict[tuple[str, int], Estimate]
#: An experiment, and for each of its rows a score or a recommended arm.
_Keyed = tuple[Experiment, NDArray[Any]]


def evaluate(
    model: UpliftModel,
    frame: DataFrame,
    *,
    treatment: str | None = None,
    outcome: str | None = None,
    control: object = None,
    goal: str | None = None,
    positive: object = None,
    id: str | None = None,
    propensity: Propensity = None,
    weight: str | None = None,
    cluster: str | None = None,
    level: float = 0.95,
    shards: int | None = None,
) -> SparkEvaluation:
    """Qini, AUUC, average effects and the value of the model's recommendations, with intervals.

    The keywords are those of `Experiment`, and are by default the model's own.
    Rows that the model is known to have been fitted on are refused. `shards` is the number of
    tasks that add up the rows: by default one for every million.
    """
    if not isinstance(model, UpliftModel):
        raise LiftwoodError(
            f"spark.evaluate judges a fitted uplift model, not a {type(model).__name__}. "
            "For a Policy, pass policy.model."
        )
    fitted, roles = model.fitted_, model.fitted_.roles
    arguments.number("level", level, 0, 1, "()")
    count = None if shards is None else arguments.whole_number("shards", shards, 1, _MOST_SHARDS)
    is_own = outcome in (None, roles.outcome) and positive is None
    given: dict[str, Any] = {
        "treatment": roles.treatment if treatment is None else treatment,
        "outcome": roles.outcome if outcome is None else outcome,
        "control": roles.arms[0] if control is None else control,
        "goal": roles.goal if goal is None else goal,
        "positive": roles.positive if is_own else positive,
        **{"id": id, "propensity": propensity, "weight": weight, "cluster": cluster},
    }
    check_features(model.schema_, frame)
    given |= _inherited(roles.design, given, frame.columns)
    survey = Survey.of(frame, given, model.features_, 0)
    if survey.opening is not None:
        fitted.provenance.refuse_overlap(survey.opening)
    shared_arms(model.arms_, model.goal_, survey.sample)
    effects_of = partial(_effects, on_one_thread(model), survey.sample.arms)
    sampled = Attempt.of(partial(effects_of, survey.sample.frame)).value()["effects"]
    edges = [_edges(scores) for scores in sampled.T]
    sketch = RowSketch(**fitted.details["row_sketch"]) if "row_sketch" in fitted.details else None
    tallies = map_shards(
        survey,
        count or math.ceil(survey.rows / _ROWS_IN_SHARD),
        partial(_tally, fitted.provenance, sketch, edges),
        binning=fitted.predictor.binning if given["propensity"] == "estimate" else None,
        describe=effects_of,
    )
    if sketch is not None:
        found = np.sum([tally.remembered for tally in tallies], axis=0)
        sketch.refuse_overlap(found, survey.rows, fitted.provenance.rows)
    return _result(survey, tallies, level)


def _inherited(design: dict[str, Any], given: dict[str, Any], columns: list[str]) -> dict[str, Any]:
    """Forgotten clusters would narrow the intervals, and forgotten chances bias the effects."""
    kept = {role: value for role, value in design.items() if role in given and given[role] is None}
    if kept.get("propensity") == "estimate" and "confounders" in design:
        raise LiftwoodError(
            "The model's propensities rest on confounders, and on Spark they are estimated from "
            "the features alone. Give propensity={arm: column}, or 'constant' for a random trial."
        )
    return {role: value for role, value in kept.items() if role != "id" or value in columns}


def _effects(model: UpliftModel, arms: list[str], rows: pl.DataFrame) -> Arrays:
    effects = model.predict_array(rows).reshape(rows.height, -1)
    return {"effects": effects[:, [model.arms_.index(arm) - 1 for arm in arms[1:]]]}


def _edges(scores: Floats) -> Floats:
    return np.unique(np.sort(scores)[:: math.ceil(len(scores) / _EDGES)])


def _bands(edges: Floats, scores: Floats) -> Integers:
    """Each edge is a band of its own, so that a large block of tied scores stays apart."""
    above = edges.searchsorted(scores)
    return np.asarray(2 * above + (edges.take(above, mode="clip") == scores), np.int64)


@dataclass(frozen=True)
class _Tally:
    """What one shard sends to the driver."""

    arm_counts: Integers
    #: Whether the sums have yet to be divided by the arms' shares of all rows.
    lacks_shares: bool
    #: The weight of the rows by recommended arm.
    recommended: NDArray[Any]
    #: Weights and weighted outcomes, by arm and recommended arm.
    choices: Floats
    #: For each treated arm, the same for the control and that arm, by band.
    rankings: list[Floats]
    figures: _Figures
    remembered: Integers


def _tally(
    provenance: Provenance, sketch: RowSketch | None, edges: list[Floats], shard: Shard
) -> _Tally:
    experiment, effects = shard.experiment, shard.arrays["effects"]
    provenance.refuse_overlap(experiment)
    codes, arms = experiment.arm_codes, len(experiment.arms)
    # The experiment's own are scaled to this shard's mean.
    given = np.ones(len(experiment))
    if experiment.weight is not None:
        given = experiment.frame[experiment.weight].cast(pl.Float64).to_numpy()
    lacks_shares = has_observed_shares(experiment)
    weights = given if lacks_shares else given / experiment.propensities

    def sums(keys: NDArray[Any], width: int) -> Floats:
        cells = codes.astype(np.int64) * width + keys
        summed = (weights, weights * experiment.outcomes)
        return np.reshape([np.bincount(cells, it, arms * width) for it in summed], (2, arms, width))

    choices = metrics.best_arms(effects, experiment.sign)
    rankings = [
        sums(_bands(cuts, scores), 2 * len(cuts) + 1)[:, [0, arm]]
        for arm, (cuts, scores) in enumerate(zip(edges, effects.T, strict=True), start=1)
    ]
    ranked = [
        Ranking(experiment, *pair) for pair in zip(effects.T, experiment.arms[1:], strict=True)
    ]
    return _Tally(
        experiment.arm_counts,
        lacks_shares,
        np.bincount(choices, given, arms),
        sums(choices, arms),
        rankings,
        _figures((experiment, choices), [(experiment, ranking) for ranking in ranked]),
        np.zeros(0, np.int64) if sketch is None else sketch.occurrences(shard.arrays["content"]),
    )


def _figures(recommended: _Keyed, rankings: Sequence[tuple[Experiment, Ranking]]) -> _Figures:
    experiment, choices = recommended
    control, chosen = policy_mean(experiment, 0), policy_mean(experiment, choices)
    means = {("policy_value", 0): chosen, ("policy_gain", 0): chosen.less(control)}
    for arm in range(len(experiment.arms)):
        means["arm_value", arm] = policy_mean(experiment, arm)
        means["average_effect", arm] = means["arm_value", arm].less(control)
    intervals = Intervals(experiment, 0.95)
    figures = {key: intervals.from_influences(*mean) for key, mean in means.items()}
    for arm, (rows, ranking) in enumerate(rankings, start=1):
        own = intervals if rows is experiment else Intervals(rows, 0.95)
        figures["qini", arm] = ranking.area(own, qini=True)
        figures["auuc", arm] = ranking.area(own, qini=False)
    return figures


def _stand_ins(sums: Floats, goal: str) -> _Keyed:
    """A weighted row for each cell of the sums that has any weight. Arms are numbers."""
    weights, totals = sums
    arms, keys = np.nonzero(weights)
    rows = {
        "arm": arms,
        "outcome": totals[arms, keys] / weights[arms, keys],
        # The metrics will divide by each arm's share of these rows.
        "weight": weights[arms, keys] * np.bincount(arms)[arms],
    }
    roles: dict[str, Any] = {"treatment": "arm", "outcome": "outcome", "weight": "weight"}
    return Experiment(pl.DataFrame(rows), control=0, goal=goal, **roles), keys


def _result(survey: Survey, tallies: list[_Tally], level: float) -> SparkEvaluation:
    arms, goal = survey.sample.arms, survey.sample.goal
    counts = np.sum([tally.arm_counts for tally in tallies], axis=0)[:, None]
    shares = counts / survey.rows if tallies[0].lacks_shares else np.ones_like(counts)
    rankings = []
    for arm in range(1, len(arms)):
        sums = np.sum([tally.rankings[arm - 1] for tally in tallies], axis=0)
        rows, bands = _stand_ins(sums / shares[[0, arm]], goal)
        rankings.append((rows, Ranking(rows, bands, None)))
    choices = np.sum([tally.choices for tally in tallies], axis=0)
    values = _figures(_stand_ins(choices / shares, goal), rankings)
    recommended = np.array([tally.recommended for tally in tallies])
    parts = recommended.sum(axis=1) / recommended.sum()
    # The shards have warned of too few clusters.
    unit = Attempt.of(lambda: Intervals(survey.sample, level).from_variance(0, 1)).value()

    def estimate(name: str, arm: int = 0) -> Estimate:
        errors = [tally.figures[name, arm].stderr for tally in tallies]
        value, stderr = values[name, arm].value, math.hypot(*(parts * errors))
        margin = stderr * unit.high / unit.stderr
        return Estimate(value, stderr, value - margin, value + margin, unit.level)

    def by_arm(name: str, first: int = 1) -> dict[str, Estimate]:
        return {arms[arm]: estimate(name, arm) for arm in range(first, len(arms))}

    def curves(*, qini: bool) -> dict[str, pl.DataFrame]:
        return {arm: it.curve(qini=qini) for arm, (_, it) in zip(arms[1:], rankings, strict=True)}

    return SparkEvaluation(
        rows=survey.rows,
        outcome=survey.sample.outcome,
        goal=goal,
        arms=arms,
        level=unit.level,
        average_effect=by_arm("average_effect"),
        qini=by_arm("qini"),
        auuc=by_arm("auuc"),
        arm_value=by_arm("arm_value", first=0),
        recommended_share=dict(
            zip(arms, (recommended.sum(axis=0) / recommended.sum()).tolist(), strict=True)
        ),
        policy_value=estimate("policy_value"),
        policy_gain=estimate("policy_gain"),
        qini_curves=curves(qini=True),
        uplift_curves=curves(qini=False),
    )
