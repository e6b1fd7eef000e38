"""A fitted model as sections of a file. They hold no pickle and no training rows."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from liftwood import models
from liftwood.arguments import MOST_ROWS
from liftwood.engine import BINS, Binning, Predictor, _core
from liftwood.engine.formula import Source
from liftwood.errors import LiftwoodError
from liftwood.evaluation import Evaluation
from liftwood.evaluation.saved import restored
from liftwood.models.boosted import Boosted, Boosting
from liftwood.models.estimator import Estimator
from liftwood.models.fitted import Fitted
from liftwood.models.grown import GrownModel
from liftwood.models.trainable import Trainable
from liftwood.storage.container import NewerModel, Sections, as_json, from_json
from liftwood.storage.records import read_details, read_provenance, read_roles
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
    model = built(from_json(sections["model"]), kinds)
    is_plain = isinstance(model, Boosting)
    model._fitted = (_boosted if is_plain else read_fitted)(model, sections)
    _require_own_trees(model, model._fitted)
    return model


def _require_own_trees(model: object, fitted: Fitted | Boosted) -> None:
    """Rules and intervals read the trees themselves, past the head."""
    if not fitted.predictor.ensembles:
        raise KeyError("trees.0")
    if isinstance(model, GrownModel) and isinstance(fitted, Fitted):
        trees, arms = fitted.predictor.ensemble, len(fitted.roles.arms)
        is_single = isinstance(model, models.UpliftTree)
        is_paired = "paired" in fitted.details and not is_single
        if trees.width != arms * (1 + is_paired) or (is_single and len(trees.leaf_counts) > 1):
            raise ValueError(f"its trees are not those of a {type(model).__name__}")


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
    schema = Schema.from_dict(from_json(sections["schema"]))
    count = sum(name.startswith("trees.") for name in sections)
    ensembles = [_core.Ensemble(sections[f"trees.{at}"]) for at in range(count)]
    predictor = Predictor(
        Binning(schema, _core.Bins(sections["bins"])),
        [*ensembles, *others],
        _core.Head(sections["head"]),
    )
    if predictor.head.width != outputs:
        raise ValueError("the trees do not match the arms")
    counts = np.frombuffer(sections["bin_counts"], _COUNT).reshape(len(schema.names), BINS)
    rows = counts.sum(axis=1, dtype=np.int64)
    if not 0 < rows.min() == rows.max() <= MOST_ROWS:
        raise ValueError("its features disagree on the number of training rows")
    features = zip(schema.features, predictor.binning.bins.edges(), counts, strict=True)
    if any(own[len(edges) + 2 :].any() for it, edges, own in features if not it.is_category):
        raise ValueError("it counts training rows in bins that it does not have")
    return predictor, counts


def _boosted(model: object, sections: Sections) -> Boosted:
    classes = from_json(sections["classes"])
    if not (
        _are_classes(classes) if isinstance(model, models.BoostedClassifier) else classes is None
    ):
        raise ValueError(f"its classes are not those of a {type(model).__name__}")
    error = restored(float, from_json(sections["standard_error"]))
    return Boosted(*_engine_parts(sections, 1), classes, error)


def _are_classes(stored: Any) -> bool:
    first, second = restored(list[Any], stored)
    is_label = isinstance(first, str | float) or -(2**127) <= first < second < 2**127
    return is_label and type(first) is type(second) and first < second


def read_fitted(model: object, sections: Sections, others: Sequence[Source] = ()) -> Fitted:
    """`others` are the sources that follow the trees."""
    roles = read_roles(from_json(sections["roles"]))
    arms, judged = len(roles.arms), sections.get("evaluation")
    provenance = read_provenance(from_json(sections["provenance"]))
    details = read_details(from_json(sections["details"]), type(model).__name__, arms)
    evaluation = None if judged is None else Evaluation.from_dict(from_json(judged))
    # A causal forest also has an output for each effect's bias.
    outputs = arms + (arms - 1 if "paired" in details else 0)
    return Fitted(roles, *_engine_parts(sections, outputs, others), provenance, details, evaluation)
