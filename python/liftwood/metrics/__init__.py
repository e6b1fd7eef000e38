"""How good a ranking or a policy is, with an interval."""

from liftwood.metrics.estimate import Estimate
from liftwood.metrics.policy import best_arms, policy_value
from liftwood.metrics.scores import autoc, auuc, qini, qini_curve, uplift_at, uplift_curve

__all__ = [
    "Estimate",
    "autoc",
    "auuc",
    "best_arms",
    "policy_value",
    "qini",
    "qini_curve",
    "uplift_at",
    "uplift_curve",
]
