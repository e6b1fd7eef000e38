"""Rows with roles: which arm each got, what came of it, and how far that can be trusted."""

from liftwood.experiment.agreement import shared_arms
from liftwood.experiment.experiment import Experiment
from liftwood.experiment.fit_arguments import as_experiment, rows_of
from liftwood.experiment.provenance import Provenance
from liftwood.experiment.randomisation import check_randomised

__all__ = [
    "Experiment",
    "Provenance",
    "as_experiment",
    "check_randomised",
    "rows_of",
    "shared_arms",
]
