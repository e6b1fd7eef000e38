"""The SKEW protocol: a uniform sample made from a log by thinning out its popular items."""

from typing import NamedTuple

import numpy as np
import polars as pl

from liftwood import arguments
from liftwood.embeddings.ids import Vocabulary, checked_ids
from liftwood.errors import LiftwoodError
from liftwood.experiment.columns import Floats
from liftwood.tables import Rows, collect, require_columns, scan


class Split(NamedTuple):
    """The four tables that `skew_split` divides a log into."""

    logged: pl.DataFrame
    uniform: pl.DataFrame
    #: Drawn from the biased events, as in the paper.
    validation: pl.DataFrame
    test: pl.DataFrame


def skew_split(
    events: Rows,
    *,
    item: str = "item",
    uniform_share: float = 0.1,
    validation_share: float = 0.1,
    test_share: float = 0.2,
    max_chance: float = 0.9,
    random_state: int = 0,
) -> Split:
    """Split a log into four tables, of which `uniform` and `test` show items about equally often.

    An event joins those two with a chance inversely proportional to its item's count, up to
    `max_chance`. The shares are of all events, and `logged` gets the rest.
    """
    uniform = arguments.number("uniform_share", uniform_share, 0, 1, "[)")
    validation = arguments.number("validation_share", validation_share, 0, 1, "[)")
    test = arguments.number("test_share", test_share, 0, 1, "()")
    cap = arguments.number("max_chance", max_chance, 0, 1, "(]")
    pool, seed = uniform + test, arguments.seed(random_state)
    if pool > cap or pool + validation >= 1:
        raise LiftwoodError(
            "uniform_share= and test_share= must add up to at most max_chance=, and with "
            "validation_share= to less than 1. Lower them."
        )
    frame = scan(events, keep=[item])
    require_columns(frame, [item], "item")
    table = collect(frame)
    if table.is_empty():
        raise LiftwoodError("There are no events to split.")
    _, codes = Vocabulary.of([checked_ids(table[item], "item")])
    chances = _chances(np.bincount(codes).astype(np.float64), pool, cap)[codes]
    first, second = np.random.default_rng(seed).random((2, len(codes)))
    is_pooled = first < chances
    is_held = second < np.where(is_pooled, test / pool, validation / (1 - pool))
    parts = [~is_pooled & ~is_held, is_pooled & ~is_held, ~is_pooled & is_held, is_pooled & is_held]
    return Split(*(table.filter(pl.Series(part)) for part in parts))


def _chances(counts: Floats, share: float, cap: float) -> Floats:
    """`min(cap, quota / count)`, with the quota at which `share` of the events are expected."""
    limits = np.sort(cap * counts)
    # With the quota at each limit in turn, rarer items give their limits and the rest the quota.
    totals = limits.cumsum() + limits * np.arange(len(limits))[::-1]
    quota = np.interp(share * counts.sum(), np.append(0, totals), np.append(0, limits))
    chances: Floats = np.minimum(cap, quota / counts)
    return chances
