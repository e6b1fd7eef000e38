"""New drivers on a ride-sharing marketplace."""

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
)

_DEPARTURES = {"morning": 0.35, "midday": 0.2, "evening": 0.3, "night": 0.15}
_COLOURS = {"black": 0.3, "white": 0.3, "grey": 0.2, "blue": 0.12, "red": 0.08}


def make_rides(rows: int, random_state: int = 0) -> pl.DataFrame:
    """Simulated first rides that new drivers published, and whether each was `booked`.

    Every other column is a feature. A lower `price_ratio`, the price over the route's usual one,
    helps most where many others drive. `instant_booking` helps on short notice, `stops` on long
    trips, and `has_photo` for drivers without a rating. Few want a `departure` at night.
    `car_colour`, `bio_length` and `plays_music` do nothing. No column was chosen with an eye on
    anything hidden, so `booking_chance` gives the real effect of any change.
    """
    rows = arguments.count("rows", rows, 1)
    rng = generator(random_state, rows)
    rating = (5 - log_normal(-0.7, 0.5, rows, rng)).clip(1).round(1)
    rides = pl.DataFrame(
        {
            "distance_km": np.ceil(log_normal(5.1, 0.6, rows, rng)).astype(np.int64),
            "searches_on_route": rng.poisson(log_normal(3.5, 0.7, rows, rng)),
            "rival_rides": rng.poisson(log_normal(1.5, 0.6, rows, rng)),
            "days_ahead": rng.geometric(0.22, rows) - 1,
            "rating": pl.Series(np.where(rng.random(rows) < 0.5, np.nan, rating), nan_to_null=True),
            "price_ratio": log_normal(0.0, 0.15, rows, rng).round(2),
            "instant_booking": rng.random(rows) < 0.55,
            "has_photo": rng.random(rows) < 0.7,
            "stops": rng.choice(4, rows, p=[0.4, 0.25, 0.2, 0.15]),
            "departure": levels(_DEPARTURES, rows, rng),
            "car_colour": levels(_COLOURS, rows, rng),
            "bio_length": rng.integers(0, 400, rows),
            "plays_music": rng.random(rows) < 0.5,
        }
    )
    return rides.with_columns(booked=rng.random(rows) < booking_chance(rides))


def booking_chance(rides: pl.DataFrame) -> Floats:
    """The true probability of a booking, for rows like those of `make_rides`."""
    crowded = above(rides["rival_rides"], 4.5, 1)
    short_notice = 1 - above(rides["days_ahead"], 2.5, 0.5)
    long_trip = above(rides["distance_km"], 200, 25)
    is_unrated = rides["rating"].is_null().to_numpy()
    dearness = np.log(rides["price_ratio"].to_numpy().clip(min=0.9))
    return logistic(
        -1.0
        + 0.7 * np.log((rides["searches_on_route"].to_numpy() + 1) / 33)
        - 0.4 * crowded
        + 0.6 * (rides["rating"].fill_null(4.2).to_numpy() - 4.2)
        - dearness * (1.5 + 3.0 * crowded)
        + rides["instant_booking"].to_numpy() * (0.1 + 0.9 * short_notice)
        + rides["has_photo"].to_numpy() * np.where(is_unrated, 0.8, 0.1)
        + 0.4 * rides["stops"].to_numpy().clip(max=2) * long_trip
        - 0.9 * (rides["departure"] == "night").to_numpy()
    )
