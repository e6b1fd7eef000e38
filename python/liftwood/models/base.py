"""The protocol of every uplift model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import partial
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood import arguments, metrics
from liftwood.engine import Census
from liftwood.engine.scoring import Compute, Present, Scores
from liftwood.errors import LiftwoodError, quoted
from liftwood.experiment import Experiment, Provenance, as_experiment, rows_of, shared_arms
from liftwood.experiment.labels import find_label
from liftwood.models.estimator import Estimator, Keep
from liftwood.models.fitted import Fitted
from liftwood.tables import Column, Frame, Rows

if TYPE_CHECKING:
    from liftwood.evaluation import Evaluation

__all__ = ["Keep", "UpliftModel"]


class UpliftModel(Estimator[Fitted], ABC):
    """What every uplift model can do. A subclass says only how to fit."""

    _routed = ("treatment", "sample_weight", "propensity", "cluster", "control", "goal")
    _has_outcomes: ClassVar[bool] = True

    @abstractmethod
    def _fit(self, experiment: Experiment) -> Fitted: ...

    def fit(
        self, X: Experiment | Rows, y: Any = None, *, treatment: Any = None, **roles: Any
    ) -> Self:
        """Fit on an Experiment, on `X, y, treatment=`, or on `X` and a `y` of (outcome, arm).

        With `X`, other keywords are those of `Experiment`, such as `control=` and `weight=`.
        """
        experiment = as_experiment(X, y, treatment=treatment, **roles)
        _require_two_rows(experiment)
        self._fitted = self._fit(experiment)
        return self

    def predict(self, data: Experiment | Rows, keep: Keep = ()) -> Frame:
        """The `keep` columns, then `uplift_<arm>` for each treated arm, in input order.

        Paths and LazyFrames give a LazyFrame; everything else gives a DataFrame.
        """
        return self._predict(data, keep, Census())

    def predict_one(self, row: Mapping[str, Any]) -> dict[str, float]:
        """`uplift_<arm>` for one row, with the bits that `predict` gives. It is thread-safe."""
        return (self._fitted or self.fitted_).score_one(row)

    def predict_array(self, data: Experiment | Rows, arm: object = None) -> NDArray[np.float64]:
        """Effects: 1-D for one treated arm or a named one, else a column for each."""
        outputs = self._effects
        if arm is not None:
            place = find_label(self.arms_[1:], arm)
            if place is None:
                raise LiftwoodError(
                    f"{arm!r} is not a treated arm. Choose from {quoted(self.arms_[1:])}."
                )
            outputs = outputs[place : place + 1]
        effects = self._array(rows_of(data), outputs)
        return effects[0] if len(outputs) == 1 else effects.T

    def predict_outcomes(self, data: Experiment | Rows, keep: Keep = ()) -> Frame:
        """`outcome_<arm>` for every arm, control first. Their differences are the uplifts."""
        if not self._has_outcomes:
            raise LiftwoodError(
                f"{type(self).__name__} models effects only, so it cannot predict outcomes. "
                "AutoUplift, the forests and the S-, T-, X- and DR-learners can."
            )

        def present(scores: Scores) -> pl.DataFrame:
            scores[1:] += scores[0]
            return _columns("outcome", self.arms_, scores)

        return self._frame(
            data, keep, self.fitted_.predictor.outputs(range(len(self.arms_))), present, Census()
        )

    def predict_interval(
        self, data: Experiment | Rows, level: float = 0.95, keep: Keep = ()
    ) -> Frame:
        """`uplift_<arm>`, `uplift_<arm>_low` and `uplift_<arm>_high` for each treated arm."""
        predictor, treated = self.fitted_.predictor, self.arms_[1:]
        self._require_variances()
        z = NormalDist().inv_cdf(0.5 + arguments.number("level", level, 0, 1, "()") / 2)
        names = [f"{arm}{end}" for arm in treated for end in ("", "_low", "_high")]
        if clashing := [arm for arm in treated if names.count(arm) > 1]:
            raise LiftwoodError(
                f"The arm {quoted(clashing)} is named like another's interval. Rename it."
            )

        def compute(columns: Sequence[Column], threads: int) -> Scores:
            # A causal forest's outputs go on, after its effects, with their biases.
            effects, biases = np.split(
                predictor.outputs(range(1, 1 + 2 * len(treated)))(columns, threads), 2
            )
            margins = z * np.sqrt(predictor.variances(columns, threads))
            ends = (
                effects + np.minimum(biases, 0) - margins,
                effects + np.maximum(biases, 0) + margins,
            )
            return np.stack([effects, *ends], axis=1).reshape(len(names), len(effects[0]))

        return self._frame(data, keep, compute, partial(_columns, "uplift", names), Census())

    def _require_variances(self) -> None:
        raise LiftwoodError(f"{self!r} gives no intervals. UpliftForest(criterion='causal') does.")

    def recommend(self, data: Experiment | Rows, keep: Keep = ()) -> Frame:
        """Column `arm`: each row's best arm for the goal, and the control if none beats it."""
        arms, sign = pl.Series("arm", self.arms_), self.fitted_.roles.sign

        def present(effects: Scores) -> pl.DataFrame:
            return arms.gather(metrics.best_arms(effects.T, sign)).to_frame()

        return self._frame(
            data, keep, self.fitted_.predictor.outputs(self._effects), present, Census()
        )

    def score(
        self, X: Experiment | Rows, y: Any = None, *, treatment: Any = None, **roles: Any
    ) -> float:
        """For scikit-learn, where higher is better: Qini averaged over arms, or policy value."""
        if not isinstance(X, Experiment):
            roles = {"control": self.arms_[0], "goal": self.goal_} | roles
        experiment = as_experiment(X, y, treatment=treatment, **roles)
        arms = shared_arms(self.arms_, self.goal_, experiment)
        effects = self.predict_array(experiment).reshape(len(experiment), -1)
        places = [self.arms_.index(arm) - 1 for arm in arms[1:]]
        return self._score(experiment, arms, effects[:, places])

    def _score(self, experiment: Experiment, arms: list[str], effects: Scores) -> float:
        by_arm = zip(arms[1:], effects.T, strict=True)
        return float(np.mean([metrics.qini(experiment, score, arm).value for arm, score in by_arm]))

    @property
    def arms_(self) -> list[str]:
        """Control first."""
        return list(self.fitted_.roles.arms)

    @property
    def goal_(self) -> str:
        """Whether more of the outcome is better, "max", or less, "min"."""
        return self.fitted_.roles.goal

    @property
    def outcome_(self) -> str:
        """The name of the outcome that it was fitted on."""
        return self.fitted_.roles.outcome

    @property
    def provenance_(self) -> Provenance:
        """The fingerprint by which its training rows are refused as test rows."""
        return self.fitted_.provenance

    @property
    def evaluation_(self) -> "Evaluation | None":
        """The held-out evaluation that `liftwood fit` keeps in the model's file."""
        return self.fitted_.evaluation

    @property
    def _effects(self) -> range:
        return range(1, len(self.arms_))

    def _predict(self, data: Experiment | Rows, keep: Keep, census: Census) -> Frame:
        present = partial(_columns, "uplift", self.arms_[1:])
        return self._frame(
            data, keep, self.fitted_.predictor.outputs(self._effects), present, census
        )

    def _frame(
        self,
        data: Experiment | Rows,
        keep: Keep,
        compute: Compute,
        present: Present,
        census: Census,
    ) -> Frame:
        return super()._frame(rows_of(data), keep, compute, present, census)


def _columns(prefix: str, arms: list[str], scores: Scores) -> pl.DataFrame:
    return pl.DataFrame({f"{prefix}_{arm}": row for arm, row in zip(arms, scores, strict=True)})


def _require_two_rows(experiment: Experiment) -> None:
    counts = experiment.arm_counts
    if experiment.weights is not None:
        counts = np.bincount(experiment.arm_codes[experiment.weights > 0], minlength=len(counts))
    if lone := [arm for arm, rows in zip(experiment.arms, counts, strict=True) if rows < 2]:
        raise LiftwoodError(
            f"The arm {quoted(lone)} of {experiment.treatment!r} has one row that counts, from "
            "which no effect can be estimated. Drop it, or merge it with another arm."
        )
