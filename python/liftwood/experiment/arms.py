"""The treatment column as arm names and a byte for each row."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood.errors import LiftwoodError, quoted
from liftwood.experiment.columns import Mask, level_names, read_only, require_complete
from liftwood.experiment.labels import as_number, find_label, natural_order
from liftwood.tables import operable

MOST_ARMS = 64
_GLANCE_ROWS = 256
_PARALLEL_ROWS = 50_000
_INLINE_BYTES = 12  # Longer texts are slow to compare: polars keeps them behind a pointer.


def by_appearance(codes: NDArray[np.uint8], arms: int) -> NDArray[np.uint8]:
    """A new number for each arm, control first, so that no tie goes by the arms' names."""
    firsts = [-1, *(int(np.argmax(codes == arm)) for arm in range(1, arms))]
    return np.argsort(np.argsort(firsts)).astype(np.uint8)


@dataclass(frozen=True)
class Arms:
    """`names` has the control first, and `codes` index it."""

    column: str
    names: tuple[str, ...]
    codes: NDArray[np.uint8]
    counts: NDArray[np.int64]

    def index(self, arm: object) -> int:
        found = find_label(self.names, arm)
        if found is None:
            raise LiftwoodError(
                f"There is no arm {arm!r} in the treatment column {self.column!r}. "
                f"Its arms are {quoted(self.names)}."
            )
        return found

    def subset(self, rows: Mask) -> "Arms":
        codes = self.codes[rows]
        counts = np.bincount(codes, minlength=len(self.names))
        return Arms(self.column, self.names, read_only(codes), read_only(counts))

    def totals(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray(np.bincount(self.codes, values, len(self.names)), dtype=np.float64)


def read_arms(column: pl.Series, control: object) -> Arms:
    require_complete(column, "treatment")
    # Hashing every row costs several times more than comparing it with the few arms that a
    # glance finds, so only the rows that the glance leaves over are hashed.
    values = operable(column)
    levels = values.gather_every(len(values) // _GLANCE_ROWS + 1).unique()
    masks = _equal_rows(column, levels)
    if sum(map(np.count_nonzero, masks)) < len(values):
        levels = values.unique()
        masks = _equal_rows(column, levels)
    members: dict[str, Mask] = {}
    for name, rows in zip(level_names(column, levels, "treatment", control), masks, strict=True):
        members[name] = members[name] | rows if name in members else rows
    names = _control_first(column.name, members, control)
    codes = members[names[1]].view(np.uint8)
    for code, name in enumerate(names[2:], start=2):
        codes = codes + members[name].view(np.uint8) * np.uint8(code)
    counts = np.array([np.count_nonzero(members[name]) for name in names], dtype=np.int64)
    return Arms(column.name, names, read_only(codes), read_only(counts))


def _equal_rows(column: pl.Series, levels: pl.Series) -> list[Mask]:
    if len(levels) > MOST_ARMS:
        raise LiftwoodError(
            f"The treatment column {column.name!r} has {column.n_unique():,} different values, "
            f"and an experiment has at most {MOST_ARMS} arms. Name the column that says which "
            "arm each row got, or group a dose into a few levels."
        )
    column = operable(column)
    if column.dtype != pl.String or len(column) < _PARALLEL_ROWS:
        return [(column == levels.slice(index, 1)).to_numpy() for index in range(len(levels))]
    table, arm = column.to_frame("arm"), pl.col("arm")
    if (levels.str.len_bytes() > _INLINE_BYTES).sum() > 1:
        table = table.lazy().select(arm.cast(pl.Enum(levels), strict=False)).collect()
    equal = table.select(arm.eq_missing(level).alias(str(i)) for i, level in enumerate(levels))
    return [rows.to_numpy() for rows in equal]


def _control_first(column: str, members: dict[str, Mask], control: object) -> tuple[str, ...]:
    names = sorted(members, key=natural_order)
    if len(names) < 2:
        raise LiftwoodError(
            f"The treatment column {column!r} has one arm only, {quoted(names)}. An effect needs "
            "rows of a control and of at least one treated arm."
        )
    folded = [name.casefold() for name in names]
    if twins := [name for name in names if folded.count(name.casefold()) > 1]:
        raise LiftwoodError(
            f"The treatment column {column!r} has arms that differ only in letter case: "
            f"{quoted(twins)}. Spell each arm in one way, or rename them if they do differ."
        )
    if control is None:
        if [as_number(name) for name in names] != [0, 1]:
            raise LiftwoodError(
                f"Say which arm is the control with control= (--control). The treatment column "
                f"{column!r} has the arms {quoted(names)}; only for 0/1 or Boolean arms may it "
                "be left out."
            )
        return tuple(names)
    found = find_label(names, control)
    if found is None:
        raise LiftwoodError(
            f"The control {control!r} is not in the treatment column {column!r}. "
            f"Choose one of its arms: {quoted(names)}."
        )
    return (names.pop(found), *names)


def against_the_rest(arm_count: int) -> range:
    """The arms to compare with all others. Of two, each is the other's mirror image."""
    return range(1 if arm_count == 2 else 0, arm_count)
