"""Properties of fitting: what must not change a model, and what must."""

from functools import partial

import numpy as np
import polars as pl

from liftwood.experiment import Experiment
from liftwood.experiment.sources import unused_name
from liftwood.testing.case import Case, Floats, require, require_refusal, unless_refused
from liftwood.testing.results import require_best_arms
from liftwood.testing.variants import flipped, restated

# With fewer, even a copy of the arm may not be clear evidence.
_ROWS_TO_SHOW_A_LEAK = 20


def renamed_arms(case: Case) -> None:
    # The control now sorts last, and the treated arms in reverse.
    names = [f"arm {number:02}" for number in range(len(case.experiment.arms), 0, -1)]
    model = case.fit(restated(case.experiment, arms=names))
    case.require_close(case.effects(model, arms=names[1:]), _baseline(case), f"as {names}")


def flipped_goal(case: Case) -> None:
    opposite = flipped(case.experiment)
    model = case.fit(opposite)
    case.require_close(-case.effects(model), _baseline(case), "negated effects")
    require_best_arms(case, model, opposite)


def weight_scale(case: Case) -> None:
    weights = case.experiment.weights
    if weights is None:
        weights = np.random.default_rng(0).uniform(0.5, 2, len(case.experiment))
    model = unless_refused(partial(case.fit, restated(case.experiment, weights=weights)))
    if model is not None:
        scaled = case.fit(restated(case.experiment, weights=1000 * weights))
        case.require_close(case.effects(scaled), case.effects(model), "weights times 1,000")


def weights_used(case: Case) -> None:
    own = case.experiment.weights
    weights = _tilt(case.experiment) * (1.0 if own is None else own)
    _require_moved(case, restated(case.experiment, weights=weights), "weights")


def propensities_used(case: Case) -> None:
    chances = case.experiment.chances * np.ones(len(case.experiment))
    chances[1] /= _tilt(case.experiment)
    _require_moved(case, restated(case.experiment, chances=chances), "propensities")


def confounding(case: Case) -> None:
    experiment = case.experiment
    if experiment.arm_counts.min() < _ROWS_TO_SHOW_A_LEAK:
        return
    leak = pl.Series(unused_name("after treatment", experiment.frame.columns), experiment.arm_codes)
    leaky = Experiment(
        experiment.frame.with_columns(leak, pl.Series(experiment.outcome, experiment.outcomes)),
        treatment=experiment.treatment,
        control=experiment.control,
        outcome=experiment.outcome,
        features=[*experiment.features, leak.name],
        categorical=experiment.categorical,
    )
    require_refusal(partial(case.fit, leaky), "a feature that gives the arm away", leak.name)


def _baseline(case: Case) -> Floats:
    if case.experiment.propensity != "given":
        return case.expected
    # Clipped chances add up to more than 1, so restating moves them.
    return case.effects(case.fit(restated(case.experiment)))


def _tilt(experiment: Experiment) -> Floats:
    """More for the first treated arm's high outcomes, which must raise its effect."""
    is_high = experiment.outcomes > _counted_outcomes(experiment).mean()
    return np.where((experiment.arm_codes == 1) & is_high, 4.0, 1.0)


def _counted_outcomes(experiment: Experiment) -> Floats:
    counts = True if experiment.weights is None else experiment.weights > 0
    return np.extract((experiment.arm_codes == 1) & counts, experiment.outcomes)


def _require_moved(case: Case, tilted: Experiment, cause: str) -> None:
    model = unless_refused(partial(case.fit, tilted))
    if model is not None and np.ptp(_counted_outcomes(case.experiment)) > 0:
        change = np.abs(case.effects(model) - _baseline(case)).max()
        require(change > case.tolerance, f"{cause} were neither used nor refused")
