"""Choosing the rows of a test set."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood.errors import LiftwoodError
from liftwood.experiment.arms import Arms
from liftwood.experiment.columns import Mask, read_only
from liftwood.experiment.hashing import random_keys

Codes = NDArray[np.uint32]


def group_codes(column: pl.Series) -> Codes:
    """Numbered by first appearance, so that the column's type and spelling do not matter."""
    first_rows = pl.col("row").min().over("group")
    table = column.to_frame("group").with_row_index("row")
    return _renumbered(table.select(first_rows).to_series().to_numpy())


def _renumbered(first_rows: Codes) -> Codes:
    is_first = first_rows == np.arange(len(first_rows))
    return read_only(np.cumsum(is_first, dtype=np.uint32)[first_rows] - np.uint32(1))


def linked_groups(one: Codes, other: Codes) -> Codes:
    """The smallest groups that keep the groups of both codings whole."""
    first_rows = np.arange(len(one), dtype=np.uint32)
    while True:
        before = first_rows
        for codes in (one, other):
            least = np.full(int(codes.max()) + 1, len(codes), dtype=np.uint32)
            np.minimum.at(least, codes, first_rows)
            first_rows = least[codes]
        # Pointing each old leader at its new one ends long chains in few rounds.
        np.minimum.at(first_rows, before, first_rows.copy())
        first_rows = first_rows[first_rows]
        if np.array_equal(before, first_rows):
            return _renumbered(first_rows)


def choose_test_rows(arms: Arms, groups: Codes | None, share: float, seed: int) -> Mask:
    if groups is None:
        in_test = _choose_rows(arms, share, seed)
    else:
        in_test = _choose_groups(arms, groups, share, seed)
    tested = np.bincount(arms.codes[in_test], minlength=len(arms.names))
    for code in np.flatnonzero((tested == 0) | (tested == arms.counts)):
        found = f"{arms.counts[code]:,} row(s)"
        if groups is not None:
            count = len(np.unique(groups[arms.codes == code]))
            found += f" in {count:,} cluster(s) or id(s), which are kept whole"
        raise LiftwoodError(
            f"The arm {arms.names[code]!r} of {arms.column!r} cannot be put on both sides of a "
            f"split: it has {found}. Drop that arm, merge it with another, or add rows."
        )
    return in_test


def _choose_rows(arms: Arms, share: float, seed: int) -> Mask:
    keys = random_keys(len(arms.codes), seed)
    in_test = np.zeros(len(keys), dtype=np.bool_)
    for code, count in enumerate(arms.counts.tolist()):
        members = arms.codes == code
        last = max(min(round(share * count), count - 1), 1) - 1
        in_test |= members & (keys <= np.partition(keys[members], last)[last])
    return in_test


def _choose_groups(arms: Arms, groups: Codes, share: float, seed: int) -> Mask:
    sizes = np.bincount(groups)
    strata = _rarest_arm_of_groups(arms.codes, groups, len(sizes))
    shuffled = np.argsort(random_keys(len(sizes), seed))
    in_test = np.zeros(len(sizes), dtype=np.bool_)
    loners = []
    for stratum in np.unique(strata):
        members = shuffled[strata[shuffled] == stratum]
        if len(members) == 1:
            loners.append(members[0])
            continue
        rows = np.cumsum(sizes[members])
        in_test[members[: np.abs(rows[:-1] - share * rows[-1]).argmin() + 1]] = True
    for group in loners:
        # A group alone in its stratum goes to the test side only if that side lacks its arm.
        in_test[group] = not np.isin(arms.codes[groups == group], arms.codes[in_test[groups]]).all()
    return in_test[groups]


def choose_folds(
    arms: NDArray[np.uint8], groups: Codes | None, count: int, seed: int
) -> NDArray[np.uint8]:
    """Each row's fold. Every arm is dealt out evenly, and groups stay whole."""
    strata = arms if groups is None else _rarest_arm_of_groups(arms, groups, int(groups.max()) + 1)
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    shuffled_strata, folds = strata[shuffled], np.empty(len(strata), dtype=np.uint8)
    for stratum in range(int(strata.max()) + 1):
        members = shuffled[shuffled_strata == stratum]
        folds[members] = np.arange(len(members)) % count
    return folds if groups is None else folds[groups]


def _rarest_arm_of_groups(arms: NDArray[np.uint8], groups: Codes, count: int) -> NDArray[np.uint8]:
    """A group may hold several arms, and the rarest is the one that a side could lack."""
    sizes = np.bincount(arms)
    # Ties go by first row rather than by name, so that renaming arms changes nothing.
    first_rows = [np.argmax(arms == code) for code in range(len(sizes))]
    ranks = np.argsort(np.lexsort((first_rows, sizes))).astype(np.uint8)
    strata = np.full(count, len(ranks), dtype=np.uint8)
    np.minimum.at(strata, groups, ranks[arms])
    return strata
