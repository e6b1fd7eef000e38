"""Held-out rows, reweighted to stand in for customers who have drifted."""

import numpy as np

from liftwood import arguments
from liftwood.drift import detect_drift
from liftwood.experiment import Experiment
from liftwood.policy.pricing import Pricing
from liftwood.policy.profit import Forecast
from liftwood.tables import Rows


def resembling(
    pricing: Pricing, test: Experiment, population: Experiment | Rows
) -> tuple[Experiment, Forecast]:
    """In all that the policy reads: the model's features, and the columns of prices."""
    rows = pricing.read(population)
    features = getattr(pricing.model, "features_", None) or test.features
    drift = detect_drift(
        test,
        population if isinstance(population, Experiment) else rows,
        features=arguments.names([*features, *pricing.prices.columns]),
        n_jobs=pricing.threads,
    )
    if not drift._rows_for("weights").names:
        # Each feature alone tells the two apart, so no row stands in for any other.
        return test, Forecast(drift.rows[1], 0.0, 1.0)
    weights = drift.weights()
    forecast = Forecast(drift.rows[1], weights.effective_rows, weights.uncovered_share)
    return test.with_weights(np.asarray(weights)), forecast
