"""Which column does what."""

import re
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any, TypeAlias

from liftwood import arguments
from liftwood.errors import LiftwoodError, quoted, warn
from liftwood.experiment.sources import column_names
from liftwood.tables import Frame, require_columns

Names: TypeAlias = str | Iterable[str]
_SAVED_INDEX = re.compile(r"|__index_level_\d+__|Unnamed: 0(\.\d+)*")


class Selection(list[str]):
    """Features that were chosen from a longer list."""

    #: All that were left out, and those of them that may adjust for confounding.
    dropped: Sequence[str] = ()
    confounders: Sequence[str] = ()


def dropped(features: Names | None) -> Sequence[str]:
    return features.dropped if isinstance(features, Selection) else ()


def column_name(source: Frame, value: Any) -> Any:
    """A column that pandas names by an integer is known by its digits. The rest stay as given."""
    is_name = isinstance(value, Integral) and str(value) in column_names(source)
    return str(value) if is_name else value


def role_columns(source: Frame, roles: Sequence[tuple[str, object]]) -> dict[str, str]:
    """The role of each column that has one, from (role, column name) pairs."""
    known = set(column_names(source))
    by_column: dict[str, str] = {}
    for role, name in roles:
        if not isinstance(name, str):
            raise LiftwoodError(
                f"{role}= must be the name of one column, not {type(name).__name__}. "
                "Add the values to the data as a column, and give its name."
            )
        if name not in known:
            require_columns(source, [name], role)
        other = by_column.setdefault(name, role)
        if other != role and {other, role} != {"id", "cluster"}:
            raise LiftwoodError(
                f"The column {name!r} is given as both the {other} and the {role}. "
                "Name a different column for each."
            )
    return by_column


def listed_columns(source: Frame, argument: str, names: Names, role: str) -> list[str]:
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    listed = [column_name(source, name) for name in listed]
    if wrong := [name for name in listed if not isinstance(name, str)]:
        raise LiftwoodError(f"{argument}= must list column names, not {quoted(wrong)}.")
    require_columns(source, listed, role)
    return arguments.names(listed)


def choose_features(
    source: Frame, roles: dict[str, str], features: Names | None, exclude: list[str] | None
) -> list[str] | None:
    """None if the user has not said."""
    excluded = exclude or []
    if features is None:
        return None if exclude is None else _remaining(column_names(source), {*roles, *excluded})
    chosen = listed_columns(source, "features", features, "feature")
    if isinstance(features, Selection):
        # It may have been chosen from a whole table, before any column had a role.
        return [name for name in chosen if name not in roles and name not in excluded]
    for name in chosen:
        if name in roles:
            raise LiftwoodError(
                f"The column {name!r} is the {roles[name]}, so it cannot be a feature too. "
                "Take it out of features=."
            )
    if both := [name for name in chosen if name in excluded]:
        raise LiftwoodError(f"Both features= and exclude= list {quoted(both)}. Keep it in one.")
    return chosen


def choose_confounders(
    source: Frame,
    roles: dict[str, str],
    names: Names,
    features: Names | None,
    exclude: list[str] | None,
    estimates: bool,
) -> tuple[str, ...]:
    listed = listed_columns(source, "confounders", names, "confounder")
    if listed and not estimates:
        raise LiftwoodError(
            "confounders= does nothing unless propensities are estimated. Add "
            "propensity='estimate', or leave it out."
        )
    for name in filter(roles.__contains__, listed):
        raise LiftwoodError(
            f"The column {name!r} is the {roles[name]}, so it cannot be a confounder too. "
            "Take it out of confounders=."
        )
    if estimates and isinstance(features, Selection):
        taken = {*roles, *(exclude or ())}
        carried = [name for name in features.confounders if name not in taken]
        listed = listed_columns(source, "confounders", listed + carried, "confounder")
    return tuple(listed)


def _remaining(columns: list[str], taken: set[str]) -> list[str]:
    features = [name for name in columns if name not in taken]
    # In a file, a first column without a name becomes column_1; polars numbers every column so.
    unnamed = columns[0] if columns[0] == "column_1" and "column_2" not in columns else None
    if indexes := [name for name in features if name == unnamed or _SAVED_INDEX.fullmatch(name)]:
        warn(
            f"The features include {quoted(indexes)}, which looks like a saved pandas index. Row "
            "numbers say nothing about new rows: add it to exclude= (--exclude), or list the "
            "features with features= if it is one."
        )
    return features


def choose_categorical(
    source: Frame, features: list[str] | None, names: Names | None, others: Sequence[str]
) -> tuple[str, ...]:
    listed = [] if names is None else listed_columns(source, "categorical", names, "categorical")
    allowed = {*(listed if features is None else features), *others}
    if unused := [name for name in listed if name not in allowed]:
        raise LiftwoodError(
            f"categorical= lists {quoted(unused)}, but only features can be categories. "
            "Add it to the features, or take it out of categorical=."
        )
    return tuple(listed)
