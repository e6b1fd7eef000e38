"""What models of features share: reading and scoring rows, and scikit-learn's protocol."""

from collections.abc import Iterable
from typing import Any, ClassVar, Protocol, TypeVar

import numpy as np
import polars as pl

from liftwood import arguments
from liftwood.engine import Census, Predictor
from liftwood.engine.scoring import Compute, Present, Scores
from liftwood.errors import LiftwoodError, quoted
from liftwood.models.trainable import Trainable
from liftwood.tables import Frame, Rows, Schema, in_one_pass, scan


class _State(Protocol):
    @property
    def predictor(self) -> Predictor: ...


Keep = str | Iterable[str]
State = TypeVar("State", bound=_State)


def or_default(value: object, default: object) -> object:
    return default if value is None else value


class Estimator(Trainable[State]):
    #: What `fit` and `score` take through scikit-learn's metadata routing.
    _routed: ClassVar[tuple[str, ...]] = ("sample_weight",)

    @property
    def schema_(self) -> Schema:
        """Each feature's name, type and levels, as they were in training."""
        return self.fitted_.predictor.binning.schema

    @property
    def features_(self) -> list[str]:
        """The columns that the model reads."""
        return self.schema_.names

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
        predictor = self.fitted_.predictor

        def score(prove_types: bool) -> Scores:
            frame, census = self._read(rows, type_others=False, prove_types=prove_types), Census()
            scores = predictor.array(frame, predictor.outputs(outputs), self._threads, census)
            census.warn()
            return scores

        return in_one_pass(rows, score)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        inputs = InputTags(allow_nan=True, categorical=True, string=True)
        target = TargetTags(required=True, multi_output=True)
        return Tags(estimator_type=None, target_tags=target, input_tags=inputs)

    def get_metadata_routing(self) -> Any:
        """What scikit-learn may pass on to `fit` and `score`."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        for method in (request.fit, request.score):
            for name in self._routed:
                method.add_request(param=name, alias=True)
        return request
