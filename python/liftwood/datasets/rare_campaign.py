"""A campaign whose effects are small beside its noise, as most real ones are."""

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

_TREATED_SHARE = 0.85
_FEWEST_ROWS = 4  # With fewer, the control's share rounds to no row.
_PLANS = {"basic": 0.45, "family": 0.20, "premium": 0.10, "standard": 0.25}
_SOURCES = {"ads": 0.30, "partner": 0.10, "referral": 0.15, "search": 0.35, "store": 0.10}
_DEVICES = {"android": 0.45, "desktop": 0.20, "ios": 0.35}
_REGIONS = {f"region_{rank:02}": (21 - rank) / 210 for rank in range(1, 21)}
_GAPS = {"age": 0.20, "income": 0.30, "device": 0.08, "region": 0.03}


def make_rare_campaign(rows: int, random_state: int = 0) -> Experiment:
    """A simulated offer of an upgrade, sent to 85% of subscribers at random.

    The arms are `control` and `offer`. The outcome is `upgraded`, 3% without the offer. The offer
    works on those who read their mail and are near their plan's limit, more so if they came by an
    advert or a partner, or are young. It puts off those who have complained, and long-standing
    subscribers who have had many offers. `region`, `device`, `has_autopay` and `household_size`
    do nothing. `satisfaction` is missing for those who skipped the survey, who are less engaged.

    `.frame` also holds `true_uplift_offer`, each row's real effect on the probability of an
    upgrade. It is not a feature.
    """
    rows = arguments.count("rows", rows, _FEWEST_ROWS)
    rng = generator(random_state, rows)
    subscribers = _subscribers(rows, rng)
    without, with_offer = _upgrade_chances(subscribers)
    treated = rng.permutation(rows) < round(_TREATED_SHARE * rows)
    table = with_gaps(subscribers, _GAPS, rng).with_columns(
        group=pl.Series(["control", "offer"]).gather(treated.astype(np.uint32)),
        upgraded=(rng.random(rows) < np.where(treated, with_offer, without)).astype(np.int8),
        true_uplift_offer=with_offer - without,
    )
    return Experiment(
        table,
        treatment="group",
        control="control",
        outcome="upgraded",
        features=subscribers.columns,
    )


def _subscribers(rows: int, rng: "np.random.Generator") -> pl.DataFrame:
    engagement, wealth = rng.standard_normal((2, rows))

    def share(centre: Floats) -> Floats:
        return logistic(centre + rng.standard_normal(rows)).round(2)

    complaints = rng.poisson(log_normal(-1.8, 0.9, rows, rng))
    satisfaction = np.clip(np.round(rng.normal(7.5 + 0.5 * engagement - complaints, 1.5)), 0, 10)
    answered = rng.random(rows) < logistic(engagement - 0.5)
    return pl.DataFrame(
        {
            "plan": levels(_PLANS, rows, rng),
            "tenure_months": np.ceil(log_normal(2.9, 0.8, rows, rng)).astype(np.int64),
            "monthly_bill": log_normal(3.3 + 0.2 * wealth, 0.3, rows, rng).round(2),
            "allowance_used": share(0.7 * engagement),
            "logins_last_month": rng.poisson(np.exp(1.8 + 0.7 * engagement)),
            "days_since_login": log_normal(1.8 - 0.8 * engagement, 0.8, rows, rng).astype(np.int64),
            "open_rate": share(0.6 * engagement - 0.8),
            "offers_last_quarter": rng.poisson(3.0, rows),
            "complaints_last_year": complaints,
            "satisfaction": pl.Series(np.where(answered, satisfaction, np.nan), nan_to_null=True),
            "source": levels(_SOURCES, rows, rng),
            "age": (18 + 62 * rng.beta(2.0, 3.5, rows)).astype(np.int64),
            "income": log_normal(10.6 + 0.4 * wealth, 0.3, rows, rng).round(-2),
            "region": levels(_REGIONS, rows, rng),
            "device": levels(_DEVICES, rows, rng),
            "has_autopay": rng.random(rows) < 0.6,
            "household_size": 1 + rng.poisson(1.4, rows),
        }
    )


def _upgrade_chances(subscribers: pl.DataFrame) -> tuple[Floats, Floats]:
    """Without the offer, and with it."""
    near_limit = above(subscribers["allowance_used"], 0.7, 0.07)
    reads_mail = above(subscribers["open_rate"], 0.3, 0.1)
    long_standing = above(subscribers["tenure_months"], 24, 6)
    tired = above(subscribers["offers_last_quarter"], 3.5, 0.7)
    young = 1 - above(subscribers["age"], 35, 5)
    complained = (subscribers["complaints_last_year"] > 0).to_numpy()
    likes_deals = subscribers["source"].is_in(["ads", "partner"]).to_numpy()

    untreated = (
        -4.31
        + 0.9 * near_limit
        + 0.25 * np.log1p(subscribers["logins_last_month"].to_numpy())
        + 0.4 * np.log(subscribers["income"].to_numpy() / 40_000)
        + 0.3 * (subscribers["plan"] == "basic").to_numpy()
        - 0.8 * (subscribers["plan"] == "premium").to_numpy()
        - 0.3 * complained
    )
    appeal = reads_mail * (0.2 + 0.5 * near_limit + 0.35 * likes_deals + 0.2 * young)
    annoyance = 0.5 * complained + 0.7 * long_standing * tired
    return logistic(untreated), logistic(untreated + appeal - annoyance)
