"""A campaign with two offers."""

import numpy as np
import polars as pl

from liftwood import arguments
from liftwood.datasets.draws import (
    Floats,
    above,
    generator,
    levels,
    log_normal,
    logistic,
    with_gaps,
)
from liftwood.experiment import Experiment

_CAMPAIGN_ARMS = ("control", "discount", "free_shipping")
_CHANNELS = {"app": 0.30, "store": 0.25, "web": 0.45}
_REGIONS = {"central": 0.30, "east": 0.20, "north": 0.15, "south": 0.20, "west": 0.15}
_GAPS = {"age": 0.15, "km_to_store": 0.05, "region": 0.03}


def make_campaign(rows: int, random_state: int = 0) -> Experiment:
    """A simulated marketing campaign: a control and two offers, randomised in equal shares.

    The outcome is `purchased`. A discount wins over lapsed bargain hunters and puts off loyal
    customers who have had many e-mails. Free shipping works on those who shop online and live
    far from a store, and puts off the store's own neighbours. `region`, `tenure_months` and
    `has_newsletter` do nothing.

    `.frame` also holds `true_uplift_discount` and `true_uplift_free_shipping`, each row's real
    effect on the probability of a purchase. They are not features.
    """
    rows = arguments.count("rows", rows, len(_CAMPAIGN_ARMS))
    rng = generator(random_state, rows)
    customers = _customers(rows, rng)
    chances = _purchase_chances(customers)
    arms = rng.permutation(np.arange(rows) % len(_CAMPAIGN_ARMS))
    first_id = rng.integers(10**11, 9 * 10**11)
    table = pl.DataFrame(
        {
            "customer_id": first_id + np.arange(rows),
            **with_gaps(customers, _GAPS, rng).to_dict(),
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
    loyalty = rng.standard_normal(rows)
    orders = rng.poisson(np.exp(1.1 + 0.6 * loyalty))
    return pl.DataFrame(
        {
            "days_since_purchase": np.ceil(log_normal(4.0 - 0.6 * loyalty, 0.7, rows, rng)).astype(
                np.int64
            ),
            "orders_last_year": orders,
            "spend_last_year": (orders * log_normal(3.8, 0.5, rows, rng)).round(2),
            "discount_share": rng.beta(1.5, 2.5, rows).round(2),
            "emails_last_month": rng.poisson(np.exp(1.3 + 0.3 * loyalty)),
            "km_to_store": log_normal(2.2, 0.9, rows, rng).round(1),
            "channel": levels(_CHANNELS, rows, rng),
            "age": (18 + 65 * rng.beta(2.0, 3.0, rows)).astype(np.int64),
            "region": levels(_REGIONS, rows, rng),
            "tenure_months": rng.integers(12, 121, rows),
            "has_newsletter": rng.random(rows) < 0.4,
        }
    )


def _purchase_chances(customers: pl.DataFrame) -> Floats:
    """Arms x rows."""
    lapsed = above(customers["days_since_purchase"], 60, 15)
    loyal = above(customers["orders_last_year"], 4.5, 1)
    bargain_hunter = above(customers["discount_share"], 0.35, 0.06)
    tired = above(customers["emails_last_month"], 4.5, 0.7)
    remote = above(customers["km_to_store"], 10, 2)
    online = (customers["channel"] != "store").to_numpy()
    older = above(customers["age"], 45, 8)

    untreated = -2.1 + 1.0 * loyal - 0.5 * lapsed + 0.3 * older
    discount = 1.5 * bargain_hunter * (0.3 + 0.7 * lapsed) - 0.9 * loyal * tired
    free_shipping = np.where(online, remote * (1.4 - 0.5 * older), -0.5 * (1 - remote))
    return logistic(np.stack([untreated, untreated + discount, untreated + free_shipping]))
