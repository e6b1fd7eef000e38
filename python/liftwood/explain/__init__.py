"""Why a model predicts what it does, for one row and over many."""

from liftwood.explain.advice import Action, what_if
from liftwood.explain.dependence import Dependence, partial_dependence
from liftwood.explain.groups import correlated_groups
from liftwood.explain.modifiers import Modifiers, effect_modifiers
from liftwood.explain.permutation import Importance, importance
from liftwood.explain.shapley import interactions, is_exact, shap
from liftwood.explain.summaries import Summary, Waterfall, summary, to_shap, waterfall

__all__ = [
    "Action",
    "Dependence",
    "Importance",
    "Modifiers",
    "Summary",
    "Waterfall",
    "correlated_groups",
    "effect_modifiers",
    "importance",
    "interactions",
    "is_exact",
    "partial_dependence",
    "shap",
    "summary",
    "to_shap",
    "waterfall",
    "what_if",
]
