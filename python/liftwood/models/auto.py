"""The default model: a blend of candidates, weighted by how they do on held-out rows."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from liftwood import arguments
from liftwood.engine import CrossFit, Fit, Predictor, Term
from liftwood.engine.formula import constant, weighted
from liftwood.experiment import Experiment
from liftwood.experiment.columns import Floats
from liftwood.experiment.learning import NUISANCE, cross_fit
from liftwood.models.base import UpliftModel
from liftwood.models.blending import blend, mixture
from liftwood.models.fitted import Fitted
from liftwood.models.learners import EFFECT
from liftwood.models.nuisance import ADDITIVE, Outcomes, Pair

_R_LEARNERS = {
    "additive": ADDITIVE,
    "additive and small trees": EFFECT,
    "steps": replace(
        EFFECT, additive=False, rounds=200, learning_rate=0.15, patience=8, random_cuts=False
    ),
    "large trees": replace(EFFECT, additive=False, learning_rate=0.1, patience=8, max_leaves=16),
}
# A predicted scale under this share of the average one is not trusted.
_LEAST_SCALE = 0.05
# The mean error, as a share of the mean amount.
_NOISY = 0.3
_PROPORTIONAL = "additive, in proportion"


@dataclass(frozen=True)
class _Candidate:
    #: For each row, from models that did not see it.
    held_out: Floats
    term: Term


@dataclass(repr=False, eq=False, kw_only=True)
class AutoUplift(UpliftModel):
    """Blends several models of each effect by their cross-validated R-loss. It needs no tuning.

    Where the candidates do not clearly beat the average effect, every row gets that.

    Args:
        n_folds: For cross-fitting. By default 4, or 10 under 2,500 rows.
        random_state: The seed. The same seed gives the same bits at any `n_jobs`.
        n_jobs: Threads. None or -1 uses every core.
        progress: Whether to show a bar. By default it appears on long fits in a terminal.
    """

    n_folds: int | None = None
    random_state: int = 0
    n_jobs: int | None = None
    progress: bool | None = None

    def blend(self) -> pl.DataFrame:
        """Each candidate's `weight` for each `arm`. All zero means one effect for everyone."""
        by_arm = self.fitted_.details["blend"]
        rows = [(arm, *pair) for arm, weights in by_arm.items() for pair in weights.items()]
        return pl.DataFrame(rows, schema=["arm", "candidate", "weight"], orient="row")

    def _fit(self, experiment: Experiment) -> Fitted:
        seed = arguments.seed(self.random_state)
        folds = cross_fit(experiment, seed, self._threads, self.n_folds, self._progress)
        outcomes = Outcomes(experiment, NUISANCE, experiment.is_binary)
        pooled, *means = folds.fit(outcomes.pooled(), *outcomes.by_arm())
        terms, blends = [means[0].term], {}
        for pair in Pair.all_of(experiment, folds):
            term, blends[experiment.arms[pair.arm]] = _effect(
                experiment, folds, pair, pooled, means
            )
            terms.append(term)
        predictor = Predictor.of(folds.rows.binning, terms)
        return Fitted.of(experiment, predictor, folds.rows, {"blend": blends})


def _effect(
    experiment: Experiment, folds: CrossFit, pair: Pair, pooled: Fit, means: list[Fit]
) -> tuple[Term, dict[str, float]]:
    control, treated = means[0], means[pair.arm]
    difference = _Candidate(treated.predictions - control.predictions, treated.term - control.term)
    # One model of all rows is better where the arms are alike, and a model for each where not.
    by_arm = control.predictions + pair.chance * difference.held_out
    precisions = pair.weights * pair.centred_treatment**2
    overlap = pair.weights * pair.chance * (1 - pair.chance)
    residuals = experiment.outcomes - mixture(
        pooled.predictions, by_arm, experiment.outcomes, overlap
    )

    tasks = {name: pair.r_task(recipe, residuals) for name, recipe in _R_LEARNERS.items()}
    scale = _scale(experiment, pooled)
    trusted = np.maximum(scale.held_out, _LEAST_SCALE) if scale else 1.0
    if scale:
        tasks[_PROPORTIONAL] = pair.r_task(ADDITIVE, residuals / trusted, trusted)
    fits = folds.fit(*(replace(task, is_crossed=True) for task in tasks.values()))
    candidates = {
        name: _Candidate(fit.predictions, fit.term) for name, fit in zip(tasks, fits, strict=True)
    }
    if scale:
        share = candidates[_PROPORTIONAL]
        candidates[_PROPORTIONAL] = _Candidate(
            share.held_out * scale.held_out, share.term * scale.term
        )
    candidates["a model for each arm"] = difference

    held_out = np.array([candidate.held_out for candidate in candidates.values()])
    targets = tasks["additive"].targets
    # Noisy rows say less about which candidate is right, but count in full for the average effect.
    shares = blend(held_out, targets, precisions / trusted, folds.folds, experiment.group_codes)
    bias = float(np.average(targets - np.einsum("i,ir->r", shares, held_out), weights=precisions))
    term = weighted(
        zip((candidate.term for candidate in candidates.values()), shares, strict=True), bias
    )
    return term, dict(zip(candidates, shares.tolist(), strict=True))


def _scale(experiment: Experiment, pooled: Fit) -> _Candidate | None:
    """What effects and noise tend to grow with, scaled to mean 1.

    For a rate that is `rate * (1 - rate)`, so that the effect is additive in log-odds. For a
    noisy amount of one sign, such as revenue, it is the mean itself.
    """
    outcomes, means, term = experiment.outcomes, pooled.predictions, pooled.term
    if experiment.is_binary:
        means, term = means * (1 - means), term * (constant(1) - term)
    elif outcomes.min() < 0 < outcomes.max() or not _is_noisy(outcomes, means):
        return None
    if not (average := means.mean()):
        return None
    return _Candidate(means / average, weighted([(term, 1 / average)]))


def _is_noisy(outcomes: Floats, means: Floats) -> bool:
    """Where the noise is slight, a model for each arm already finds any proportion."""
    return bool(np.abs(outcomes - means).mean() > _NOISY * np.abs(outcomes).mean())
