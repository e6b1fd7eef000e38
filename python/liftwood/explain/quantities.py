"""Which of a model's numbers is explained."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from liftwood import arguments
from liftwood.engine import Predictor
from liftwood.engine.formula import outputs_of
from liftwood.engine.scoring import Scores
from liftwood.errors import LiftwoodError, quoted
from liftwood.experiment import Experiment, rows_of
from liftwood.experiment.labels import find_label
from liftwood.models import BoostedClassifier, UpliftModel
from liftwood.models.estimator import Estimator
from liftwood.tables import Frame, Rows


@dataclass(frozen=True, eq=False)
class Quantity:
    """A weighted sum of a predictor's outputs."""

    predictor: Predictor
    weights: Scores
    #: What to call it, such as "uplift_email".
    name: str

    @classmethod
    def of(cls, model: Estimator[Any], arm: object, output: str | None) -> "Quantity":
        predictor: Predictor = model.fitted_.predictor
        if isinstance(model, UpliftModel):
            return cls._of_arm(model, arm, "uplift" if output is None else output)
        refuse_arm(model, arm)
        names = ("probability", "log_odds") if isinstance(model, BoostedClassifier) else ("mean",)
        name = arguments.choice("output", names[0] if output is None else output, names)
        if name == "log_odds":
            predictor = Predictor.of(predictor.binning, outputs_of(predictor.ensemble))
        return cls(predictor, np.ones(1), name)

    @classmethod
    def _of_arm(cls, model: UpliftModel, arm: object, output: str) -> "Quantity":
        predictor, arms = model.fitted_.predictor, model.arms_
        weights = np.zeros(predictor.head.width)
        if arguments.choice("output", output, ("uplift", "outcome")) == "uplift":
            place = 1 + place_of(arm, arms[1:], "a treated arm")
        elif model._has_outcomes:
            place, weights[0] = place_of(arm, arms, "an arm"), 1
        else:
            raise LiftwoodError(
                f"{type(model).__name__} models effects only, so it has no outcome to explain. "
                "AutoUplift, the forests and the S-, T-, X- and DR-learners do."
            )
        weights[place] = 1
        return cls(predictor, weights, f"{output}_{arms[place]}")


def place_of(arm: object, arms: Sequence[str], what: str) -> int:
    if arm is None and len(arms) > 1:
        raise LiftwoodError(f"Say which of {quoted(arms)} to explain, with arm= (--arm).")
    place = 0 if arm is None else find_label(arms, arm)
    if place is None:
        raise LiftwoodError(f"{arm!r} is not {what}. Choose from {quoted(arms)}.")
    return place


def refuse_arm(model: object, arm: object) -> None:
    if arm is not None:
        raise LiftwoodError(f"{type(model).__name__} has no arms, so leave arm= (--arm) out.")


def read(model: Estimator[Any], data: Experiment | Rows, keep: Sequence[str] = ()) -> Frame:
    return model._read(rows_of(data), keep)
