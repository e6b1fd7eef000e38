"""From an experiment to its `Soundness`."""

from collections.abc import Iterator, Mapping
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood import arguments
from liftwood.engine import Binned
from liftwood.errors import LiftwoodError, quoted
from liftwood.evaluation.soundness.balance import balance_of
from liftwood.evaluation.soundness.leaks import leaks_of
from liftwood.evaluation.soundness.ratio import expected_shares, sample_ratio_p_value
from liftwood.evaluation.soundness.report import ArmSummary, Balance, Finding, Soundness
from liftwood.experiment import Experiment
from liftwood.experiment.columns import Floats
from liftwood.experiment.learning import MOST_BINS
from liftwood.experiment.sources import column_names, read_columns
from liftwood.metrics.inputs import require_experiment
from liftwood.metrics.intervals import (
    FEWEST_OF_AN_OUTCOME,
    Intervals,
    arms_with_few_events,
    draws_in_arms,
    few_clusters,
)
from liftwood.metrics.robust import robust_scores
from liftwood.tables import Schema

_RATIO_FALSE_ALARMS = 0.001
# A chance is poor below 0.01, or below a tenth of the arm's usual one if that is less.
_POOR_CHANCE, _POOR_SHARE_OF_USUAL = 0.0101, 0.101
_MOST_POOR_ROWS = 0.1
_LEAST_EFFECTIVE_SHARE = 0.25


def check(
    experiment: Experiment,
    *,
    design: Mapping[Any, float] | None = None,
    level: float = 0.95,
    power: float = 0.8,
) -> Soundness:
    """Reports what is wrong with an experiment, and refuses none.

    `design` is each arm's intended share. If no features are chosen, every column without a role
    is looked at. `level` and `power` are those of the smallest effect that could be detected.
    """
    require_experiment(experiment)
    level = arguments.number("level", level, 0.5, 1, "[)")
    power = arguments.number("power", power, 0.5, 1, "[)")
    shares = expected_shares(experiment, design)
    p_value = None if shares is None else sample_ratio_p_value(experiment, shares)
    arms, draws = _summaries(experiment, shares), draws_in_arms(experiment)
    balance, findings = _inspected_columns(experiment)
    if p_value is not None and p_value < _RATIO_FALSE_ALARMS:
        findings.insert(0, _mismatch(arms, p_value))
    findings += [*_overlap_findings(experiment, arms), *_size_findings(experiment, draws)]
    effects: dict[str, float | None] = dict.fromkeys(experiment.arms[1:])
    if draws.min() > 1 and not few_clusters(experiment, draws):
        effects |= _detectable_effects(experiment, level, power)
    return Soundness(
        rows=len(experiment),
        outcome=experiment.outcome,
        level=level,
        power=power,
        arms=arms,
        sample_ratio_p_value=p_value,
        detectable_effect=effects,
        balance=balance,
        findings=sorted(findings, key=lambda finding: not finding.is_serious),
    )


def _summaries(experiment: Experiment, shares: Floats | None) -> dict[str, ArmSummary]:
    means = robust_scores(experiment, adjust=False).expected[:, 0]
    return {
        row["arm"]: ArmSummary(
            rows=row["rows"],
            effective_rows=row["effective_rows"],
            share=row["rows"] / len(experiment),
            expected_share=None if shares is None else float(shares[code]),
            least_chance=row["least"],
            most_chance=row["most"],
            mean_outcome=float(means[code]),
        )
        for code, row in enumerate(experiment.overlap().to_dicts())
    }


def _mismatch(arms: dict[str, ArmSummary], p_value: float) -> Finding:
    sizes = ", ".join(
        f"{name!r} has {arm.share:.2%} for {arm.expected_share:.2%}" for name, arm in arms.items()
    )
    chance = f"p = {p_value:.1g}" if p_value > 1e-12 else "p < 1e-12"
    message = (
        f"The arms do not have their intended shares: {sizes} ({chance}). Look for rows that were "
        "lost, filtered or logged twice after the arms were assigned."
    )
    return Finding("sample ratio", True, message)


def _detectable_effects(experiment: Experiment, level: float, power: float) -> dict[str, float]:
    """By a plain difference of means, since the features may be unsound."""
    scores, intervals = robust_scores(experiment, adjust=False), Intervals(experiment, level)
    effects = {}
    for code, arm in enumerate(experiment.arms[1:], start=1):
        found = intervals.from_influences(*scores.mean(scores.effects(code)))
        if found.stderr:
            effects[arm] = intervals.margin(found, 1) + NormalDist().inv_cdf(power) * found.stderr
    return effects


def _inspected_columns(experiment: Experiment) -> tuple[list[Balance], list[Finding]]:
    threads = arguments.thread_count()
    rows, findings = _readable_columns(experiment, threads)
    if rows is None:
        return [], findings
    balance, evidence = balance_of(experiment, rows, threads)
    leaks = leaks_of(experiment, rows)
    for name, leak in leaks.items():
        message = f"{name!r} gives the outcome away: {leak.evidence}."
        if name in evidence.any_size:
            message += f" It also predicts the arm: {evidence.any_size[name]}."
        is_serious = leak.is_proof or name in evidence.any_size
        message += " Exclude it, unless it was known before treatment."
        findings.append(Finding("leak", is_serious, message, [name]))
    fix = "name cluster=, or give or estimate propensities"
    if not experiment.has_constant_chances:
        fix = "check the propensities"
    for name, how in evidence.any_size.items():
        if name not in leaks:
            slight = "" if name in evidence.clear else " slightly"
            message = (
                f"{name!r} predicts the arm{slight}: {how}. Exclude it if it was measured after "
                f"treatment. Otherwise the arms were not randomised as stated: {fix}."
            )
            findings.append(Finding("balance", not slight, message, [name]))
    return balance, findings


def _readable_columns(experiment: Experiment, threads: int) -> tuple[Binned | None, list[Finding]]:
    """The columns that could be features, as bins, and a caution for each that could not."""
    names, source = experiment._features, experiment.source
    if names is None:
        names = [name for name in column_names(source) if name not in experiment.role_of]
    arms = (experiment.arm_codes, len(experiment.arms))

    def categorical(names: list[str]) -> list[str]:
        return [name for name in experiment.categorical if name in names]

    try:
        return Binned.of(source, names, categorical(names), arms, MOST_BINS, threads), []
    except LiftwoodError:
        table = read_columns(source, names)
    readable, findings = [], []
    for name in names:
        try:
            Schema.infer(table, [name], categorical=categorical([name]))
            readable.append(name)
        except LiftwoodError as error:
            findings.append(Finding("column", False, f"Not checked. {error}", [name]))
    if not readable:
        return None, findings
    return Binned.of(table, readable, categorical(readable), arms, MOST_BINS, threads), findings


def _overlap_findings(experiment: Experiment, arms: dict[str, ArmSummary]) -> Iterator[Finding]:
    chances = experiment.chances
    floors = np.minimum(_POOR_CHANCE, _POOR_SHARE_OF_USUAL * chances.mean(axis=1, keepdims=True))
    if poor := float((chances <= floors).any(axis=0).mean()):
        yield Finding(
            "overlap",
            poor > _MOST_POOR_ROWS,
            f"{round(poor * len(experiment)):,} rows ({poor:.1%}) had next to no chance of some "
            "arm, so nothing shows its effect on rows like them. Leave them out, and do not rely "
            "on predictions for them.",
        )
    for name, arm in arms.items():
        if arm.effective_rows < _LEAST_EFFECTIVE_SHARE * arm.rows:
            yield Finding(
                "overlap",
                False,
                f"The {arm.rows:,} rows of {name!r} count as only {arm.effective_rows:,.0f}, "
                "since a few of them carry most of the weight.",
            )


def _size_findings(experiment: Experiment, draws: NDArray[np.int64]) -> Iterator[Finding]:
    arms, codes, outcomes = np.array(experiment.arms), experiment.arm_codes, experiment.outcomes
    if lone := arms[draws < 2].tolist():
        message = f"{quoted(lone)} has one row or cluster, so chance cannot be told from effect."
        yield Finding("size", True, message)
    elif warning := few_clusters(experiment, draws):
        yield Finding("size", False, warning)
    if np.ptp(outcomes) == 0:
        message = f"{experiment.outcome!r} is {outcomes[0]:g} in every row, so it shows no effect."
        yield Finding("size", True, message)
    elif few := arms_with_few_events(experiment):
        message = (
            f"{quoted(few)} has fewer than {FEWEST_OF_AN_OUTCOME} rows of one of the two "
            "outcomes, which is too few for a reliable interval."
        )
        yield Finding("size", False, message)
    if experiment.ids is not None and experiment.group_codes is not None:
        pairs = pl.DataFrame({"id": experiment.ids, "arm": codes}).unique()["id"]
        if crossing := pairs.filter(pairs.is_duplicated()).n_unique():
            message = (
                f"{crossing:,} ids of {experiment.id!r} appear in more than one arm, so one arm's "
                "effect may spill into another's rows."
            )
            yield Finding("column", False, message, [str(experiment.id)])
