"""From predicted effects to offers: prices, budgets, and what a policy earns."""

from liftwood.policy.curve import BudgetCurve
from liftwood.policy.policy import Policy
from liftwood.policy.profit import Forecast, PolicyEvaluation
from liftwood.policy.segments import Segment, Segments

__all__ = ["BudgetCurve", "Forecast", "Policy", "PolicyEvaluation", "Segment", "Segments"]
