"""The causal forest: honest trees on outcomes less their prediction."""

from dataclasses import replace

from liftwood.engine import ForestSettings, Predictor, fit_forest
from liftwood.engine.formula import outputs_of
from liftwood.experiment import Experiment
from liftwood.experiment.learning import NUISANCE, cross_fit
from liftwood.models.fitted import Fitted, trial_of
from liftwood.models.nuisance import Outcomes

# On this many rows a quick model centres about as well as a thorough one.
_MANY_ROWS = 50_000
_QUICK = replace(NUISANCE, rounds=40, learning_rate=0.4, patience=4)


def grow_causal_forest(
    experiment: Experiment,
    settings: ForestSettings,
    most_bins: int,
    threads: int,
    progress: bool | None,
) -> Fitted:
    recipe, count = (_QUICK, 2) if len(experiment) > _MANY_ROWS else (NUISANCE, None)
    folds = cross_fit(experiment, settings.seed, threads, count, progress, most_bins)
    # What is left of an outcome then depends on the row's effects but not on its propensities,
    # so that errors in those matter only to second order.
    (centre,) = folds.fit(Outcomes(experiment, recipe, experiment.is_binary).balanced())
    residuals = experiment.outcomes - centre.predictions
    trial = replace(
        trial_of(experiment, True), outcomes=residuals, weights=experiment.overlap_weights
    )
    parts = outputs_of(fit_forest(folds.rows, trial, settings, threads, progress))
    control, *treated = (
        total / weight for weight, total in zip(parts[::2], parts[1::2], strict=True)
    )
    terms = [centre.term + control, *(mean - control for mean in treated)]
    return Fitted.of(
        experiment, Predictor.of(folds.rows.binning, terms), folds.rows, {"paired": True}
    )
