"""Why a model predicts what it does, for one row and over many."""

from liftwood.explain.groups import correlated_groups
from liftwood.explain.shapley import interactions, is_exact, shap

__all__ = ["correlated_groups", "interactions", "is_exact", "shap"]
