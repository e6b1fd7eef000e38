"""Reading a dataclass back from the plain values of `asdict`."""

from contextlib import suppress
from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints


def restored(kind: Any, saved: Any) -> Any:
    """Raises KeyError, TypeError or ValueError where `saved` is not of that kind."""
    origin, inner = get_origin(kind), get_args(kind)
    if kind is Any or (saved is None and NoneType in inner and origin is UnionType):
        return saved
    if origin is UnionType:
        *others, last = (each for each in inner if each is not NoneType)
        for other in others:
            with suppress(TypeError):
                return restored(other, saved)
        return restored(last, saved)
    if origin in (list, tuple):
        return origin(restored(inner[0], item) for item in _checked(saved, list))
    if origin is dict:
        return {str(key): restored(inner[1], item) for key, item in _checked(saved, dict).items()}
    if isinstance(kind, type) and is_dataclass(kind):
        kinds = get_type_hints(kind)
        return kind(**{f.name: restored(kinds[f.name], saved[f.name]) for f in fields(kind)})
    return kind(_checked(saved, int | float if kind is float else kind))


def _checked(saved: Any, kind: Any) -> Any:
    if not isinstance(saved, kind):
        raise TypeError(f"{type(saved).__name__} is out of place")
    return saved
