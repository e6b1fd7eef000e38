"""The causal forest: honest trees on outcomes less their prediction."""

from dataclasses import replace

import numpy as np

from liftwood.engine import Binned, CrossFit, ForestSettings, Predictor, Recipe, Term, fit_forest
from liftwood.experiment import Experiment
from liftwood.experiment.columns import Floats, Mask
from liftwood.experiment.learning import NUISANCE, cross_fit
from liftwood.experiment.propensity import own_chances
from liftwood.models.fitted import trial_of
from liftwood.models.growth import Growth
from liftwood.models.nuisance import ADDITIVE, Outcomes, Pair, overlap_weights

# On this many rows a quick model centres about as well as a thorough one.
_MANY_ROWS = 50_000
# Among this many, trees find little that the additive model has not, and each fold is slow.
_MANY_FEATURES = 100
_QUICK = replace(NUISANCE, rounds=40, learning_rate=0.4, patience=4, keeps_pace=False)
# Boosting copies its rows, and more than these would centre no better.
_MOST_ROWS_TO_CENTRE = 1_000_000
_FEWEST_SAMPLED = 200
_FEWEST_DRAWS = 10
_FEWEST_EVENTS = 5


def grow_causal_forest(
    experiment: Experiment,
    settings: ForestSettings,
    most_bins: int,
    threads: int,
    progress: bool | None,
    bias_rows: int = _MANY_ROWS,
) -> tuple[Growth, Binned]:
    is_wide = len(experiment.features) > _MANY_FEATURES and experiment.has_constant_chances
    recipe, count = (_QUICK, 2) if is_wide or len(experiment) > _MANY_ROWS else (NUISANCE, None)
    folds = cross_fit(experiment, settings.seed, threads, count, progress, most_bins)
    centre, residuals = _centred(experiment, folds, recipe)
    trial = replace(
        trial_of(experiment, True), outcomes=residuals, weights=overlap_weights(experiment, folds)
    )
    growth = Growth(fit_forest(folds.rows, trial, settings, threads, progress), centre)
    biases = _biases(experiment, folds, residuals, growth.outputs()[1:], bias_rows)
    details = {"paired": True, "too_thin": _too_thin(experiment)}
    return replace(growth, biases=biases, details=details), folds.rows


def _centred(experiment: Experiment, folds: CrossFit, recipe: Recipe) -> tuple[Term, Floats]:
    """A model of the outcome, and what it leaves of each row's.

    That depends on the row's effects but not on its propensities, so errors in those matter only
    to second order.
    """
    task = Outcomes(experiment, recipe, experiment.is_binary).balanced()
    if len(experiment) > _MOST_ROWS_TO_CENTRE:
        task = replace(task, rows=_sample(experiment, _MOST_ROWS_TO_CENTRE, folds.seed), name=None)
    (centre,) = folds.fit(task)
    return centre.term, experiment.outcomes - centre.predictions


def _sample(experiment: Experiment, size: int, seed: int) -> Mask:
    """About `size` of the rows that have weight, with enough of each arm."""
    codes, weights = experiment.arm_codes, experiment.weights
    counts = experiment.arm_counts if weights is None else np.bincount(codes[weights > 0])
    shares = np.maximum(size / counts.sum(), _FEWEST_SAMPLED / counts).astype(np.float32)
    draws = np.random.default_rng(seed).random(len(codes), dtype=np.float32)
    chosen: Mask = draws < shares[codes]
    return chosen if weights is None else chosen & (weights > 0)


def _too_thin(experiment: Experiment) -> str | None:
    """Why half-samples cannot show the variance, if they cannot."""
    for code, arm in enumerate(experiment.arms):
        rows, groups = experiment.arm_codes == code, experiment.group_codes
        draws = np.count_nonzero(rows if groups is None else np.bincount(groups[rows]))
        if draws < _FEWEST_DRAWS:
            return f"{arm!r} has {draws} independent rows or clusters, of {_FEWEST_DRAWS} needed"
        rarer = min(np.count_nonzero(experiment.outcomes[rows] == it) for it in (0, 1))
        if experiment.is_binary and rarer < _FEWEST_EVENTS:
            return f"{arm!r} has {rarer} rows of its rarer outcome, of {_FEWEST_EVENTS} needed"
    return None


def _biases(
    experiment: Experiment, folds: CrossFit, residuals: Floats, effects: list[Term], rows: int
) -> list[Term]:
    """What the forest misses of each effect, as far as a sparse additive model can tell.

    A forest flattens slopes, most of all at the edges of the data. Little bags measure only its
    variance, so intervals also need this.
    """
    arm_counts = experiment.arm_counts
    if len(experiment) > rows:
        chosen = _sample(experiment, rows, folds.seed)
        experiment, residuals = experiment._subset(chosen), residuals[chosen]
        folds = folds.subset(chosen, experiment.source)
    predicted = np.zeros((len(experiment.arms), len(experiment)))
    forest, everyone = Predictor.of(folds.rows.binning, effects), np.ones(len(experiment), np.bool_)
    predicted[1:] = forest.of_binned(folds.rows.matrix, everyone, folds.threads)
    # The outcomes were centred on the average arm, so the forest's effects are too.
    predicted -= np.average(predicted, axis=0, weights=arm_counts)
    missed = residuals - own_chances(predicted, experiment.arm_codes)
    tasks = (pair.r_task(ADDITIVE, missed) for pair in Pair.all_of(experiment, folds))
    return [fit.term for fit in folds.fit(*tasks)]
