"""A fitted model as sections of a file. They hold no pickle and no training rows."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from liftwood import models
from liftwood.engine import BINS, Binning, Predictor, _core
from liftwood.engine.formula import Source
from liftwood.errors import LiftwoodError
from liftwood.evaluation import Evaluation
from liftwood.experiment import Provenance
from liftwood.models.boosted import Boosted, Boosting
from liftwood.models.estimator import Estimator
from liftwood.models.fitted import Fitted, Roles
from liftwood.models.trainable import Trainable
from liftwood.storage.container import NewerModel, Sections, as_json
from liftwood.tables import Schema

Kinds = Mapping[str, type[Trainable[Any]]]

_KINDS: Kinds = {
    kind.__name__: kind
    for kind in (
        models.AutoUplift,
        models.UpliftForest,
        models.UpliftTree,
        models.SLearner,
        models.TLearner,
        models.XLearner,
        models.RLearner,
        models.DRLearner,
        models.TransformedOutcome,
        models.BoostedRegressor,
        models.BoostedClassifier,
    )
}
_COUNT = np.dtype("<u4")


def to_sections(model: Estimator[Any], kinds: Kinds = _KINDS) -> Sections:
    if not model.fitted_.predictor.is_own:
        raise _not_own("the scikit-learn estimators that this model was fitted with")
    return {"model": as_json(described(model, kinds)), **fitted_sections(model.fitted_)}


def fitted_sections(fitted: Fitted | Boosted) -> Sections:
    """All but the sources that are not trees."""
    predictor = fitted.predictor
    sections = {
        "schema": as_json(predictor.binning.schema.to_dict()),
        "bins": predictor.binning.bins.to_bytes(),
        "bin_counts": fitted.bin_counts.astype(_COUNT).tobytes(),
        "head": predictor.head.to_bytes(),
        **{f"trees.{at}": trees.to_bytes() for at, trees in enumerate(predictor.ensembles)},
    }
    if isinstance(fitted, Boosted):
        sections["classes"] = as_json(fitted.classes)
        sections["standard_error"] = as_json(fitted.standard_error)
    else:
        sections["roles"] = as_json(asdict(fitted.roles))
        sections["provenance"] = as_json(fitted.provenance.to_dict())
        sections["details"] = as_json(fitted.details)
        if fitted.evaluation is not None:
            sections["evaluation"] = as_json(fitted.evaluation.to_dict())
    return sections


def from_sections(sections: Sections, kinds: Kinds = _KINDS) -> Any:
    model = built(json.loads(sections["model"]), kinds)
    model._fitted = (_boosted if isinstance(model, Boosting) else read_fitted)(sections)
    return model


def described(model: Any, kinds: Kinds = _KINDS) -> dict[str, Any]:
    kind = type(model).__name__
    if kinds.get(kind) is not type(model):
        raise _not_own(f"a {kind}")
    params = model.get_params(deep=False).items()
    arguments = {
        name: described(value) if hasattr(value, "fit") else value for name, value in params
    }
    return {"kind": kind, "arguments": arguments}


def _not_own(what: str) -> LiftwoodError:
    return LiftwoodError(
        f"A model file holds only Liftwood's own trees and no code, so it cannot hold {what}. "
        "Pickle the model instead. A meta-learner can be saved if its learner is left out, or is "
        "a BoostedRegressor or BoostedClassifier."
    )


def built(stored: Any, kinds: Kinds = _KINDS) -> Trainable[Any]:
    kind, params = stored["kind"], dict(stored["arguments"])
    if kind not in kinds or params.keys() - kinds[kind]().get_params().keys():
        raise NewerModel(kind)
    return kinds[kind](
        **{
            name: built(value) if isinstance(value, dict) else value
            for name, value in params.items()
        }
    )


def _engine_parts(
    sections: Sections, outputs: int, others: Sequence[Source] = ()
) -> tuple[Predictor, NDArray[np.uint32]]:
    schema = Schema.from_dict(json.loads(sections["schema"]))
    count = sum(name.startswith("trees.") for name in sections)
    ensembles = [_core.Ensemble(sections[f"trees.{at}"]) for at in range(count)]
    predictor = Predictor(
        Binning(schema, _core.Bins(sections["bins"])),
        [*ensembles, *others],
        _core.Head(sections["head"]),
    )
    if predictor.head.width != outputs:
        raise ValueError("the trees do not match the arms")
    return predictor, np.frombuffer(sections["bin_counts"], _COUNT).reshape(len(schema.names), BINS)


def _boosted(sections: Sections) -> Boosted:
    classes, error = (
        json.loads(sections["classes"]),
        json.loads(sections.get("standard_error", b"null")),
    )
    return Boosted(*_engine_parts(sections, 1), classes, None if error is None else float(error))


def read_fitted(sections: Sections, others: Sequence[Source] = ()) -> Fitted:
    """`others` are the sources that follow the trees."""
    stored = Roles(**json.loads(sections["roles"]))
    roles = replace(stored, arms=tuple(map(str, stored.arms)), design={**stored.design})
    if roles.goal not in ("max", "min") or not 2 <= len(roles.arms) == len(set(roles.arms)):
        raise ValueError("its goal or its arms make no sense")
    provenance = Provenance.from_dict(json.loads(sections["provenance"]))
    details, judged = json.loads(sections["details"]), sections.get("evaluation")
    evaluation = None if judged is None else Evaluation.from_dict(json.loads(judged))
    # A causal forest also has an output for each effect's bias.
    outputs = len(roles.arms) + (len(roles.arms) - 1 if "paired" in details else 0)
    return Fitted(
        roles, *_engine_parts(sections, outputs, others), provenance, {**details}, evaluation
    )
