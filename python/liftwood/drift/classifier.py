"""How well a classifier tells current rows from reference rows that it has not seen."""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from liftwood.drift.marginals import FALSE_ALARMS
from liftwood.engine import Binned, Recipe, _core
from liftwood.engine.learning import Job, learn, score_rows
from liftwood.experiment.columns import Floats
from liftwood.experiment.splitting import choose_folds
from liftwood.metrics import Estimate

CLASSIFIERS = ("boosting", "forest", "tree")
BOOSTING = Recipe(rounds=100, learning_rate=0.3, patience=10, max_leaves=31, l2=10.0)
#: Of ten folds, three are judged on, one stops the boosting, and the rest are learned from.
FOLDS, JUDGED_FOLDS = 10, 3
_ONE_TREE = Recipe(rounds=1, learning_rate=1.0, max_leaves=32)
_FOREST_TREES = 40
_FEW_ROWS = 30
_LEVEL = 0.95
_HIGHEST_AUC = 0.9999


@dataclass(frozen=True)
class Contest:
    auc: Estimate
    #: Each feature's share of the gain; all 0 if no split was worth keeping.
    gain_shares: Floats

    def exceeds(self, min_auc: float) -> bool:
        """Whether the AUC is that high, and beyond what chance would give."""
        margin = -NormalDist().inv_cdf(FALSE_ALARMS) * self.auc.stderr
        return self.auc.value >= min_auc and self.auc.value - margin > 0.5

    @property
    def divergences(self) -> Floats:
        """Each feature's part of the whole shift, on the scale of the stability index.

        For normal scores that index is the squared distance between the means.
        """
        distance = math.sqrt(2) * NormalDist().inv_cdf(min(max(self.auc.value, 0.5), _HIGHEST_AUC))
        return self.gain_shares * distance**2


def contest(
    rows: Binned, is_current: NDArray[np.uint8], classifier: str, seed: int, threads: int
) -> Contest:
    """One hold-out, since the errors of cross-validated folds depend on each other."""
    folds = choose_folds(is_current, None, FOLDS, seed)
    is_judged = folds < JUDGED_FOLDS
    job = Job(
        targets=is_current.astype(np.float64),
        weights=(~is_judged).astype(np.float64),
        folds=(folds != JUDGED_FOLDS).astype(np.uint8),
        models=1,
        logistic=True,
        recipe=BOOSTING,
        seed=seed,
    )
    jobs = [job] if classifier == "boosting" else _tree_jobs(job, classifier == "forest")
    trees = [(model, 1 / len(jobs)) for (model,) in learn(rows, jobs, threads, None)]
    ensemble = _core.Ensemble.weighted_sum(trees, rows.bin_counts)
    scores = score_rows(rows, ensemble, is_judged, False, threads)
    gains = np.sum([model.importances(len(rows.bin_counts)) for model, _ in trees], axis=0)
    return Contest(auc_of(scores, is_current[is_judged] == 1), gains / (gains.sum() or 1.0))


def _tree_jobs(job: Job, is_forest: bool) -> list[Job]:
    """A tree of the mean label is one full step of boosting under squared loss."""
    assert job.weights is not None
    leaf_rows = max(round(job.weights.sum() ** 0.5), 5)
    recipe = replace(_ONE_TREE, min_leaf_rows=leaf_rows)
    tree = replace(job, folds=np.ones_like(job.folds), logistic=False, recipe=recipe)
    if not is_forest:
        return [tree]
    recipe = replace(recipe, min_leaf_rows=leaf_rows // 2, max_leaves=128, random_cuts=True)
    random = np.random.default_rng(job.seed)
    return [
        replace(tree, recipe=recipe, seed=seed, weights=_half(job.weights, random))
        for seed in random.integers(2**63, size=_FOREST_TREES).tolist()
    ]


def _half(weights: Floats, random: "np.random.Generator") -> Floats:
    half = np.zeros_like(weights)
    learned = np.flatnonzero(weights)
    half[random.choice(learned, len(learned) // 2, replace=False)] = 1
    return half


def auc_of(scores: Floats, is_positive: NDArray[np.bool_]) -> Estimate:
    """With DeLong's standard error. Tied scores count a half."""
    _, blocks = np.unique(scores, return_inverse=True)
    counts = [np.bincount(blocks, side, blocks.max() + 1) for side in (~is_positive, is_positive)]
    sizes = [side.sum() for side in counts]
    below = [(side.cumsum() - side / 2) / side.sum() for side in counts]
    auc = float((counts[1] * below[0]).sum() / sizes[1])
    variance = sum(
        float((side * (beaten - auc) ** 2).sum() / (size * (size - 1)))
        for side, beaten, size in zip(counts, (1 - below[1], below[0]), sizes, strict=True)
    )
    # Constant scores, or a few rows ranked perfectly by luck, show no variance. Chance's stands in.
    if min(sizes) < _FEW_ROWS or not blocks.any():
        variance = max(variance, (sum(sizes) + 1) / (12 * sizes[0] * sizes[1]))
    stderr = math.sqrt(variance)
    margin = NormalDist().inv_cdf((1 + _LEVEL) / 2) * stderr
    return Estimate(auc, stderr, max(auc - margin, 0.0), min(auc + margin, 1.0), _LEVEL)
