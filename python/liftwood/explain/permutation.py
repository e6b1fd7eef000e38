"""How much worse a model does on held-out rows when a feature is shuffled."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from liftwood import arguments
from liftwood.errors import LiftwoodError, quoted
from liftwood.evaluation.display import Block, Grid, Prose, Result, figure, three_digits
from liftwood.evaluation.judge import refuse_training_rows
from liftwood.experiment import Experiment, shared_arms
from liftwood.experiment.columns import Floats, as_series, finite_numbers, require_complete
from liftwood.explain.groups import Groups, Players
from liftwood.explain.probes import Places, Probe, counted
from liftwood.metrics import Estimate
from liftwood.metrics.estimate import interval_name
from liftwood.metrics.inputs import require_experiment
from liftwood.metrics.intervals import Intervals
from liftwood.metrics.policy import Mean
from liftwood.metrics.robust import robust_scores
from liftwood.tables import Rows, operable, spell, spell_value

_FEWEST_ROWS = 30
_MOST_REPEATS = 1_000
_TYPES = {
    "feature": pl.String,
    **dict.fromkeys(("importance", "stderr", "low", "high", "noise_floor"), pl.Float64),
    "above_noise": pl.Boolean,
    "mean_change": pl.Float64,
}
#: From a mean over the sample to its estimate, and its noise floor among so many.
_Judge = Callable[[Mean, int], tuple[Estimate, float]]


@dataclass(frozen=True, eq=False, repr=False)
class Importance(Result):
    """How much worse held-out predictions get when each feature is shuffled."""

    #: A row for each feature or group, most important first.
    frame: pl.DataFrame
    #: The predictions that were judged, such as "uplift_email".
    outputs: list[str]
    rows: int
    total_rows: int
    level: float

    @property
    def features(self) -> list[str]:
        """Those above their noise floor."""
        return self.frame.filter("above_noise")["feature"].to_list()

    def to_dict(self) -> dict[str, Any]:
        return {name: it for name, it in vars(self).items() if name != "frame"} | {
            "features": self.frame.to_dicts()
        }

    def _blocks(self) -> list[Block]:
        def cells(row: dict[str, Any]) -> list[str]:
            estimate = Estimate(row["importance"], row["stderr"], row["low"], row["high"])
            sizes = map(three_digits, (row["noise_floor"], row["mean_change"]))
            return [row["feature"], *figure(estimate), *sizes, "yes" * row["above_noise"]]

        heading = ["Importance", interval_name(self.level), "Noise floor", "Mean change"]
        verdict = f"Above the noise: {quoted(self.features)}."
        return [
            Prose(
                f"How much the squared error of {quoted(self.outputs)} grows when a feature is "
                f"shuffled, on {counted(self.rows, self.total_rows, 'held-out rows')}. "
                + (verdict if self.features else "No feature stands out from the noise.")
            ),
            Grid(["Feature", *heading, "Above noise"], list(map(cells, self.frame.to_dicts()))),
        ]


def importance(
    model: Any,
    data: Experiment | Rows,
    arm: object = None,
    groups: Groups = None,
    *,
    y: ArrayLike | None = None,
    repeats: int = 5,
    level: float = 0.95,
    max_rows: int | None = 100_000,
    random_state: int = 0,
) -> Importance:
    """The rise in squared error on held-out rows when each feature or group is shuffled.

    A feature is `above_noise` if that rise is beyond its `noise_floor`: the most that luck would
    give it if it told nothing, allowing for the number of features. `mean_change` is how far the
    shuffle moves a prediction, for better or worse.

    Args:
        model: Any uplift model, regressor or classifier.
        data: Rows that it was not fitted on. For an uplift model an Experiment, whose doubly robust
            scores stand in for the true effects.
        arm: By default the error is averaged over the treated arms.
        y: The targets, for a regressor or classifier.
        repeats: Shuffles of each feature.
        max_rows: The size of the sample that is judged, or None for all rows.
    """
    repeats = arguments.whole_number("repeats", repeats, 1, _MOST_REPEATS)
    level = arguments.number("level", level, 0, 1, "()")
    probe = Probe.of(model, data, arm, None, max_rows, random_state).for_shuffling()
    sample, players = probe.sample, Players.of(probe.features, groups, model, probe.frame)
    if (rows := np.count_nonzero(sample.weights)) < _FEWEST_ROWS:
        raise LiftwoodError(f"Importance needs at least {_FEWEST_ROWS} rows, not {rows}.")
    is_uplift, judge = hasattr(model, "arms_"), _judge_of(data, probe, level)
    targets = _effects(model, data, y, probe) if is_uplift else _targets(model, y, probe)
    judged = [probe.outputs.index(name) for name in targets]
    truth, predicted = np.array(list(targets.values())), probe.predict_with({})[judged]
    donors, found = _donors(sample.weights, repeats, random_state), []
    for player, name in enumerate(players.names):
        members = [place for place, own in enumerate(players.places) if own == player]
        rises, changes = np.zeros((2, len(sample.weights)))
        for donor in donors:
            shuffled = {place: probe.taken(probe.columns[place], donor) for place in members}
            change = probe.predict_with(shuffled)[judged] - predicted
            rises += (change * (change - 2 * (truth - predicted))).mean(axis=0) / repeats
            changes += np.abs(change).mean(axis=0) / repeats
        rise, floor = judge(Mean.of(rises, sample.weights), len(players.names))
        figures = (rise.value, rise.stderr, rise.low, rise.high, floor, rise.value > floor)
        found.append((name, *figures, np.average(changes, weights=sample.weights)))
    frame = pl.DataFrame(found, schema=_TYPES, orient="row")
    frame = frame.sort("above_noise", "importance", descending=True, maintain_order=True)
    return Importance(frame, list(targets), len(sample.weights), sample.total, level)


def _donors(weights: Floats, repeats: int, seed: int) -> list[Places]:
    """Whose value each row gets in each shuffle. A row gives in proportion to its weight."""
    rng, rows = np.random.default_rng(seed), len(weights)
    ends, slots = np.cumsum(weights / weights.mean()), np.arange(rows)
    drawn = (ends.searchsorted(slots + rng.uniform(0.001, 0.999)) for _ in range(repeats))
    return [rng.permutation(each) for each in drawn]


def _effects(model: Any, data: Any, y: object, probe: Probe) -> dict[str, Floats]:
    if y is not None:
        raise LiftwoodError("y= is for a regressor or classifier. An Experiment has its outcome.")
    require_experiment(data)
    if hasattr(model, "provenance_"):
        refuse_training_rows(model, data)
    arms = shared_arms(model.arms_, getattr(model, "goal_", data.goal), data)[1:]
    if not (judged := [arm for arm in arms if f"uplift_{arm}" in probe.outputs]):
        raise LiftwoodError(f"No row got that arm. Choose from {quoted(arms)}.")
    scores, rows = robust_scores(data), probe.sample.positions
    return {f"uplift_{arm}": scores.effects(data.arm_index(arm))[rows] for arm in judged}


def _targets(model: Any, y: ArrayLike | None, probe: Probe) -> dict[str, Floats]:
    if y is None:
        raise LiftwoodError(
            f"The importance of a {type(model).__name__}'s features needs the rows' targets, as y=."
        )
    targets = as_series(y, "y", probe.sample.total)
    require_complete(targets, "target")
    if not hasattr(model, "classes_"):
        return {probe.outputs[0]: finite_numbers(targets, "target")[probe.sample.positions]}
    classes = [spell_value(it) for it in model.classes_]
    if targets.dtype == pl.Boolean and classes == ["0", "1"]:  # As XGBoost renames them.
        targets = targets.cast(pl.UInt8)
    labels = operable(spell(targets))
    if strangers := sorted(set(labels.unique()) - set(classes)):
        raise LiftwoodError(f"y holds {quoted(strangers)}, but the classes are {quoted(classes)}.")
    named = zip(probe.outputs, classes[-len(probe.outputs) :], strict=True)
    sampled = labels.gather(probe.sample.positions)
    return {name: (sampled == label).cast(pl.Float64).to_numpy() for name, label in named}


def _judge_of(data: object, probe: Probe, level: float) -> _Judge:
    sample = probe.sample

    def by_row(mean: Mean, among: int) -> tuple[Estimate, float]:
        rows = len(mean.influences)
        stderr = math.sqrt(np.square(mean.influences).sum() * rows / (rows - 1))
        margin, floor = (-NormalDist().inv_cdf((1 - level) / 2 / it) * stderr for it in (1, among))
        return Estimate(mean.value, stderr, mean.value - margin, mean.value + margin, level), floor

    if not isinstance(data, Experiment):
        return by_row
    intervals = Intervals(data, level)

    def by_cluster(mean: Mean, among: int) -> tuple[Estimate, float]:
        influences = np.bincount(sample.positions, mean.influences, sample.total)
        estimate = intervals.from_influences(mean.value, np.asarray(influences, np.float64))
        return estimate, intervals.margin(estimate, among)

    return by_cluster
