"""The protocol of every uplift model."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood import arguments, metrics
from liftwood.engine import Census
from liftwood.engine.scoring import Present, Scores
from liftwood.errors import LiftwoodError, quoted
from liftwood.experiment import Experiment, Provenance, as_experiment, shared_arms
from liftwood.experiment.labels import find_label
from liftwood.models.estimator import Estimator
from liftwood.models.fitted import Fitted
from liftwood.tables import Frame, Rows, Schema, scan

if TYPE_CHECKING:
    from liftwood.evaluation import Evaluation

Keep = str | Iterable[str]


class NotFittedError(LiftwoodError, AttributeError):
    """Also an AttributeError, so that `hasattr(model, "arms_")` works as in scikit-learn."""


class UpliftModel(Estimator, ABC):
    """A subclass says how to fit. Scoring, judging and saving are the same for all."""

    n_jobs: int | None
    _fitted: Fitted | None = None

    @abstractmethod
    def _fit(self, experiment: Experiment) -> Fitted: ...

    def fit(
        self, data: Experiment | Rows, y: Any = None, *, treatment: Any = None, **roles: Any
    ) -> Self:
        """Fit on an Experiment, on `X, y, treatment=`, or on `X` and a `y` of (outcome, arm).

        With `X`, other keywords are those of `Experiment`, such as `control=` and `weight=`.
        """
        self._fitted = self._fit(as_experiment(data, y, treatment=treatment, **roles))
        return self

    def predict(self, data: Experiment | Rows, keep: Keep = ()) -> Frame:
        """The `keep` columns, then `uplift_<arm>` for each treated arm, in input order.

        Paths and LazyFrames give a LazyFrame; everything else gives a DataFrame.
        """
        return self._predict(data, keep, Census())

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
        census = Census()
        effects = self.fitted_.predictor.array(self._read(data), outputs, self._threads, census)
        census.warn()
        return effects[0] if len(outputs) == 1 else effects.T

    def predict_outcomes(self, data: Experiment | Rows, keep: Keep = ()) -> Frame:
        """`outcome_<arm>` for every arm, control first. Their differences are the uplifts."""

        def present(scores: Scores) -> pl.DataFrame:
            scores[1:] += scores[0]
            return _columns("outcome", self.arms_, scores)

        return self._frame(data, keep, range(len(self.arms_)), present, Census())

    def recommend(self, data: Experiment | Rows, keep: Keep = ()) -> Frame:
        """Column `arm`: each row's best arm for the goal, and the control if none beats it."""
        arms, sign = pl.Series("arm", self.arms_), self.fitted_.roles.sign

        def present(effects: Scores) -> pl.DataFrame:
            return arms.gather(metrics.best_arms(effects.T, sign)).to_frame()

        return self._frame(data, keep, self._effects, present, Census())

    def score(
        self, data: Experiment | Rows, y: Any = None, *, treatment: Any = None, **roles: Any
    ) -> float:
        """For scikit-learn, where higher is better: Qini averaged over arms, or policy value."""
        if not isinstance(data, Experiment):
            roles = {"control": self.arms_[0], "goal": self.goal_} | roles
        experiment = as_experiment(data, y, treatment=treatment, **roles)
        arms = shared_arms(self.arms_, self.goal_, experiment)
        effects = self.predict_array(experiment).reshape(len(experiment), -1)
        places = [self.arms_.index(arm) - 1 for arm in arms[1:]]
        return self._score(experiment, arms, effects[:, places])

    def _score(self, experiment: Experiment, arms: list[str], effects: Scores) -> float:
        by_arm = zip(arms[1:], effects.T, strict=True)
        return float(np.mean([metrics.qini(experiment, score, arm).value for arm, score in by_arm]))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, whole or not at all, for `liftwood.load`."""
        from liftwood.storage import save

        save(self, path)

    @property
    def fitted_(self) -> Fitted:
        if self._fitted is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._fitted

    @property
    def arms_(self) -> list[str]:
        """Control first."""
        return list(self.fitted_.roles.arms)

    @property
    def goal_(self) -> str:
        return self.fitted_.roles.goal

    @property
    def outcome_(self) -> str:
        return self.fitted_.roles.outcome

    @property
    def schema_(self) -> Schema:
        return self.fitted_.predictor.binning.schema

    @property
    def features_(self) -> list[str]:
        return self.schema_.names

    @property
    def provenance_(self) -> Provenance:
        return self.fitted_.provenance

    @property
    def evaluation_(self) -> "Evaluation | None":
        """The held-out evaluation that `liftwood fit` keeps in the model's file."""
        return self.fitted_.evaluation

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted is not None

    @property
    def _threads(self) -> int:
        return arguments.thread_count(self.n_jobs)

    @property
    def _effects(self) -> range:
        return range(1, len(self.arms_))

    def _predict(self, data: Experiment | Rows, keep: Keep, census: Census) -> Frame:
        """A lazy result fills `census` only as it runs, so a warning is the caller's to give."""
        present = partial(_columns, "uplift", self.arms_[1:])
        return self._frame(data, keep, self._effects, present, census)

    def _read(self, data: Experiment | Rows, keep: Iterable[str] = ()) -> Frame:
        rows = data.source if isinstance(data, Experiment) else data
        frame = scan(rows, schema=self.schema_, keep=list(keep))
        self.schema_.check(frame)
        return frame

    def _frame(
        self,
        data: Experiment | Rows,
        keep: Keep,
        outputs: range,
        present: Present,
        census: Census,
    ) -> Frame:
        kept = arguments.names(keep)
        frame, predictor = self._read(data, kept), self.fitted_.predictor
        scores = predictor.frame(frame, outputs, present, kept, self._threads, census)
        census.warn()
        return scores


def _columns(prefix: str, arms: list[str], scores: Scores) -> pl.DataFrame:
    return pl.DataFrame({f"{prefix}_{arm}": row for arm, row in zip(arms, scores, strict=True)})
