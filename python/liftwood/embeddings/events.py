"""Tables of users, items and rewards, read and checked."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from liftwood.embeddings.ids import checked_ids
from liftwood.errors import LiftwoodError, quoted
from liftwood.experiment.columns import Floats, finite_numbers
from liftwood.tables import Frame, Rows, collect, column, require_columns, scan


@dataclass(frozen=True)
class Columns:
    user: str
    item: str
    reward: str

    def __post_init__(self) -> None:
        if len({self.user, self.item, self.reward}) < 3:
            raise LiftwoodError(
                "user=, item= and reward= must name three different columns, not "
                f"{quoted([self.user, self.item, self.reward])}."
            )


class Events(NamedTuple):
    users: pl.Series
    items: pl.Series
    rewards: Floats
    propensities: Floats | None = None


def select(frame: Frame, by_role: dict[str, str]) -> Frame:
    for role, name in by_role.items():
        require_columns(frame, [name], role)
    return frame.select(map(column, dict.fromkeys(by_role.values())))


def read_pairs(rows: Rows, columns: Columns) -> tuple[pl.Series, pl.Series]:
    frame = scan(rows, keep=[columns.user, columns.item])
    table = collect(select(frame, {"user": columns.user, "item": columns.item}))
    return checked_ids(table[columns.user], "user"), checked_ids(table[columns.item], "item")


def read_events(
    rows: Rows, columns: Columns, what: str, fix: str, propensity: str | None = None
) -> Events:
    """`what` names the table in messages, and `fix` says what to do if it is empty."""
    by_role = vars(columns) | ({} if propensity is None else {"propensity": propensity})
    frame = scan(rows, keep=[columns.user, columns.item])
    if frame.collect_schema():
        frame = select(frame, {f"{what}'s {role}": name for role, name in by_role.items()})
    table = collect(frame)
    if table.is_empty():
        raise LiftwoodError(f"The {what} is empty: it has no rows. {fix}")
    users, items = (checked_ids(table[by_role[it]], f"{what}'s {it}") for it in ("user", "item"))
    rewards = finite_numbers(table[columns.reward], f"{what}'s reward")
    if propensity is None:
        return Events(users, items, rewards)
    chances = finite_numbers(table[propensity], "propensity")
    if impossible := np.count_nonzero((chances <= 0) | (chances > 1)):
        raise LiftwoodError(
            f"The propensity column {propensity!r} must be above 0 and at most 1, but is not in "
            f"{impossible:,} of {len(chances):,} rows. Correct those values, or drop those rows."
        )
    return Events(users, items, rewards, chances)


def is_binary(rewards: Floats) -> bool:
    return bool(((rewards == 0) | (rewards == 1)).all())
