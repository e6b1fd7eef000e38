"""What every model shares: its arguments, its fitted state and its file."""

import inspect
import os
from typing import Any, Generic, Self, TypeVar

from liftwood import arguments
from liftwood.errors import LiftwoodError, quoted

Learnt = TypeVar("Learnt")


class NotFittedError(LiftwoodError, AttributeError):
    """Also an AttributeError, so that `hasattr(model, "arms_")` works as in scikit-learn."""


class Trainable(Generic[Learnt]):
    """A subclass stores each argument of its constructor under the argument's own name."""

    random_state: int
    n_jobs: int | None
    progress: bool | None = None
    _fitted: Learnt | None = None

    @property
    def fitted_(self) -> Learnt:
        """All that was learnt. It is refused before `fit`."""
        if self._fitted is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._fitted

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
        """Change arguments for the next fit, and return the model."""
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
