"""A policy as sections of a file: its prices, and all the sections of its model."""

from liftwood.policy import Policy
from liftwood.storage import files
from liftwood.storage.container import NewerModel, Sections, as_json, from_json

#: The model's own section "model" moves here, since that name says what the whole file holds.
_INNER = "priced_model"
_ARGUMENTS = {"value", "cost", "conversion_cost"}


def to_sections(policy: Policy) -> Sections:
    prices = policy._pricing().prices
    sections = files.to_sections(policy.model)
    rates = prices.per_conversion if prices.pays_for_conversions else None
    arguments = {"value": prices.value, "cost": prices.fixed, "conversion_cost": rates}
    described = as_json({"kind": "Policy", "arguments": arguments})
    return sections | {"model": described, _INNER: sections["model"]}


def from_sections(sections: Sections) -> Policy:
    arguments = dict(from_json(sections["model"])["arguments"])
    if arguments.keys() - _ARGUMENTS:
        raise NewerModel("Policy")
    inner = dict(sections)
    inner["model"] = inner.pop(_INNER)
    return Policy(files.from_sections(inner), **arguments)
