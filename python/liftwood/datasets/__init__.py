"""Simulated data with known effects."""

from liftwood.datasets.campaign import make_campaign
from liftwood.datasets.published import make_cts, make_nie_wager
from liftwood.datasets.rare_campaign import make_rare_campaign
from liftwood.datasets.rides import booking_chance, make_rides

__all__ = [
    "booking_chance",
    "make_campaign",
    "make_cts",
    "make_nie_wager",
    "make_rare_campaign",
    "make_rides",
]
