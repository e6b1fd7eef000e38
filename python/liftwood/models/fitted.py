"""All that a model learns, and the rows that it learns from."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from liftwood.engine import Binning, Predictor, Trial
from liftwood.engine.bins import MOST_FEATURES
from liftwood.errors import LiftwoodError
from liftwood.experiment import Experiment, Provenance, check_randomised
from liftwood.tables import Schema, collect, spell_value

if TYPE_CHECKING:
    from liftwood.evaluation import Evaluation

# Fitting reads a lazy source three times, so one this small is read once and held.
_MOST_VALUES_HELD = 8_000_000


@dataclass(frozen=True)
class Roles:
    """What the columns of the training experiment meant."""

    treatment: str
    outcome: str
    positive: str | None
    goal: str
    #: Control first.
    arms: tuple[str, ...]

    @classmethod
    def of(cls, experiment: Experiment) -> "Roles":
        positive = None if experiment.positive is None else spell_value(experiment.positive)
        arms = tuple(experiment.arms)
        return cls(experiment.treatment, experiment.outcome, positive, experiment.goal, arms)

    @property
    def sign(self) -> float:
        return 1.0 if self.goal == "max" else -1.0


@dataclass(frozen=True)
class Fitted:
    roles: Roles
    #: Its outputs are the control's outcome, then each treated arm's effect.
    predictor: Predictor
    #: Training rows by feature and bin.
    bin_counts: NDArray[np.uint32]
    provenance: Provenance
    #: How a twin of this model did on held-out rows, if that was kept.
    evaluation: "Evaluation | None" = None


@dataclass(frozen=True)
class TrainingRows:
    """An experiment's features as bins, tested for randomisation."""

    binning: Binning
    matrix: NDArray[np.uint8]
    bin_counts: NDArray[np.uint32]

    @classmethod
    def of(cls, experiment: Experiment, most_bins: int, threads: int) -> "TrainingRows":
        names, source, rows = experiment.features, experiment.source, len(experiment)
        if len(names) > MOST_FEATURES:
            raise LiftwoodError(
                f"There are {len(names):,} features, and a model takes at most {MOST_FEATURES:,}."
            )
        if rows * len(source.collect_schema()) <= _MOST_VALUES_HELD:
            source = collect(source)
        schema = Schema.infer(source, names, categorical=experiment.categorical)
        binning = Binning.fit(schema, source, rows, most_bins, threads)
        matrix = binning.matrix(source, rows, threads)
        counts = binning.count(matrix, experiment.arm_codes, len(experiment.arms), threads)
        is_category = [feature.is_category for feature in schema.features]
        check_randomised(experiment, names, is_category, matrix[:, : len(names)], counts)
        return cls(binning, matrix, counts.sum(axis=1, dtype=np.uint32))


def trial_of(experiment: Experiment) -> Trial:
    arms = len(experiment.arms)
    return Trial(experiment.arm_codes, arms, experiment.outcomes, experiment.balancing_weights)
