"""Which column does what."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

from liftwood import arguments
from liftwood.errors import LiftwoodError, quoted
from liftwood.experiment.sources import column_names
from liftwood.tables import Frame, require_columns

Names: TypeAlias = str | Iterable[str]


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
    if wrong := [name for name in listed if not isinstance(name, str)]:
        raise LiftwoodError(f"{argument}= must list column names, not {quoted(wrong)}.")
    require_columns(source, listed, role)
    return arguments.names(listed)


def choose_features(
    source: Frame, roles: dict[str, str], features: Names | None, exclude: Names | None
) -> list[str] | None:
    """None if the user has not said."""
    excluded = [] if exclude is None else listed_columns(source, "exclude", exclude, "excluded")
    if features is None:
        taken = {*roles, *excluded}
        return None if exclude is None else [n for n in column_names(source) if n not in taken]
    chosen = listed_columns(source, "features", features, "feature")
    for name in chosen:
        if name in roles:
            raise LiftwoodError(
                f"The column {name!r} is the {roles[name]}, so it cannot be a feature too. "
                "Take it out of features=."
            )
    if both := [name for name in chosen if name in excluded]:
        raise LiftwoodError(f"Both features= and exclude= list {quoted(both)}. Keep it in one.")
    return chosen


def choose_categorical(source: Frame, features: list[str] | None, names: Names) -> tuple[str, ...]:
    listed = listed_columns(source, "categorical", names, "categorical")
    if features is not None and (unused := [name for name in listed if name not in features]):
        raise LiftwoodError(
            f"categorical= lists {quoted(unused)}, but only features can be categories. "
            "Add it to the features, or take it out of categorical=."
        )
    return tuple(listed)
