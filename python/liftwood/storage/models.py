"""A fitted model as sections of a file. They hold no pickle and no training rows."""

import json
import os
from dataclasses import asdict
from typing import Any

import numpy as np

from liftwood.engine import BINS, Binning, Predictor, _core
from liftwood.errors import LiftwoodError
from liftwood.evaluation import Evaluation
from liftwood.experiment import Provenance
from liftwood.models import Fitted, UpliftForest, UpliftModel, UpliftTree
from liftwood.models.fitted import Roles
from liftwood.storage.atomic import Location
from liftwood.storage.container import damaged, read_sections, write_sections
from liftwood.tables import Schema

_KINDS: dict[str, type[UpliftModel]] = {"UpliftForest": UpliftForest, "UpliftTree": UpliftTree}
_COUNT = np.dtype("<u4")


def save(model: UpliftModel, path: Location) -> None:
    fitted, kind = model.fitted_, type(model).__name__
    if _KINDS.get(kind) is not type(model):
        raise LiftwoodError(f"A model file cannot hold the code of your own {kind}. Pickle it.")
    binning = fitted.predictor.binning
    sections = {
        "model": _json({"kind": kind, "arguments": model.get_params()}),
        "roles": _json(asdict(fitted.roles)),
        "schema": _json(binning.schema.to_dict()),
        "bins": binning.bins.to_bytes(),
        "bin_counts": fitted.bin_counts.astype(_COUNT).tobytes(),
        "trees": fitted.predictor.ensemble.to_bytes(),
        "provenance": _json(fitted.provenance.to_dict()),
    }
    if fitted.evaluation is not None:
        sections["evaluation"] = _json(fitted.evaluation.to_dict())
    write_sections(path, sections)


def load(path: Location) -> UpliftModel:
    """The model that `save` wrote. A damaged file, or one from a newer Liftwood, is refused."""
    sections = read_sections(path)
    try:
        described = json.loads(sections["model"])
        kind, params = described["kind"], dict(described["arguments"])
        is_known = kind in _KINDS and params.keys() <= _KINDS[kind]().get_params().keys()
        fitted = _fitted(sections) if is_known else None
    except KeyError as error:
        raise damaged(path, f"it lacks {error}") from error
    except (ValueError, TypeError, RecursionError) as error:
        raise damaged(path, str(error).rstrip(".")) from error
    if fitted is None:
        raise LiftwoodError(
            f"{os.fspath(path)!r} holds a kind of {kind} that only a newer Liftwood knows. "
            "Upgrade Liftwood to open it."
        )
    model = _KINDS[kind](**params)
    model._fitted = fitted
    return model


def _fitted(sections: dict[str, bytes]) -> Fitted:
    stored = json.loads(sections["roles"])
    roles = Roles(**{**stored, "arms": tuple(map(str, stored["arms"]))})
    binning = Binning(
        Schema.from_dict(json.loads(sections["schema"])), _core.Bins(sections["bins"])
    )
    ensemble = _core.Ensemble(sections["trees"])
    if not 2 <= ensemble.width == len(roles.arms) == len(set(roles.arms)):
        raise ValueError("the trees do not match the arms")
    if roles.goal not in ("max", "min"):
        raise ValueError("its goal is unknown")
    counts = np.frombuffer(sections["bin_counts"], _COUNT).reshape(len(binning.schema.names), BINS)
    provenance = Provenance.from_dict(json.loads(sections["provenance"]))
    judged = sections.get("evaluation")
    evaluation = None if judged is None else Evaluation.from_dict(json.loads(judged))
    return Fitted(roles, Predictor(binning, ensemble), counts, provenance, evaluation)


def _json(content: Any) -> bytes:
    # A search over np.arange leaves NumPy scalars among the arguments.
    return json.dumps(content, default=lambda scalar: scalar.item()).encode()
