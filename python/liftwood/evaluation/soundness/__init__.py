"""Whether an experiment can be trusted, before any model is fitted on it."""

from liftwood.evaluation.soundness.inspection import check
from liftwood.evaluation.soundness.report import Finding, Soundness

__all__ = ["Finding", "Soundness", "check"]
