"""From rows to a `Market`, for our own models and for any other that follows the protocol."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from liftwood import arguments
from liftwood.engine import Census
from liftwood.errors import LiftwoodError
from liftwood.evaluation.judge import predicted_effects
from liftwood.experiment import Experiment, rows_of
from liftwood.experiment.columns import Floats
from liftwood.models import UpliftModel
from liftwood.policy.prices import Market, Prices
from liftwood.tables import Frame, Rows, UnreadableRows, collect, require_columns, scan
from liftwood.tables.frames import column_types


def require_model(model: Any) -> None:
    if isinstance(model, UpliftModel):
        model.fitted_  # noqa: B018  It says what to do if there is none.
    elif not all(hasattr(model, name) for name in ("arms_", "goal_", "predict_array")):
        raise LiftwoodError(
            f"A Policy needs a fitted uplift model, with arms_, goal_ and predict_array, and this "
            f"{type(model).__name__} is not one. Fit one, or read a saved one with liftwood.load."
        )


class Pricing:
    """It holds on to our models' trees, so a later `fit` cannot change a query that waits."""

    def __init__(self, model: Any, prices: Prices) -> None:
        self.model, self.prices, self.arms = model, prices, list(prices.fixed)
        is_ours = isinstance(model, UpliftModel)
        self.predictor = model.fitted_.predictor if is_ours else None
        self.threads = model._threads if is_ours else arguments.thread_count()
        self._features = getattr(model, "features_", None)
        has_outcomes = model._has_outcomes if is_ours else hasattr(model, "predict_outcomes")
        if prices.pays_for_conversions and not has_outcomes:
            raise LiftwoodError(
                "conversion_cost is also paid for those who would have converted anyway, so it "
                f"needs outcomes, and {type(model).__name__} predicts only effects. AutoUplift, "
                "the forests and the S-, T-, X- and DR-learners predict both."
            )

    def read(self, data: Experiment | Rows, keep: Iterable[str] = (), **options: Any) -> Frame:
        rows = rows_of(data)
        options |= self.reading(keep)
        if self.predictor is None:
            frame = scan(rows, **options)
            require_columns(frame, self.features(frame), "feature")
        else:
            frame = self.model._read(rows, **options)
        require_columns(frame, self.prices.columns, "cost or value")
        require_columns(frame, keep, "keep")
        return frame

    def reading(self, keep: Iterable[str]) -> dict[str, Any]:
        """Options of `scan`. A CSV file may leave kept columns as text, but not prices."""
        prices = self.prices.columns
        return {"keep": [name for name in keep if name not in prices], "wanted": prices}

    def features(self, frame: Frame) -> list[str]:
        return list(column_types(frame) if self._features is None else self._features)

    def columns(self, frame: Frame) -> list[str]:
        """All that `market` reads."""
        return arguments.names([*self.features(frame), *self.prices.columns])

    def market(self, rows: pl.DataFrame, census: Census) -> Market:
        # The control's outcome matters only to conversion costs.
        first = 0 if self.prices.pays_for_conversions else 1
        if self.predictor is None:
            scores = self._outside_scores(rows, first)
        else:
            compute = self.predictor.outputs(range(first, len(self.arms)))
            scores = list(self.predictor.array(rows, compute, self.threads, census))
        if not all(np.isfinite(each).all() for each in scores):
            raise LiftwoodError(
                "The model gave predictions that are NaN or infinite. A policy needs a finite "
                "one for every row and arm."
            )
        try:
            return self.prices.market(rows, [np.zeros(1)] * first + scores)
        except LiftwoodError as error:
            # The fault is in a column of prices, so scoring files can name the file.
            raise UnreadableRows(str(error)) from error

    def _outside_scores(self, rows: pl.DataFrame, first: int) -> list[Floats]:
        if rows.is_empty():
            return [np.zeros(0)] * (len(self.arms) - first)
        scores = list(predicted_effects(self.model, rows, rows.height).T)
        if first == 0:
            outcomes = collect(scan(self.model.predict_outcomes(rows)))
            require_columns(outcomes, [name := f"outcome_{self.arms[0]}"], "predicted outcome")
            scores.insert(0, outcomes.get_column(name).to_numpy())
        return [np.ascontiguousarray(each, dtype=np.float64) for each in scores]
