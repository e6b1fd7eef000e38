"""scikit-learn estimators as base learners. They only ever see a matrix of floats."""

import hashlib
import pickle
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from liftwood.engine.design import Design
from liftwood.errors import LiftwoodError

Floats = NDArray[np.float64]

_CLASS_WEIGHTS = ("class_weight", "is_unbalance", "scale_pos_weight")


def with_arms(matrix: Floats, arms: NDArray[np.uint8] | int, arm_count: int) -> Floats:
    """The matrix and a flag for each treated arm."""
    flags = np.eye(arm_count)[np.broadcast_to(arms, len(matrix)), 1:]
    return np.hstack([matrix, flags])


class OutsideLearner:
    """An unfitted estimator, and what it can do."""

    def __init__(self, estimator: Any, argument: str) -> None:
        try:
            from sklearn.base import clone, is_classifier, is_regressor
            from sklearn.utils import get_tags

            self._estimator, self.is_classifier = clone(estimator), is_classifier(estimator)
            self.takes_nan = get_tags(estimator).input_tags.allow_nan
        except (ImportError, TypeError, AttributeError) as error:
            raise LiftwoodError(
                f"{argument} must be an instance of BoostedRegressor, of BoostedClassifier or of a "
                f"scikit-learn estimator, with scikit-learn installed. It is {estimator!r}."
            ) from error
        self.name = f"{argument}={type(estimator).__name__}"
        if not self.is_classifier and not is_regressor(estimator):
            raise LiftwoodError(f"{self.name} is neither a regressor nor a classifier. Give one.")
        needed = "predict_proba" if self.is_classifier else "predict"
        if not hasattr(estimator, needed):
            raise LiftwoodError(
                f"{self.name} has no {needed}, and an effect is a difference of means or of "
                "probabilities, never of labels. Choose an estimator that has it."
            )
        for name, value in estimator.get_params().items():
            if name.rpartition("__")[2] in _CLASS_WEIGHTS and value not in (None, False, 1):
                raise LiftwoodError(
                    f"{self.name} has {name}={value!r}, which distorts its probabilities and so "
                    "every effect. Leave it out."
                )
        self._weight_argument = _weight_argument(estimator)

    def require_weights(self, reason: str) -> None:
        if self._weight_argument is None:
            raise LiftwoodError(
                f"{self.name} takes no sample_weight, which is needed because {reason}. "
                "Choose an estimator that takes it."
            )

    def identity(self) -> object:
        """Equal for estimators that would fit alike."""
        try:
            return hashlib.sha256(pickle.dumps(self._estimator)).digest()
        except (pickle.PicklingError, AttributeError, TypeError):
            return self

    def fit(self, matrix: Floats, targets: Floats, weights: Floats | None, seed: int) -> Any:
        from sklearn.base import clone

        estimator = clone(self._estimator)
        unseeded = (name for name, value in estimator.get_params().items() if value is None)
        seeds = {name: seed % 2**31 for name in unseeded if name.endswith("random_state")}
        extra = {} if weights is None else {str(self._weight_argument): weights / weights.mean()}
        labels = targets.astype(np.int8) if self.is_classifier else targets
        try:
            estimator.set_params(**seeds).fit(matrix, labels, **extra)
        except Exception as error:
            signed = (
                " A model of effects must take negative targets: choose it with effect_learner=, "
                "or for TransformedOutcome with learner=."
            ) * bool(targets.min() < 0)
            raise LiftwoodError(
                f"{self.name} failed to fit: {str(error).rstrip('.')}.{signed}"
            ) from error
        return estimator


def _weight_argument(estimator: Any) -> str | None:
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import has_fit_parameter

    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        inner = _weight_argument(last)
        return inner and f"{name}__{inner}"
    # A search passes its weights on to the estimator inside it.
    is_search = hasattr(estimator, "refit") and hasattr(estimator, "estimator")
    if is_search:
        return _weight_argument(estimator.estimator)
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


@dataclass(frozen=True, eq=False)
class OutsideModel:
    """A fitted estimator as the source of one number for each row."""

    design: Design
    estimator: Any
    is_classifier: bool
    #: The arm to assume and the number of arms, if the arm was a feature.
    arm: tuple[int, int] | None = None
    width = 1

    def predict(self, matrix: Floats) -> Floats:
        if len(matrix) == 0:
            return np.empty(0)
        matrix = matrix if self.arm is None else with_arms(matrix, *self.arm)
        if self.is_classifier:
            return np.asarray(self.estimator.predict_proba(matrix)[:, 1], dtype=np.float64)
        return np.asarray(self.estimator.predict(matrix), dtype=np.float64).reshape(len(matrix))
