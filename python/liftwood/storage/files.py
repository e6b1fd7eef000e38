"""Saving and loading, whatever the kind of model."""

import os
from importlib import import_module
from typing import Any, Protocol, cast

from liftwood.errors import LiftwoodError
from liftwood.storage.atomic import Location
from liftwood.storage.container import (
    NewerModel,
    Sections,
    damaged,
    from_json,
    read_sections,
    write_sections,
)

#: The module that stores each kind; every other kind is trees, which `models` stores.
_MODULES = {
    "Policy": "policies",
    "CausE": "embeddings",
    "DRIVLearner": "instruments",
    "TARNet": "networks",
    "DragonNet": "networks",
    "CEVAE": "networks",
}


class _Codec(Protocol):
    """Its section "model" is JSON, which names the class under "kind"."""

    def to_sections(self, model: Any) -> Sections: ...
    def from_sections(self, sections: Sections) -> Any: ...


def to_sections(model: object) -> Sections:
    return _codec(type(model).__name__).to_sections(model)


def from_sections(sections: Sections) -> Any:
    return _codec(from_json(sections["model"])["kind"]).from_sections(sections)


def save(model: object, path: Location) -> None:
    write_sections(path, to_sections(model))


def load(path: Location) -> Any:
    """The model that `save` wrote. A damaged file, or one from a newer Liftwood, is refused."""
    sections = read_sections(path)
    try:
        return from_sections(sections)
    except NewerModel as error:
        raise LiftwoodError(
            f"{os.fspath(path)!r} holds a kind of {error} that only a newer Liftwood knows. "
            "Upgrade Liftwood to open it."
        ) from None
    except KeyError as error:
        raise damaged(path, f"it lacks {error}") from error
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise damaged(path, str(error).rstrip(".")) from error


def _codec(kind: str) -> _Codec:
    return cast(_Codec, import_module(f"liftwood.storage.{_MODULES.get(kind, 'models')}"))
