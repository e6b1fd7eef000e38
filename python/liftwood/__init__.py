"""Uplift modelling: whom to treat, with which offer, and what it will earn."""
