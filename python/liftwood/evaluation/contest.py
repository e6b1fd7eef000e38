"""From several models and the same held-out rows to a `Comparison`."""

import copy
from collections.abc import Iterable, Mapping
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from liftwood import arguments
from liftwood.errors import LiftwoodError, quoted
from liftwood.evaluation.comparison import RESPONSE, Comparison, Difference, Standing
from liftwood.evaluation.judge import held_out_effects, is_fitted, with_features_of
from liftwood.evaluation.response import ResponseModel
from liftwood.evaluation.single_offers import SingleOffers, direction
from liftwood.experiment import Experiment
from liftwood.experiment.columns import Floats
from liftwood.metrics import best_arms
from liftwood.metrics.bands import Profile, modified_uplift_curve
from liftwood.metrics.inputs import require_experiment
from liftwood.metrics.intervals import Intervals, is_thin
from liftwood.metrics.policy import Mean
from liftwood.metrics.ranking import Ranking
from liftwood.metrics.robust import RobustScores, robust_scores

_JUDGED_SHARE = 0.5
# When only the response model needs rows to learn from.
_JUDGED_SHARE_IF_FITTED = 0.75
_MOST_MODELS = 50


class Record(NamedTuple):
    """One model's figures, with each row's influence on them."""

    policy_value: Mean
    qini: Mean

    @classmethod
    def of(cls, effects: Floats, test: Experiment, scores: RobustScores) -> "Record":
        """`effects` has a column for each treated arm."""
        qinis = [
            Ranking(test, predicted, arm, scores, by_row=True).paired_qini()
            for arm, predicted in zip(test.arms[1:], effects.T, strict=True)
        ]
        values, influences = zip(*qinis, strict=True)
        value = scores.mean(scores.under(best_arms(effects, test.sign)))
        return cls(value, Mean(float(np.mean(values)), np.mean(influences, axis=0)))


def compare(
    models: Iterable[Any] | Mapping[str, Any],
    experiment: Experiment,
    *,
    train: Experiment | None = None,
    test_share: float | None = None,
    level: float = 0.95,
    adjust: bool = True,
    random_state: int = 0,
) -> Comparison:
    """Judge models against each other, a constant effect and a response model, on the same rows.

    Args:
        models: A list, or a dict by name. Copies of those that are not fitted are fitted here.
        experiment: Rows that no fitted model has seen.
        train: Other rows, to fit the response model and any unfitted model on. Without them,
            `experiment` is split.
        test_share: The share of `experiment` that is judged on if it is split. By default 0.5,
            or 0.75 if all the models are fitted.
        level: Of the intervals, and of the verdict as a whole.
        adjust: Whether to make the estimates doubly robust, as in `evaluate`.
        random_state: The seed of the split and of the response model.
    """
    named, seed = _named(models), arguments.seed(random_state)
    require_experiment(experiment)
    level, adjust = arguments.number("level", level, 0, 1, "()"), arguments.flag("adjust", adjust)
    train, test = _parts(named, experiment, train, test_share, seed)
    named[RESPONSE] = ResponseModel(random_state=seed)
    # Fitted models go first, so that one that does not belong here is refused at once.
    effects = {name: held_out_effects(m, test) for name, m in named.items() if is_fitted(m)}
    for name in [name for name in named if name not in effects]:
        named[name] = copy.deepcopy(named[name])
        named[name].fit(train)
        effects[name] = held_out_effects(named[name], test)
    ordered = {name: effects[name] for name in named}
    del named[RESPONSE]
    return _compared(ordered, test, Intervals(test, level), adjust, len(train), named)


def _named(models: Iterable[Any] | Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(models, Mapping):
        pairs = [(str(name), model) for name, model in models.items()]
    else:
        is_list = isinstance(models, Iterable) and not isinstance(models, str)
        pairs = _default_names(list(models) if is_list else [models])
    if not 1 <= len(pairs) <= _MOST_MODELS:
        raise LiftwoodError(f"compare takes 1 to {_MOST_MODELS} models, not {len(pairs):,}.")
    names = [RESPONSE, *(name for name, _ in pairs)]
    if taken := {name for name in names if names.count(name) > 1}:
        raise LiftwoodError(f"The name {quoted(sorted(taken))} is taken. Choose another.")
    for name, model in pairs:
        can_predict = hasattr(model, "predict_array") and not isinstance(model, type)
        if not can_predict or not (is_fitted(model) or hasattr(model, "fit")):
            raise LiftwoodError(
                f"{name!r} is not an uplift model. Give compare a list or a dict of models such "
                "as AutoUplift(), or judge bare scores with metrics.qini(experiment, score)."
            )
    return dict(pairs)


def _default_names(models: list[Any]) -> list[tuple[str, Any]]:
    """The class, with the arguments or a number where that is needed to tell two apart."""
    names = [getattr(model, "__name__", type(model).__name__) for model in models]
    names = [
        repr(model) if names.count(name) > 1 and hasattr(model, "get_params") else name
        for name, model in zip(names, models, strict=True)
    ]
    return [
        (f"{name} #{names[: at + 1].count(name)}" if names.count(name) > 1 else name, model)
        for at, (name, model) in enumerate(zip(names, models, strict=True))
    ]


def _parts(
    named: dict[str, Any],
    experiment: Experiment,
    train: Experiment | None,
    test_share: float | None,
    seed: int,
) -> tuple[Experiment, Experiment]:
    """The rows to fit on and the rows to judge on."""
    models = named.values()
    experiment = with_features_of(models, experiment)
    if train is None:
        usual = _JUDGED_SHARE_IF_FITTED if all(map(is_fitted, models)) else _JUDGED_SHARE
        share = usual if test_share is None else test_share
        return experiment.split(test_share=share, random_state=seed)
    if test_share is not None:
        raise LiftwoodError("With train=, every row is judged on. Leave out test_share=.")
    if not isinstance(train, Experiment):
        raise LiftwoodError(f"train= must be an Experiment, not {type(train).__name__}.")
    train.provenance.refuse_overlap(experiment)
    return with_features_of(models, train), experiment


def _compared(
    effects: dict[str, Floats],
    test: Experiment,
    intervals: Intervals,
    adjust: bool,
    fitted_rows: int,
    models: dict[str, Any],
) -> Comparison:
    scores, sign, arms = robust_scores(test, adjust=adjust), test.sign, test.arms
    everyone = [scores.mean(values) for values in scores.values]
    offers = SingleOffers(everyone, sign, intervals)
    records, standings = {}, {}
    for name, predicted in effects.items():
        by_arm = dict(zip(arms[1:], predicted.T, strict=True))
        records[name] = Record.of(predicted, test, scores)
        value, qini = records[name].policy_value, intervals.from_influences(*records[name].qini)
        standings[name] = Standing(
            policy_value=intervals.from_influences(*value),
            personalising_gain=offers.gain(value),
            qini=qini,
            pays=direction(offers.gain(value, among=len(effects)), sign) > 0,
            ranks=qini.value > intervals.margin(qini, len(effects)),
            qini_curve={
                arm: Profile(test, scores, by_arm[arm], code).curve(intervals, qini=True)
                for code, arm in enumerate(by_arm, start=1)
            },
            modified_uplift_curve=modified_uplift_curve(test, scores, predicted, intervals),
        )
    differences = paired_differences(records, intervals)
    decided_by, leader, tied = _decision(standings, differences, sign, intervals)
    return Comparison(
        rows=len(test),
        fitted_rows=fitted_rows,
        outcome=test.outcome,
        is_binary=test.is_binary,
        goal=test.goal,
        arms=arms,
        level=intervals.level,
        is_thin=is_thin(test),
        best_single_arm=arms[offers.best],
        best_single_value=intervals.from_influences(*everyone[offers.best]),
        standings=standings,
        differences=differences,
        decided_by=decided_by,
        leader=leader,
        tied=tied,
        models=models,
    )


def paired_differences(records: dict[str, Record], intervals: Intervals) -> list[Difference]:
    return [
        Difference(
            first,
            second,
            intervals.from_influences(*one.policy_value.less(other.policy_value)),
            intervals.from_influences(*one.qini.less(other.qini)),
        )
        for (first, one), (second, other) in combinations(records.items(), 2)
    ]


def _decision(
    standings: dict[str, Standing], differences: list[Difference], sign: float, intervals: Intervals
) -> tuple[str | None, str | None, list[str]]:
    """The figure that decides, the model that leads by it, and those that it does not beat.

    Models are told apart only by a figure in which one has beaten the constant effect, so that
    these further tests cannot add to the false claims on pure noise.
    """
    if proven := [name for name, standing in standings.items() if standing.pays]:
        figure = "policy_value"
    elif proven := [name for name, standing in standings.items() if standing.ranks]:
        figure, sign = "qini", 1
    else:
        return None, None, []
    leader = max(proven, key=lambda name: sign * getattr(standings[name], figure).value)
    tied = []
    for pair in differences:
        if leader in (pair.first, pair.second):
            gap = getattr(pair, figure)
            lead, other = (1, pair.second) if pair.first == leader else (-1, pair.first)
            if lead * sign * gap.value <= intervals.margin(gap, len(differences)):
                tied.append(other)
    return figure, leader, tied
