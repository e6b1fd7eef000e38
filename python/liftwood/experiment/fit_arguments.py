"""Every way of calling `fit` or `score`, turned into an Experiment, and back into rows."""

import inspect
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl

from liftwood.errors import LiftwoodError, quoted
from liftwood.experiment import sources
from liftwood.experiment.arms import MOST_ARMS, read_arms
from liftwood.experiment.columns import as_series, is_text
from liftwood.experiment.experiment import Experiment
from liftwood.experiment.labels import find_label
from liftwood.experiment.roles import column_name
from liftwood.experiment.targets import unpack_target
from liftwood.tables import Frame, Rows, labels_among, require_columns, scan

_ROLES = [*list(inspect.signature(Experiment).parameters)[1:], "sample_weight"]


def rows_of(data: Experiment | Rows) -> Rows:
    return data.source if isinstance(data, Experiment) else data


def as_experiment(
    data: Experiment | Rows, y: Any = None, *, treatment: Any = None, **roles: Any
) -> Experiment:
    """An Experiment as it is, or one built from `X, y, treatment=` or `X` and a two-column `y`.

    `roles` are the other arguments of `Experiment`; those that name a column also take arrays.
    """
    if unknown := [name for name in roles if name not in _ROLES]:
        raise LiftwoodError(f"Unknown argument {quoted(unknown)}. Choose from {quoted(_ROLES)}.")
    passed = {"y": y, "treatment": treatment, **roles}
    given = {name: value for name, value in passed.items() if value is not None}
    if isinstance(data, Experiment):
        if given:
            raise LiftwoodError(
                f"An Experiment already holds every role, so {quoted(given)} cannot be given "
                "beside it. Set the roles when building the Experiment."
            )
        return data
    _rename(given, "sample_weight", "weight")
    if "outcome" in given and y is None and treatment is not None:
        # A whole table, not an X: it may hold columns measured after treatment.
        return _built(scan(data, labels=labels_among(given)), given)
    if y is None:
        raise LiftwoodError(
            "The outcome and the arms are missing. Pass an Experiment, or X, y and treatment=, "
            "or X and a y of two columns (outcome, arm)."
        )
    _rename(given, "y", "outcome")
    if treatment is None:
        given["outcome"], given["treatment"], carried = unpack_target(y)
        _adopt(given, carried)
    if "features" not in given and not isinstance(y, str | Integral):
        given.setdefault("exclude", [])
    return _built(scan(data, labels=labels_among(given)), given)


def _rename(given: dict[str, Any], alias: str, name: str) -> None:
    if alias in given:
        if name in given:
            raise LiftwoodError(f"{alias} and {name} mean the same. Give only one of them.")
        given[name] = given.pop(alias)


def _adopt(given: dict[str, Any], carried: dict[str, Any]) -> None:
    for name, value in carried.items():
        stated = given.setdefault(name, value)
        if name != "propensity" and find_label([value], stated) is None:
            raise LiftwoodError(
                f"{name}={stated!r} contradicts y, which carries {name}={value!r} from its "
                f"Experiment. Leave {name}= out, or change it in the Experiment."
            )


def _built(source: Frame, given: dict[str, Any]) -> Experiment:
    rows = sources.count_rows(source)
    taken = sources.column_names(source)
    for role in given.keys() & {"outcome", "treatment", "cluster", "id", "weight"}:
        given[role] = column_name(source, given[role])
    added: dict[str, pl.Series] = {}
    namesakes: dict[str, str] = {}
    for role in ("outcome", "treatment", "cluster", "id"):
        values = given.get(role)
        if values is None or isinstance(values, str):
            continue
        own_name = getattr(values, "name", None)
        name = own_name if own_name and isinstance(own_name, str) else role
        if name in taken:
            namesakes[role] = name
        given[role] = sources.unused_name(name, [*taken, *(c.name for c in added.values())])
        added[role] = as_series(values, "y" if role == "outcome" else role, rows).alias(given[role])
    if "outcome" in added and "treatment" in added:
        _refuse_swap(added["outcome"], added["treatment"], given)
    table = sources.beside(source, list(added.values())) if added else source
    if not isinstance(given.get("propensity"), str | Mapping | None):
        treatments = added.get("treatment")
        if treatments is None:
            require_columns(table, [given["treatment"]], "treatment")
            treatments = sources.read_columns(table, [given["treatment"]]).to_series()
        arms = read_arms(treatments, given.get("control")).names
        given["propensity"] = _propensity_by_arm(given["propensity"], arms)
    experiment = Experiment(table, **given)
    for role in ("outcome", "treatment"):
        if role in namesakes and namesakes[role] in experiment.features:
            _refuse_copy(source, namesakes[role], added[role], role)
    return experiment


def _refuse_swap(outcomes: pl.Series, arms: pl.Series, given: dict[str, Any]) -> None:
    """Two 0/1 columns cannot be told apart, but text outcomes and continuous arms can."""
    if is_text(outcomes) and not is_text(arms) and "positive" not in given:
        found = "holds text, while the arms are numbers"
        found += " (if it is the outcome, name its event with positive=)"
    elif arms.dtype.is_float() and arms.head(1000).n_unique() > MOST_ARMS >= outcomes.n_unique():
        found = f"has {outcomes.n_unique()} values, while the arms have {arms.n_unique():,}"
    else:
        return
    raise LiftwoodError(
        f"The outcome and the treatment look swapped: the outcome {outcomes.name!r} {found}. "
        "Call fit(X, y, treatment=t); in a two-column y the outcome comes first."
    )


def _refuse_copy(source: Frame, name: str, values: pl.Series, role: str) -> None:
    if sources.read_columns(source, [name]).to_series().equals(values):
        raise LiftwoodError(
            f"X still holds the {role} as its column {name!r}, which cannot be a feature. "
            f"Drop it from X, or pass exclude=[{name!r}]."
        )


def _propensity_by_arm(propensity: Any, arms: tuple[str, ...]) -> dict[str, Any]:
    if isinstance(propensity, Real) and len(arms) == 2:
        return {arms[1]: propensity}
    if hasattr(propensity, "columns") and all(isinstance(n, str) for n in propensity.columns):
        return {name: propensity[name] for name in propensity.columns}
    array = np.asarray(propensity)
    # With more arms, the order of unnamed columns would be a guess.
    if len(arms) > 2 or (array.ndim == 2 and array.shape[1] > 1):
        raise LiftwoodError(
            f"A propensity of shape {array.shape} does not say which of {quoted(arms)} each "
            "probability is for. Pass {arm: probabilities}; one array alone is the probability "
            "of the treated arm, when there is only one."
        )
    return {arms[1]: propensity}
