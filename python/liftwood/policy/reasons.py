"""Why a row gets its arm and not the runner-up."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood import arguments
from liftwood.explain.contributions import contributions, require_trees
from liftwood.policy.prices import Market
from liftwood.policy.pricing import Pricing

_Arms = NDArray[np.uint8]


class Reasons:
    """The features that add most to the lead of a row's arm, by SHAP, in money."""

    def __init__(self, pricing: Pricing, count: int) -> None:
        self._predictor = require_trees(pricing.model)
        self._threads, self._arms = pricing.threads, pl.Series(pricing.arms)
        self._features = pl.Series(self._predictor.binning.schema.names)
        # Columns beyond the number of features stay empty, so the layout is the one asked for.
        self._count = arguments.whole_number("reasons", count, 1, max(len(self._features), 10))

    def columns(
        self, rows: pl.DataFrame, market: Market, arms: _Arms, planned: _Arms, price: float
    ) -> dict[str, Any]:
        """`price` is the profit that a unit of the budget would earn elsewhere."""
        figures, places = market.figures(), np.arange(rows.height)
        worth = figures.profit - price * figures.spend
        worth[arms, places] = -np.inf
        runners_up = worth.argmax(axis=0)

        weights = np.zeros((self._predictor.head.width, rows.height))
        for code, rate in enumerate(market.per_conversion):
            side = (arms == code) * 1.0 - (runners_up == code)
            weights[0] -= side * (1 + price) * rate
            if code:
                weights[code] = side * (market.value - (1 + price) * rate)
        encoded = self._predictor.binning.schema.encode(rows).columns
        leads = contributions(self._predictor, encoded, weights, self._threads)[1:]

        # Chance alone moved these rows off their planned arm.
        is_drawn = arms != planned
        columns: dict[str, Any] = {"runner_up": _unless(is_drawn, self._arms.gather(runners_up))}
        for rank in range(1, self._count + 1):
            best = leads.argmax(axis=0)
            lead = leads[best, places]
            is_none = is_drawn | (lead <= 0)
            columns[f"reason_{rank}"] = _unless(is_none, self._features.gather(best))
            columns[f"reason_{rank}_profit"] = _unless(is_none, pl.Series(lead))
            leads[best, places] = 0
        return columns


def _unless(is_empty: NDArray[np.bool_], values: pl.Series) -> pl.Series:
    return pl.select(pl.when(pl.Series(~is_empty)).then(values)).to_series()
