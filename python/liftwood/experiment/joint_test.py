"""Testing the claim that the features do not predict the arm together.

Boosting learns to tell each arm from the rest on half of the rows. The claim fails if its scores
differ between the arms on the other half, by enough to matter and by more than chance allows.
"""

from dataclasses import replace
from functools import partial
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from liftwood.engine import Binned, Recipe, _core
from liftwood.engine.learning import Job, learn, score_rows
from liftwood.experiment.arms import against_the_rest
from liftwood.experiment.columns import Floats
from liftwood.experiment.randomisation import refusal
from liftwood.experiment.splitting import Codes, choose_folds

if TYPE_CHECKING:
    from liftwood.experiment.experiment import Experiment

_FALSE_ALARMS = 0.0001
# In standard deviations of the score. It equals an AUC of about 0.56.
_LEAST_IMBALANCE = 0.2
# Enough rows to find any imbalance that matters; a large table lends more.
_ROWS, _SHARE_OF_MANY_ROWS = 16_000, 0.04
_MOST_BINS = 64
# Random central cuts give an interaction without main effects many chances to be found.
_RECIPE = Recipe(
    rounds=24,
    learning_rate=0.25,
    max_leaves=8,
    l2=10.0,
    random_cuts=True,
    preferred_child_share=0.3,
)


def check_jointly(experiment: "Experiment", rows: Binned, threads: int) -> None:
    if experiment.propensity is None and (findings := joint_imbalances(experiment, rows, threads)):
        raise refusal(experiment, findings)


def joint_imbalances(experiment: "Experiment", rows: Binned, threads: int) -> dict[str, str]:
    """The features most to blame, if together they predict the arm, with the evidence in words."""
    if len(rows.bin_counts) < 2:
        return {}
    size = min(len(experiment), max(_ROWS, int(_SHARE_OF_MANY_ROWS * len(experiment))))
    chosen = np.sort(np.random.default_rng(0).choice(len(experiment), size, replace=False))
    sample, arms = _coarse(rows, chosen), experiment.arm_codes[chosen]
    # Finding repeated ids is slow, so they are looked for only before a refusal.
    findings = _findings(experiment, sample, arms, None, threads)
    if findings and experiment.group_codes is not None:
        groups = np.unique(experiment.group_codes[chosen], return_inverse=True)[1].astype(np.uint32)
        findings = _findings(experiment, sample, arms, groups, threads)
    return findings


def _coarse(rows: Binned, chosen: NDArray[np.int64]) -> Binned:
    """The chosen rows with a number's bins merged in eights, which makes the trees quicker."""
    matrix, is_fine = rows.matrix[chosen], np.zeros(rows.matrix.shape[1], dtype=np.bool_)
    many_bins = np.count_nonzero(rows.bin_counts, axis=1) > _MOST_BINS
    is_fine[: len(many_bins)] = many_bins & [
        not f.is_category for f in rows.binning.schema.features
    ]
    return replace(rows, matrix=np.where(is_fine, (matrix >> 3) + (matrix > 0), matrix))


def _findings(
    experiment: "Experiment",
    sample: Binned,
    arms: NDArray[np.uint8],
    groups: Codes | None,
    threads: int,
) -> dict[str, str]:
    halves = choose_folds(arms, groups, 2, seed=0)
    tested = against_the_rest(len(experiment.arms))
    flags = [(arms == arm).astype(np.float64) for arm in tested]
    if not halves.any():
        return {}
    # The held-out half weighs nothing, so it is not even carried along.
    weights = halves.astype(np.float64)
    job = partial(
        Job, weights=weights, folds=halves, models=1, logistic=False, recipe=_RECIPE, seed=0
    )
    jobs = [job(targets=flag) for flag in flags]
    least_z, held_out = NormalDist().inv_cdf(1 - _FALSE_ALARMS / len(tested)), halves == 0
    for arm, flag, (model,) in zip(tested, flags, learn(sample, jobs, threads, False), strict=True):
        scores = score_rows(sample, model, held_out, False, threads)
        z, imbalance = _association(
            scores, flag[held_out], None if groups is None else groups[held_out]
        )
        if z > least_z and imbalance > _LEAST_IMBALANCE:
            gains = _credit(model, len(sample.bin_counts))
            blamed = [at for at in np.argsort(-gains) if gains[at] >= gains.max() / 3]
            evidence = (
                f"together with other features, it sets {experiment.arms[arm]!r} apart from the "
                f"rest by {imbalance:.1f} standard deviations on held-out rows"
            )
            return {sample.binning.schema.names[at]: evidence for at in blamed}
    return {}


def _credit(model: _core.Ensemble, features: int) -> Floats:
    """A split earns its own gain or its children's: an interaction's first split gains nothing."""
    credit = np.zeros(features)
    for tree in range(len(model.leaf_counts)):
        nodes = model.nodes(tree)
        gains = [0.0 if split is None else rows * split[2] for rows, _, split in nodes]
        for gain, (_, _, split) in zip(gains, nodes, strict=True):
            if split is not None:
                credit[split[0]] += max(gain, gains[split[1]] + gains[split[1] + 1]) ** 2
    return np.sqrt(credit)


def _association(scores: Floats, flags: Floats, groups: Codes | None) -> tuple[float, float]:
    """The z statistic of their covariance, robust to clusters, and the standardised difference."""
    if np.ptp(scores) == 0 or np.ptp(flags) == 0:
        return 0.0, 0.0
    products = (scores - scores.mean()) * (flags - flags.mean())
    draws = products if groups is None else np.bincount(groups, products)
    z = draws.sum() / (np.sqrt(np.square(draws).sum()) or 1.0)
    return float(z), float(products.mean() / flags.var() / scores.std())
