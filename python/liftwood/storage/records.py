"""What a model notes beside its trees, checked as it is read so that nothing fails later."""

from dataclasses import replace
from typing import Any

from liftwood.evaluation.saved import restored
from liftwood.experiment import Provenance
from liftwood.experiment.arms import MOST_ARMS
from liftwood.metrics import Estimate
from liftwood.models.fitted import Roles

_DESIGN: dict[str, Any] = {
    "id": str,
    "cluster": str,
    "weight": str,
    "propensity": str | dict[str, str | float],
    "confounders": list[str],
}
_DETAILS: dict[str, Any] = {
    "standard_errors": list[float],
    "paired": bool,
    "too_thin": str | None,
    "shards": int,
    "row_sketch": dict[str, list[int]],
    "blend": dict[str, dict[str, float]],
    "losses": list[float],
    "average_effects": list[float | None],
    "is_balanced": bool,
    "average_effect": dict[str, dict[str, float]],
    "compliance": dict[str, dict[str, float]],
}
_DETAILS_OF_KIND = {
    "AutoUplift": {"blend"},
    "DRIVLearner": {"average_effect", "compliance"},
    "TARNet": {"losses"},
    "DragonNet": {"losses", "average_effects", "is_balanced"},
    "CEVAE": {"losses"},
}


def read_roles(stored: Any) -> Roles:
    roles: Roles = restored(Roles, stored)
    are_arms = 2 <= len(roles.arms) == len(set(roles.arms)) <= MOST_ARMS
    if roles.goal not in ("max", "min") or not are_arms:
        raise ValueError("its goal or its arms make no sense")
    return replace(roles, design=_typed(roles.design, _DESIGN))


def read_provenance(stored: Any) -> Provenance:
    provenance = Provenance.from_dict(stored)
    if not provenance.shares or not 0 < provenance.rows < 2**63:
        raise ValueError("it has no record of its training rows")
    return provenance


def read_details(stored: Any, kind: str, arms: int) -> dict[str, Any]:
    details = _typed(stored, _DETAILS)
    if missing := {"standard_errors", *_DETAILS_OF_KIND.get(kind, ())} - details.keys():
        raise KeyError(min(missing))
    lengths = {"standard_errors": arms, "average_effects": arms - 1}
    if any(len(details[name]) != lengths[name] for name in lengths.keys() & details.keys()):
        raise ValueError("its details do not match its arms")
    for name in ("average_effect", "compliance"):
        for estimate in details.get(name, {}).values():
            Estimate.from_dict(estimate)
    if "row_sketch" in details and not _is_sketch(**details["row_sketch"]):
        raise ValueError("its sample of training rows makes no sense")
    return details


def _typed(stored: Any, types: dict[str, Any]) -> dict[str, Any]:
    """Other keys are let through, so that a later version can note more."""
    pairs = restored(dict[str, Any], stored).items()
    return {name: restored(types.get(name, Any), value) for name, value in pairs}


def _is_sketch(hashes: list[int], counts: list[int]) -> bool:
    return 0 < len(hashes) == len(counts) and all(-(2**63) <= it < 2**63 for it in hashes + counts)
