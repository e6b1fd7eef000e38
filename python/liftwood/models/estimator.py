"""What every model shares: its arguments, its fitted state and scikit-learn's protocol."""

import inspect
import os
from collections.abc import Iterable
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

import numpy as np
import polars as pl

from liftwood import arguments
from liftwood.engine import Census, Predictor
from liftwood.engine.scoring import Compute, Present, Scores
from liftwood.errors import LiftwoodError, quoted
from liftwood.tables import Frame, Rows, Schema, scan


class _State(Protocol):
    @property
    def predictor(self) -> Predictor: ...


Keep = str | Iterable[str]
State = TypeVar("State", bound=_State)


class NotFittedError(LiftwoodError, AttributeError):
    """Also an AttributeError, so that `hasattr(model, "arms_")` works as in scikit-learn."""


def or_default(value: object, default: object) -> object:
    return default if value is None else value


class Estimator(Generic[State]):
    """A subclass stores each argument of its constructor under the argument's own name."""

    random_state: int
    n_jobs: int | None
    progress: bool | None = None
    _fitted: State | None = None
    #: What `fit` and `score` take through scikit-learn's metadata routing.
    _routed: ClassVar[tuple[str, ...]] = ("sample_weight",)

    @property
    def fitted_(self) -> State:
        if self._fitted is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._fitted

    @property
    def schema_(self) -> Schema:
        return self.fitted_.predictor.binning.schema

    @property
    def features_(self) -> list[str]:
        return self.schema_.names

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, whole or not at all, for `liftwood.load`."""
        from liftwood.storage import save

        save(self, path)

    @property
    def _threads(self) -> int:
        return arguments.thread_count(self.n_jobs)

    @property
    def _progress(self) -> bool | None:
        return None if self.progress is None else arguments.flag("progress", self.progress)

    def _read(self, rows: Rows, keep: Iterable[str] = (), **options: Any) -> Frame:
        frame = scan(rows, schema=self.schema_, keep=list(keep), **options)
        self.schema_.check(frame)
        if isinstance(rows, np.ndarray) and self._is_too_wide(rows.shape[1]):
            raise LiftwoodError(
                f"The array has {rows.shape[1]:,} columns, but the model reads "
                f"{quoted(self.features_)}, and an array has no names to match them by. "
                "Give it the same columns as in training."
            )
        return frame

    def _is_too_wide(self, width: int) -> bool:
        """If some columns of the training array were not features, its width is unknown."""
        names = self.features_
        return width > len(names) and names == [f"x{place}" for place in range(len(names))]

    def _predict(self, data: Rows, keep: Keep, census: Census) -> Frame:
        """What `score_files` writes. A lazy result fills `census` only as it runs."""
        raise LiftwoodError(f"{type(self).__name__} cannot score files.")

    def _frame(
        self, data: Rows, keep: Keep, compute: Compute, present: Present, census: Census
    ) -> Frame:
        kept = arguments.names(keep)
        frame, predictor = self._read(data, kept, type_others=False), self.fitted_.predictor
        scores = predictor.frame(frame, compute, present, kept, self._threads, census)
        if isinstance(scores, pl.DataFrame):
            census.warn()
        return scores

    def _array(self, rows: Rows, outputs: range) -> Scores:
        predictor, census = self.fitted_.predictor, Census()
        scores = predictor.array(
            self._read(rows, type_others=False), predictor.outputs(outputs), self._threads, census
        )
        census.warn()
        return scores

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return {name: part.default for name, part in inspect.signature(cls).parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """With `deep`, a learner's own arguments come too, as `learner__max_depth`."""
        params = {name: getattr(self, name) for name in self._defaults()}
        for name, value in list(params.items()):
            if deep and hasattr(value, "get_params") and not isinstance(value, type):
                params |= {f"{name}__{inner}": each for inner, each in value.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        known = self._defaults()
        if unknown := [name for name in params if name.partition("__")[0] not in known]:
            raise LiftwoodError(
                f"{type(self).__name__} has no argument {quoted(unknown)}. "
                f"It takes {', '.join(known)}."
            )
        vars(self).update({name: value for name, value in params.items() if name in known})
        for path in params.keys() - known.keys():
            name, _, inner = path.partition("__")
            if not hasattr(getattr(self, name), "set_params"):
                raise LiftwoodError(
                    f"{path} cannot be set while {name} is {getattr(self, name)!r}."
                )
            getattr(self, name).set_params(**{inner: params[path]})
        return self

    def __repr__(self) -> str:
        defaults = self._defaults()
        params = self.get_params(deep=False).items()
        changed = (f"{name}={value!r}" for name, value in params if value != defaults[name])
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted is not None

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        inputs = InputTags(allow_nan=True, categorical=True, string=True)
        target = TargetTags(required=True, multi_output=True)
        return Tags(estimator_type=None, target_tags=target, input_tags=inputs)

    def get_metadata_routing(self) -> Any:
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        for method in (request.fit, request.score):
            for name in self._routed:
                method.add_request(param=name, alias=True)
        return request
