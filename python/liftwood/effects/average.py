"""`average_effect`."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from liftwood import arguments
from liftwood.effects.answers import FEW_ROWS, Answerer
from liftwood.effects.balance import balance_of, comparable_features
from liftwood.effects.estimators import ESTIMATORS, Contrast
from liftwood.effects.overlap import overlapping_rows
from liftwood.effects.result import Answer, AverageEffects, Question
from liftwood.effects.sample import Sample, expected_outcomes, with_confounders
from liftwood.effects.segments import Segments
from liftwood.errors import LiftwoodError, quoted, warn
from liftwood.experiment import Experiment
from liftwood.experiment.learning import cross_fit
from liftwood.experiment.randomisation import NotRandomisedError
from liftwood.metrics.inputs import require_experiment
from liftwood.metrics.intervals import Intervals, arms_with_few_events
from liftwood.models.learners import joint_seed

METHODS = tuple(ESTIMATORS)
POPULATIONS = ("everyone", "treated", "overlap")
_FEW_EFFECTIVE_ROWS = 20
_SOME_UNMATCHED = 0.01


def average_effect(
    experiment: Experiment,
    method: str = "aipw",
    *,
    on: str = "everyone",
    by: str | None = None,
    level: float = 0.95,
    balance: bool | None = None,
    learner: Any = None,
    n_folds: int | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> AverageEffects:
    """`{arm: Estimate}`: each treated arm's average effect against the control.

    Errors allow for the experiment's clusters. Observational data needs `propensity="estimate"`
    in the Experiment, and is refused where overlap is too poor for an answer.

    Args:
        experiment: The rows. Without features, nothing is adjusted for but given propensities.
        method: "aipw", "tmle", "dml", "matching" or "difference".
        on: Whose effects to average: "everyone"; "treated", the rows that got each arm; or
            "overlap", the rows with a fair chance of every arm.
        by: A column, measured before treatment, whose segments get an effect each.
        level: Of the intervals.
        balance: Whether to compare the arms' features before and after weighting. By default,
            for matching only.
        learner: The model of the outcome, as for a meta-learner.
        n_folds: For cross-fitting. By default 4; 10 under 2,500 rows; 2 from 20,000 in each arm.
        random_state: The seed of the outcome's models.
        n_jobs: Threads. None or -1 uses every core.
        progress: Whether to show a bar. By default it appears on long fits in a terminal.
    """
    require_experiment(experiment)
    method, on = (
        arguments.choice("method", method, METHODS),
        arguments.choice("on", on, POPULATIONS),
    )
    seed, threads = joint_seed(random_state, learner), arguments.thread_count(n_jobs)
    progress = None if progress is None else arguments.flag("progress", progress)
    experiment, intervals = with_confounders(experiment), Intervals(experiment, level)
    segments = None if by is None else Segments(experiment, by)
    has_features = bool(experiment._features)
    if balance is None:
        balance = method == "matching" and has_features
    features = comparable_features(experiment) if arguments.flag("balance", balance) else None

    sample = Sample.of(experiment)
    if on == "overlap":
        sample = replace(sample, weights=sample.weights * overlapping_rows(sample))
    is_adjusted = has_features and method != "difference"
    if is_adjusted and np.ptp(experiment.outcomes):
        expected = expected_outcomes(experiment, learner, n_folds, seed, threads, progress)
        sample = replace(sample, expected=expected)
    elif not is_adjusted and (learner is not None or n_folds is not None):
        reason = "by method='difference'" if has_features else "without features"
        raise LiftwoodError(f"learner= and n_folds= do nothing here: no model is fitted {reason}.")
    is_naive = method == "difference" and _is_observational(experiment, threads)
    if is_naive:
        sample = sample.with_shares()

    question = Question(
        method,
        on,
        experiment.outcome,
        experiment.goal,
        experiment.control,
        intervals.level,
        segments.column if segments else None,
    )
    answerer, treated = Answerer(question, experiment.arms, intervals), experiment.arms[1:]
    answers, tables = [], []
    for arm, name in enumerate(treated, start=1):
        contrast = Contrast(sample, arm, on == "treated")
        answer, weights = answerer.answer(contrast, None)
        if answer.estimate is None:
            raise _refusal(experiment, on, answer)
        answers.append(answer)
        if features is not None:
            own = list(map(Contrast(Sample.of(experiment), arm, False).members, contrast.sides))
            tables.append(balance_of(features, own, weights).select(pl.lit(name).alias("arm"), "*"))
    doubts = _doubts(experiment, on, answers, is_naive)
    notes = _notes(experiment, question, answers, is_adjusted, is_naive)
    for doubt in doubts:
        warn(doubt)
    for name, rows in segments or ():
        part = sample.subset(rows)
        contrasts = (Contrast(part, arm + 1, on == "treated") for arm in range(len(treated)))
        answers += [answerer.answer(contrast, name)[0] for contrast in contrasts]
    return AverageEffects(question, answers, pl.concat(tables) if tables else None, doubts + notes)


def _is_observational(experiment: Experiment, threads: int) -> bool:
    if experiment.propensity is None and experiment._features:
        try:
            cross_fit(experiment, 0, threads)
        except NotRandomisedError:
            return True
    return experiment.propensity == "estimate"


def _refusal(experiment: Experiment, on: str, answer: Answer) -> LiftwoodError:
    pair = f"{answer.arm!r} and {experiment.control!r} of {experiment.treatment!r}"
    if answer.obstacle == FEW_ROWS and on != "overlap":
        return LiftwoodError(
            f"One of the arms {pair} has a single row, cluster or id that counts, so nothing "
            "shows how its results vary. Drop it, or merge it with another arm."
        )
    found = f"{answer.unmatched_share:.0%} of the rows in question have next to no chance of one"
    if answer.unmatched_share <= _SOME_UNMATCHED:
        found = "hardly any rows are alike in both"
    narrower = POPULATIONS[POPULATIONS.index(on) + 1 :]
    ask = " or ".join(f"on={each!r}" for each in narrower)
    return LiftwoodError(
        f"Overlap is too poor for an answer with on={on!r}: {found} of the arms {pair}, so their "
        f"effect would be a model's guess. {f'Ask about fewer rows with {ask}. ' * bool(ask)}"
        "If a feature was measured after treatment, exclude it. If a rule chose the treated, no "
        "adjustment can tell its effect from theirs."
    )


def _doubts(experiment: Experiment, on: str, answers: list[Answer], is_naive: bool) -> list[str]:
    doubts = []
    if is_naive:
        doubts.append(
            "The arms were not randomised, so this difference mixes the effect with who got "
            "which arm. method='aipw' with propensity='estimate' adjusts for the features."
        )
    for each in answers:
        if each.unmatched_share > _SOME_UNMATCHED:
            doubts.append(
                f"For {each.arm!r}, {each.unmatched_share:.1%} of the rows in question have next "
                "to no chance of it or of the control, and their effect rests on a model alone."
                + " on='overlap' leaves them out."
                * (on != "overlap")
            )
        fewest = min(each.effective_controls, each.effective_treated)
        if experiment.cluster is None and fewest < _FEW_EFFECTIVE_ROWS:
            doubts.append(
                f"One side of the comparison for {each.arm!r} rests on what amounts to "
                f"{fewest:.0f} rows, so its interval is rough."
            )
    if rare := arms_with_few_events(experiment):
        doubts.append(f"One of the two outcomes is so rare in {quoted(rare)} that intervals fail.")
    return doubts


def _notes(
    experiment: Experiment,
    question: Question,
    answers: list[Answer],
    is_adjusted: bool,
    is_naive: bool,
) -> list[str]:
    notes = []
    if question.on == "overlap":
        notes.append(f"That is {answers[0].rows:,} of {len(experiment):,} rows.")
    if experiment.has_constant_chances:
        if not is_naive:
            tested = experiment.propensity is None and bool(experiment._features)
            notes.append(
                "The arms are taken to be randomised"
                + (", and no feature says otherwise." if tested else ", which was not tested.")
            )
    elif experiment.propensity == "given":
        notes.append("Rows are weighted by the given propensities.")
    elif is_adjusted:
        notes.append(
            f"This holds only if {quoted(experiment.features)} cover all that drives both "
            f"{experiment.treatment!r} and {experiment.outcome!r}."
        )
    if (
        question.method == "dml"
        and question.on != "treated"
        and not experiment.has_constant_chances
    ):
        notes.append("Where effects vary, rows with even chances count for more.")
    return notes
