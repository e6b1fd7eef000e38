"""A fitted model as sections of a file. They hold no pickle and no training rows."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from liftwood import models
from liftwood.engine import BINS, Binning, Predictor, _core
from liftwood.errors import LiftwoodError
from liftwood.evaluation import Evaluation
from liftwood.experiment import Provenance
from liftwood.models.boosted import Boosted, Boosting
from liftwood.models.estimator import Estimator
from liftwood.models.fitted import Fitted, Roles
from liftwood.storage.container import NewerModel, Sections, as_json
from liftwood.tables import Schema

_KINDS: dict[str, type[Estimator[Any]]] = {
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


def to_sections(model: Estimator[Any]) -> Sections:
    fitted: Fitted | Boosted = model.fitted_
    predictor = fitted.predictor
    if not predictor.is_own:
        raise _not_own("the scikit-learn estimators that this model was fitted with")
    sections = {
        "model": as_json(_described(model)),
        "schema": as_json(predictor.binning.schema.to_dict()),
        "bins": predictor.binning.bins.to_bytes(),
        "bin_counts": fitted.bin_counts.astype(_COUNT).tobytes(),
        "head": predictor.head.to_bytes(),
        **{f"trees.{at}": trees.to_bytes() for at, trees in enumerate(predictor.ensembles)},
    }
    if isinstance(fitted, Boosted):
        sections["classes"] = as_json(fitted.classes)
    else:
        sections["roles"] = as_json(asdict(fitted.roles))
        sections["provenance"] = as_json(fitted.provenance.to_dict())
        sections["details"] = as_json(fitted.details)
        if fitted.evaluation is not None:
            sections["evaluation"] = as_json(fitted.evaluation.to_dict())
    return sections


def from_sections(sections: Sections) -> Any:
    model = _built(json.loads(sections["model"]))
    model._fitted = (_boosted if isinstance(model, Boosting) else _fitted)(sections)
    return model


def _described(model: Any) -> dict[str, Any]:
    kind = type(model).__name__
    if _KINDS.get(kind) is not type(model):
        raise _not_own(f"a {kind}")
    params = model.get_params(deep=False).items()
    arguments = {
        name: _described(value) if hasattr(value, "fit") else value for name, value in params
    }
    return {"kind": kind, "arguments": arguments}


def _not_own(what: str) -> LiftwoodError:
    return LiftwoodError(
        f"A model file holds only Liftwood's own trees and no code, so it cannot hold {what}. "
        "Pickle the model instead. A meta-learner can be saved if its learner is left out, or is "
        "a BoostedRegressor or BoostedClassifier."
    )


def _built(described: Any) -> Estimator[Any]:
    kind, params = described["kind"], dict(described["arguments"])
    if kind not in _KINDS or params.keys() - _KINDS[kind]().get_params().keys():
        raise NewerModel(kind)
    return _KINDS[kind](
        **{
            name: _built(value) if isinstance(value, dict) else value
            for name, value in params.items()
        }
    )


def _engine_parts(sections: Sections, outputs: int) -> tuple[Predictor, NDArray[np.uint32]]:
    schema = Schema.from_dict(json.loads(sections["schema"]))
    count = sum(name.startswith("trees.") for name in sections)
    ensembles = [_core.Ensemble(sections[f"trees.{at}"]) for at in range(count)]
    predictor = Predictor(
        Binning(schema, _core.Bins(sections["bins"])), ensembles, _core.Head(sections["head"])
    )
    if predictor.head.width != outputs:
        raise ValueError("the trees do not match the arms")
    return predictor, np.frombuffer(sections["bin_counts"], _COUNT).reshape(len(schema.names), BINS)


def _boosted(sections: Sections) -> Boosted:
    return Boosted(*_engine_parts(sections, 1), json.loads(sections["classes"]))


def _fitted(sections: Sections) -> Fitted:
    stored = json.loads(sections["roles"])
    roles = Roles(**{**stored, "arms": tuple(map(str, stored["arms"]))})
    if roles.goal not in ("max", "min") or not 2 <= len(roles.arms) == len(set(roles.arms)):
        raise ValueError("its goal or its arms make no sense")
    provenance = Provenance.from_dict(json.loads(sections["provenance"]))
    details, judged = json.loads(sections["details"]), sections.get("evaluation")
    evaluation = None if judged is None else Evaluation.from_dict(json.loads(judged))
    # A causal forest also has an output for each effect's bias.
    outputs = len(roles.arms) + (len(roles.arms) - 1 if "paired" in details else 0)
    return Fitted(roles, *_engine_parts(sections, outputs), provenance, {**details}, evaluation)
