"""Sending models to executors, and bringing back what went wrong there."""

import copy
import pickle
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Generic, TypeVar

from pyspark import cloudpickle

from liftwood.errors import LiftwoodError, LiftwoodWarning

_Value = TypeVar("_Value")
_Model = TypeVar("_Model")


class Parcel(Generic[_Value]):
    """A value as it is now. A worker opens it once, however many tasks it then runs."""

    def __init__(self, value: _Value) -> None:
        self._data: bytes = cloudpickle.dumps(value)  # type: ignore[no-untyped-call]

    def open(self) -> _Value:
        value: _Value = _opened(self._data)
        return value


@lru_cache(maxsize=2)
def _opened(data: bytes) -> Any:
    return pickle.loads(data)


def on_one_thread(model: _Model) -> _Model:
    """Spark already runs a task on each core."""
    twin = copy.copy(model)
    vars(twin).update(n_jobs=1)
    return twin


@dataclass(frozen=True)
class Attempt(Generic[_Value]):
    """A result or a refusal. Raised in a task, a refusal would be retried and then buried."""

    result: _Value | LiftwoodError
    warnings: list[str]

    @classmethod
    def of(cls, work: Callable[[], _Value]) -> "Attempt[_Value]":
        result: _Value | LiftwoodError
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                result = work()
            except LiftwoodError as error:
                result = error
        ours = [each for each in caught if issubclass(each.category, LiftwoodWarning)]
        return cls(result, [str(each.message) for each in ours])

    def value(self) -> _Value:
        if isinstance(self.result, LiftwoodError):
            raise self.result
        return self.result


@contextmanager
def found_in(place: str) -> Iterator[None]:
    """Starts a refusal with the rows that its counts are of."""
    try:
        yield
    except LiftwoodError as error:
        raise LiftwoodError(f"{place}{error}") from None
