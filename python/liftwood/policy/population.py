"""Held-out rows, reweighted to stand in for customers who have drifted."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from liftwood import arguments
from liftwood.drift import Drift, detect_drift
from liftwood.experiment import Experiment
from liftwood.models import UpliftModel
from liftwood.policy.pricing import Pricing
from liftwood.policy.profit import Forecast
from liftwood.tables import Rows


def drift_for(
    model: Any, test: Experiment, population: Experiment | Rows, prices: Sequence[str] = ()
) -> Drift:
    """In the model's features, read as it reads them, whichever ones the experiment names."""
    features = getattr(model, "features_", None) or test.features
    is_ours = isinstance(model, UpliftModel)
    return detect_drift(
        test,
        population,
        features=arguments.names([*features, *prices]),
        categorical=[f.name for f in model.schema_.features if f.is_category] if is_ours else (),
        n_jobs=model._threads if is_ours else None,
    )


def resembling(
    pricing: Pricing, test: Experiment, population: Experiment | Rows
) -> tuple[Experiment, Forecast, Drift]:
    """In all that the policy reads: the model's features, and the columns of prices."""
    rows = pricing.read(population, drop_blank=True)
    current = population if isinstance(population, Experiment) else rows
    drift = drift_for(pricing.model, test, current, pricing.prices.columns)
    if not drift._rows_for("weights").names:
        # Each feature alone tells the two apart, so no row stands in for any other.
        return test, Forecast(drift.rows[1], 0.0, 1.0), drift
    weights = drift.weights()
    forecast = Forecast(drift.rows[1], weights.effective_rows, weights.uncovered_share)
    return test.with_weights(np.asarray(weights)), forecast, drift
