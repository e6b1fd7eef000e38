"""Embeddings as sections of a file. They hold the ids, but not who was shown what."""

from dataclasses import asdict, astuple
from typing import Any

import numpy as np
from numpy.typing import NDArray

from liftwood.embeddings import CausE
from liftwood.embeddings.events import Columns
from liftwood.embeddings.fitted import Fitted, Scale, Training, Vectors
from liftwood.embeddings.ids import Vocabulary
from liftwood.embeddings.traces import Trace
from liftwood.evaluation.saved import restored
from liftwood.storage.arrow import column_bytes, read_column
from liftwood.storage.container import Sections, as_json, from_json
from liftwood.storage.models import built, described

_KINDS: dict[str, Any] = {"CausE": CausE}
_PARTS = ("user_vectors", "user_biases", "item_vectors", "item_biases")
_SINGLE, _DOUBLE = np.dtype("<f4"), np.dtype("<f8")


def to_sections(model: CausE) -> Sections:
    fitted = model.fitted_
    details = {
        "columns": asdict(fitted.columns),
        "factors": fitted.vectors.item_vectors.shape[1],
        "intercept": fitted.vectors.intercept,
        "scale": None if fitted.scale is None else asdict(fitted.scale),
        "training": asdict(fitted.training),
        "traces": list(map(asdict, fitted.traces)),
    }
    sections = {
        "model": as_json(described(model, _KINDS)),
        "details": as_json(details),
        "users": column_bytes(fitted.users.ids),
        "items": column_bytes(fitted.items.ids),
    }
    for name, part in zip(_PARTS, fitted.vectors.parts, strict=True):
        sections[name] = part.astype(_SINGLE, copy=False).tobytes()
    if fitted.logged_rewards is not None:
        sections["logged_rewards"] = fitted.logged_rewards.astype(_DOUBLE, copy=False).tobytes()
    return sections


def from_sections(sections: Sections) -> Any:
    model, details = built(from_json(sections["model"]), _KINDS), from_json(sections["details"])
    users, items = _vocabulary(sections["users"]), _vocabulary(sections["items"])
    factors, scale = restored(int, details["factors"]), restored(Scale | None, details["scale"])
    intercept = restored(float, details["intercept"])
    if not np.isfinite([intercept, *(astuple(scale) if scale else ())]).all():
        raise ValueError("its scale is not finite")
    sizes = [len(users) * factors, len(users), len(items) * factors, len(items)]
    parts = [_numbers(sections, *each, _SINGLE) for each in zip(_PARTS, sizes, strict=True)]
    has_gains = "logged_rewards" in sections
    model._fitted = Fitted(
        restored(Columns, details["columns"]),
        users,
        items,
        Vectors.of(parts, intercept, factors),
        scale,
        _numbers(sections, "logged_rewards", len(users) + 1, _DOUBLE) if has_gains else None,
        restored(Training, details["training"]),
        restored(list[Trace], details["traces"]),
    )
    return model


def _vocabulary(content: bytes) -> Vocabulary:
    ids = read_column(content)
    if ids.is_empty() or ids.has_nulls() or ids.n_unique() < len(ids):
        raise ValueError("its ids are missing or repeated")
    return Vocabulary(ids)


def _numbers(sections: Sections, name: str, count: int, stored: np.dtype[Any]) -> NDArray[Any]:
    values = np.frombuffer(sections[name], stored).astype(stored.type)
    if len(values) != count or not np.isfinite(values).all():
        raise ValueError(f"its {name} do not match its ids, or are not finite")
    return values
