"""A neural model as sections of a file. Neither saving nor loading needs JAX."""

from dataclasses import asdict
from typing import Any

import numpy as np

from liftwood.engine.design import Design
from liftwood.neural import CEVAE, DragonNet, NeuralModel, TARNet
from liftwood.neural.architecture import Architecture
from liftwood.neural.latent import Latent
from liftwood.neural.models import layer_sizes
from liftwood.neural.network import Networks
from liftwood.neural.representation import Balanced, Dragon
from liftwood.storage.container import Sections, as_json, from_json
from liftwood.storage.models import built, described, fitted_sections, read_fitted
from liftwood.tables import Schema

_ARCHITECTURES: dict[type[NeuralModel], type[Architecture]] = {
    TARNet: Balanced,
    DragonNet: Dragon,
    CEVAE: Latent,
}
_KINDS = {kind.__name__: kind for kind in _ARCHITECTURES}
_WEIGHT = np.dtype("<f4")


def to_sections(model: NeuralModel) -> Sections:
    networks = model._networks
    return {
        "model": as_json(described(model, _KINDS)),
        **fitted_sections(model.fitted_),
        "inputs": as_json(networks.design.to_dict()),
        "network": as_json({"shape": asdict(networks.architecture), "heads": networks.places}),
        "weights": networks.vectors.astype(_WEIGHT).tobytes(),
    }


def from_sections(sections: Sections) -> NeuralModel:
    stored, network = from_json(sections["model"]), from_json(sections["network"])
    model = built({**stored, "arguments": _with_tuples(stored["arguments"])}, _KINDS)
    assert isinstance(model, NeuralModel)
    architecture = _ARCHITECTURES[type(model)](**_with_tuples(network["shape"]))
    # Scoring holds every unit of a layer for hundreds of rows, however few its weights are.
    for name in ("trunk_sizes", "head_sizes"):
        layer_sizes(name, getattr(architecture, name), 0)
    schema = Schema.from_dict(from_json(sections["schema"]))
    design = Design.from_dict(schema, from_json(sections["inputs"]))
    weights = np.frombuffer(sections["weights"], _WEIGHT)
    networks = Networks(
        design, architecture, weights.reshape(-1, architecture.size), network["heads"]
    )
    model._fitted = read_fitted(model, sections, [networks])
    if model.fitted_.predictor.ensembles or networks.width != len(model.arms_):
        raise ValueError("its networks do not match its arms")
    return model


def _with_tuples(stored: Any) -> dict[str, Any]:
    """JSON has only lists."""
    pairs = dict(stored).items()
    return {name: tuple(value) if isinstance(value, list) else value for name, value in pairs}
