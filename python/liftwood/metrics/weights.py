"""What each row counts for: its weight over its own arm's propensity."""

import numpy as np

from liftwood.experiment import Experiment
from liftwood.experiment.columns import Floats
from liftwood.experiment.propensity import own_chances


def has_observed_shares(experiment: Experiment) -> bool:
    """Whether the propensities are simply the arms' shares of these rows."""
    return experiment.propensity in (None, "constant")


def row_weights(experiment: Experiment) -> Floats:
    return np.ones(len(experiment)) if experiment.weights is None else experiment.weights


def inverse_propensity_weights(experiment: Experiment) -> Floats:
    weights = 1.0 if experiment.weights is None else experiment.weights
    return weights / experiment.propensities


def scaled_chances(experiment: Experiment) -> Floats:
    """The chances, scaled so that each arm stands for all rows whatever its weights."""
    totals = np.bincount(experiment.arm_codes, inverse_propensity_weights(experiment))
    return np.asarray(experiment.chances * (totals / row_weights(experiment).sum())[:, None])


def rows_stood_for(experiment: Experiment) -> Floats:
    """One over each row's scaled chance of its own arm."""
    return np.asarray(1 / own_chances(scaled_chances(experiment), experiment.arm_codes))
