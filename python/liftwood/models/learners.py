"""The base learners that a meta-learner was given, checked before anything is fitted."""

from dataclasses import dataclass
from typing import Any

from liftwood import arguments
from liftwood.engine import Learner, Recipe
from liftwood.engine.outside import OutsideLearner
from liftwood.errors import LiftwoodError
from liftwood.experiment import Experiment
from liftwood.experiment.learning import MOST_BINS, NUISANCE
from liftwood.models.boosted import BoostedClassifier, Boosting
from liftwood.models.estimator import Estimator
from liftwood.models.nuisance import Outcomes

#: Effects are faint beside their noise, so their trees are small and their steps short.
EFFECT = Recipe(
    additive=True,
    rounds=400,
    learning_rate=0.06,
    patience=16,
    max_leaves=4,
    l2=20.0,
    random_cuts=True,
    keeps_pace=True,
)


@dataclass(frozen=True)
class Learners:
    outcome: Learner
    effect: Learner
    #: Whether the user chose a classifier.
    is_classifier: bool
    logistic: bool

    @classmethod
    def of(cls, learner: Any, effect_learner: Any, experiment: Experiment) -> "Learners":
        outcome, is_classifier = _read(learner, "learner", NUISANCE)
        if is_classifier and not experiment.is_binary:
            raise LiftwoodError(
                f"learner={type(learner).__name__} is a classifier, but {experiment.outcome!r} "
                "holds more than 0 and 1. Give a regressor, or name the event with positive=."
            )
        stand_in = EFFECT if learner is None or is_classifier else outcome
        effect, effect_classifies = _read(effect_learner, "effect_learner", stand_in)
        if effect_classifies:
            raise LiftwoodError(
                f"effect_learner={type(effect_learner).__name__} is a classifier, but effects are "
                "amounts. Give a regressor."
            )
        logistic = experiment.is_binary if learner is None else is_classifier
        return cls(outcome, effect, is_classifier, logistic)

    def outcomes(self, experiment: Experiment) -> Outcomes:
        return Outcomes(experiment, self.outcome, self.logistic)

    def require_weights(self, reason: str, effect_only: bool = False) -> None:
        for learner in [self.effect] if effect_only else [self.outcome, self.effect]:
            if isinstance(learner, OutsideLearner):
                learner.require_weights(reason)

    def stop_early(self, has_second_stage: bool) -> bool:
        used = [self.outcome, self.effect] if has_second_stage else [self.outcome]
        return any(isinstance(each, Recipe) and each.patience is not None for each in used)


def joint_seed(random_state: int, *learners: object) -> int:
    """Liftwood's own learners draw from the folds' seed, so theirs are added to it."""
    seeds = (each.random_state for each in learners if isinstance(each, Estimator))
    return sum(map(arguments.seed, (random_state, *seeds))) % 2**64


def _read(estimator: Any, argument: str, default: Learner) -> tuple[Learner, bool]:
    """The learner, and whether it is a classifier."""
    if estimator is None:
        return default, False
    if not isinstance(estimator, Boosting):
        learner = OutsideLearner(estimator, argument)
        return learner, learner.is_classifier
    if estimator.max_bins != MOST_BINS or estimator.validation_fraction is not None:
        raise LiftwoodError(
            f"max_bins and validation_fraction do nothing in {argument}=: a meta-learner's stages "
            "share one set of bins, and stop early on its folds. Leave them out, or set n_folds."
        )
    return estimator.recipe(), isinstance(estimator, BoostedClassifier)
