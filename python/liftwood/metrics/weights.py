"""What each row counts for: its weight over its own arm's propensity."""

from liftwood.experiment import Experiment
from liftwood.experiment.columns import Floats


def has_observed_shares(experiment: Experiment) -> bool:
    """Whether the propensities are simply the arms' shares of these rows."""
    return experiment.propensity in (None, "constant")


def inverse_propensity_weights(experiment: Experiment) -> Floats:
    weights = 1.0 if experiment.weights is None else experiment.weights
    return weights / experiment.propensities
