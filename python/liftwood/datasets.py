"""Simulated data with known effects."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood import arguments
from liftwood.experiment import Experiment

_Floats = NDArray[np.float64]

_CAMPAIGN_ARMS = ("control", "discount", "free_shipping")
_CHANNELS = {"app": 0.30, "store": 0.25, "web": 0.45}
_REGIONS = {"central": 0.30, "east": 0.20, "north": 0.15, "south": 0.20, "west": 0.15}


def make_campaign(rows: int, random_state: int = 0) -> Experiment:
    """A simulated marketing campaign: a control and two offers, randomised in equal shares.

    The outcome is `purchased`. A discount wins over lapsed bargain hunters and puts off loyal
    customers who have had many e-mails. Free shipping works on those who shop online and live
    far from a store, and puts off the store's own neighbours. `region`, `tenure_months` and
    `has_newsletter` do nothing.

    `.frame` also holds `true_uplift_discount` and `true_uplift_free_shipping`, each row's real
    effect on the probability of a purchase. They are not features.
    """
    rows = arguments.whole_number("rows", rows, len(_CAMPAIGN_ARMS), 2**32 - 1)
    # Campaigns of other sizes are other people too, so one can be a test set for another.
    rng = np.random.default_rng([arguments.seed(random_state), rows])
    customers = _customers(rows, rng)
    chances = _purchase_chances(customers)
    arms = rng.permutation(np.arange(rows) % len(_CAMPAIGN_ARMS))
    first_id = rng.integers(10**11, 9 * 10**11)
    table = pl.DataFrame(
        {
            "customer_id": first_id + np.arange(rows),
            **_with_gaps(customers, rng).to_dict(),
            "offer": pl.Series(_CAMPAIGN_ARMS).gather(arms),
            "purchased": (rng.random(rows) < chances[arms, np.arange(rows)]).astype(np.int8),
            "true_uplift_discount": chances[1] - chances[0],
            "true_uplift_free_shipping": chances[2] - chances[0],
        }
    )
    return Experiment(
        table,
        treatment="offer",
        control="control",
        outcome="purchased",
        features=customers.columns,
        id="customer_id",
    )


def _customers(rows: int, rng: "np.random.Generator") -> pl.DataFrame:
    def levels(shares: dict[str, float]) -> pl.Series:
        drawn = rng.choice(len(shares), rows, p=list(shares.values()))
        return pl.Series(list(shares), dtype=pl.Enum(list(shares))).gather(drawn)

    def log_normal(centre: _Floats | float, spread: float) -> _Floats:
        return np.exp(centre + spread * rng.standard_normal(rows))

    loyalty = rng.standard_normal(rows)
    orders = rng.poisson(np.exp(1.1 + 0.6 * loyalty))
    return pl.DataFrame(
        {
            "days_since_purchase": np.ceil(log_normal(4.0 - 0.6 * loyalty, 0.7)).astype(np.int64),
            "orders_last_year": orders,
            "spend_last_year": (orders * log_normal(3.8, 0.5)).round(2),
            "discount_share": rng.beta(1.5, 2.5, rows).round(2),
            "emails_last_month": rng.poisson(np.exp(1.3 + 0.3 * loyalty)),
            "km_to_store": log_normal(2.2, 0.9).round(1),
            "channel": levels(_CHANNELS),
            "age": (18 + 65 * rng.beta(2.0, 3.0, rows)).astype(np.int64),
            "region": levels(_REGIONS),
            "tenure_months": rng.integers(12, 121, rows),
            "has_newsletter": rng.random(rows) < 0.4,
        }
    )


def _purchase_chances(customers: pl.DataFrame) -> _Floats:
    """Arms x rows."""

    def above(name: str, threshold: float, softness: float) -> _Floats:
        return _logistic((customers[name].to_numpy() - threshold) / softness)

    lapsed = above("days_since_purchase", 60, 15)
    loyal = above("orders_last_year", 4.5, 1)
    bargain_hunter = above("discount_share", 0.35, 0.06)
    tired = above("emails_last_month", 4.5, 0.7)
    remote = above("km_to_store", 10, 2)
    online = (customers["channel"] != "store").to_numpy()
    older = above("age", 45, 8)

    untreated = -2.1 + 1.0 * loyal - 0.5 * lapsed + 0.3 * older
    discount = 1.5 * bargain_hunter * (0.3 + 0.7 * lapsed) - 0.9 * loyal * tired
    free_shipping = np.where(online, remote * (1.4 - 0.5 * older), -0.5 * (1 - remote))
    return _logistic(np.stack([untreated, untreated + discount, untreated + free_shipping]))


def _with_gaps(customers: pl.DataFrame, rng: "np.random.Generator") -> pl.DataFrame:
    return customers.with_columns(
        pl.when(pl.Series(rng.random(customers.height) >= share)).then(name).alias(name)
        for name, share in {"age": 0.15, "km_to_store": 0.05, "region": 0.03}.items()
    )


def _logistic(log_odds: _Floats) -> _Floats:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)
