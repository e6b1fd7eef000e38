"""Which of a model's numbers advice should raise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from liftwood import arguments
from liftwood.engine.scoring import Scores
from liftwood.errors import LiftwoodError, quoted
from liftwood.experiment.goals import sign_of
from liftwood.experiment.labels import find_label
from liftwood.explain.advice.subject import refuse_unused
from liftwood.models.base import UpliftModel
from liftwood.models.boosted import Boosting
from liftwood.tables import spell_value


@dataclass(frozen=True)
class Wish:
    """The arguments of `what_if` that say what counts as better."""

    arm: object
    of: str | None
    goal: str | None
    positive: object

    @property
    def sign(self) -> float:
        goal = "max" if self.goal is None else self.goal
        return sign_of(arguments.choice("goal", goal, ("max", "min")))

    def place_among(self, classes: Sequence[Any]) -> int:
        """The class whose probability counts."""
        labels = [spell_value(label) for label in classes]
        if self.positive is None and len(labels) == 2:
            return 1
        place = None if self.positive is None else find_label(labels, self.positive)
        if place is None:
            raise LiftwoodError(
                f"positive= must name the class whose probability counts, one of {quoted(labels)}, "
                f"not {self.positive!r}."
            )
        return place


@dataclass(frozen=True)
class Aim:
    """The best of some sums of a predictor's outputs."""

    outputs: range
    #: Each lists places among `outputs`.
    sums: tuple[tuple[int, ...], ...]
    sign: float
    #: The standard error of the value's mean in training. See `Noise`.
    error: float
    of_chances: bool = False

    def value(self, outputs: Scores) -> Scores:
        best: Scores | None = None
        for first, *others in self.sums:
            total = sum((outputs[place] for place in others), outputs[first])
            total = total if self.sign > 0 else self.of_chances - total
            best = total if best is None else np.maximum(best, total)
        assert best is not None
        return best


def aim_of_boosting(model: Boosting, wish: Wish) -> Aim:
    fitted = model.fitted_
    refuse_unused(f"a {type(model).__name__}", arm=wish.arm, of=wish.of)
    error = fitted.standard_error or 1.0
    if fitted.classes is None:
        refuse_unused("a regressor", positive=wish.positive)
        return Aim(range(1), ((0,),), wish.sign, error)
    sign = wish.sign if wish.place_among(fitted.classes) else -wish.sign
    _, (log_odds,), _ = fitted.predictor.ensemble.nodes(0)[0]  # The first tree is the constant.
    return Aim(range(1), ((0,),), sign, error * 2 * math.cosh(log_odds / 2), of_chances=True)


def aim_of_uplift(model: UpliftModel, wish: Wish) -> Aim:
    arms, sign = model.arms_, model.fitted_.roles.sign
    kind = "an uplift model, which takes it from its Experiment"
    refuse_unused(
        kind, goal=None if wish.goal == model.goal_ else wish.goal, positive=wish.positive
    )
    of = arguments.choice("of", "uplift" if wish.of is None else wish.of, ("uplift", "outcome"))
    measured = model.fitted_.details["standard_errors"]
    # An outcome that never varied in an arm is no more certain than in the others.
    errors = [error or max(measured) or 1.0 for error in measured]
    chosen = range(of == "uplift", len(arms))
    if wish.arm is not None:
        place = find_label(arms, wish.arm)
        if place is None or place not in chosen:
            raise LiftwoodError(
                f"The model has no {of} for the arm {wish.arm!r}. "
                f"Choose from {quoted(arms[chosen.start :])}."
            )
        chosen = range(place, place + 1)
    error = max(errors[arm] for arm in chosen)
    if of == "uplift":
        sums = tuple((place,) for place in range(len(chosen)))
        # The effect of taking an offer is that of making it over the share who take it.
        takers = model.fitted_.details.get("compliance", {})
        least = min(takers[arms[arm]]["value"] if takers else 1.0 for arm in chosen)
        return Aim(chosen, sums, sign, math.hypot(error, errors[0]) / least)
    if not model._has_outcomes:
        raise LiftwoodError(
            f"{type(model).__name__} models effects only, so of='outcome' needs another model, "
            "such as AutoUplift."
        )
    return Aim(range(chosen.stop), tuple((0, arm) if arm else (0,) for arm in chosen), sign, error)
