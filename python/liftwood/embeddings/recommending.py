"""Each user's best items."""

from collections.abc import Sequence, Set
from datetime import date, time, timedelta
from numbers import Number
from typing import Any

import numpy as np
import polars as pl

from liftwood.embeddings.events import read_pairs, select
from liftwood.embeddings.fitted import Fitted
from liftwood.embeddings.ids import UNSEEN, Codes, Vocabulary, checked_ids
from liftwood.engine import _core
from liftwood.errors import LiftwoodError, quoted, warn
from liftwood.experiment.columns import as_series
from liftwood.tables import Frame, Rows, collect, scan, source_files
from liftwood.tables.frames import streamed

#: A lazy result is made in batches of about this many rows.
_ROWS_AT_ONCE = 1 << 20


def recommend(
    fitted: Fitted, users: Any, k: int, seen: Rows | Sequence[Rows] | None, threads: int
) -> Frame:
    names = fitted.columns.user, fitted.columns.item
    if clashing := [name for name in names if name in ("rank", "score", "gain")]:
        raise LiftwoodError(
            f"The column {quoted(clashing)} has the name of a column of recommendations. "
            "Rename it, and fit again."
        )
    asked, is_lazy = _read_users(fitted, users)
    known = fitted.users.codes(asked)
    warn_of_unseen(known, None)
    # Unseen users get the codes after the last, so that their seen items are left out too.
    codes = known.copy()
    codes[known == UNSEEN] = len(fitted.users) + np.arange(np.count_nonzero(known == UNSEEN))
    pairs = _seen_pairs(fitted, Vocabulary(asked.filter(pl.Series(known == UNSEEN))), codes, seen)
    k = min(k, len(fitted.items))

    def best(places: pl.DataFrame) -> pl.DataFrame:
        at = places.to_series().to_numpy()
        return _best(fitted, asked.gather(at), codes[at], k, pairs, threads)

    everyone = pl.DataFrame({"place": np.arange(len(asked))})
    if not is_lazy:
        return best(everyone)
    size = max(_ROWS_AT_ONCE // k, 1)
    return streamed(
        lambda: map(best, everyone.iter_slices(size)), best(everyone.clear()).schema, "recommend"
    )


def warn_of_unseen(users: Codes, items: Codes | None) -> None:
    counts = [
        f"{count:,} of {len(codes):,} rows have {what}"
        for what, codes in (("a user", users), ("an item", items))
        if codes is not None and (count := np.count_nonzero(codes == UNSEEN))
    ]
    if counts:
        warn(
            f"{' and '.join(counts)} unseen in training. Their scores fall back on the biases. "
            "If that is unexpected, check how the ids are spelled."
        )


def _read_users(fitted: Fitted, users: Any) -> tuple[pl.Series, bool]:
    """Each user once, and whether they came lazily."""
    name, is_lazy = fitted.columns.user, False
    if users is None:
        return fitted.users.ids, False
    if isinstance(users, Number | date | time | timedelta | bytes) or _is_an_id(fitted, users):
        users = [users]
    if isinstance(users, list | tuple | range | Set) or getattr(users, "ndim", None) == 1:
        listed = list(users) if isinstance(users, range | Set) else users
        ids = as_series(listed, "users", len(listed))
    elif isinstance(users, pl.Series):
        ids = users
    else:
        frame = select(scan(users, keep=[name]), {"user": name})
        is_lazy = isinstance(frame, pl.LazyFrame)
        ids = collect(frame.unique(maintain_order=True) if is_lazy else frame).to_series()
    if ids.is_empty():
        return fitted.users.ids.clear(), is_lazy
    return checked_ids(ids, "user").unique(maintain_order=True), is_lazy


def _is_an_id(fitted: Fitted, users: object) -> bool:
    """Text is an id if the model knows it, and otherwise a path."""
    if not isinstance(users, str):
        return False
    if fitted.users.codes(pl.Series([users]))[0] != UNSEEN:
        return True
    try:
        source_files(users)
    except LiftwoodError as error:
        raise LiftwoodError(f"{error} If it is a new user's id, put it in a list.") from error
    return False


def _seen_pairs(
    fitted: Fitted, newcomers: Vocabulary, codes: Codes, seen: Rows | Sequence[Rows] | None
) -> _core.SeenPairs:
    users, items = [np.empty(0, np.uint32)], [np.empty(0, np.uint32)]
    tables: Sequence[Any] = (
        seen if isinstance(seen, list | tuple) else [] if seen is None else [seen]
    )
    count = len(fitted.users) + len(newcomers)
    # The last place stands for every user that is neither known nor asked for.
    is_asked = np.zeros(count + 1, np.bool_)
    is_asked[codes] = True
    for table in tables:
        user_ids, item_ids = read_pairs(table, fitted.columns)
        found = fitted.users.codes(user_ids)
        if len(newcomers):
            rest = np.flatnonzero(found == UNSEEN)
            places = newcomers.codes(user_ids.gather(rest))
            found[rest[places != UNSEEN]] = len(fitted.users) + places[places != UNSEEN]
        kept = np.flatnonzero(is_asked.take(found, mode="clip"))
        users.append(found[kept])
        items.append(fitted.items.codes(item_ids.gather(kept)))
        for role, each in (("user", found), ("item", items[-1])):
            if len(each) and each.min() == UNSEEN:
                warn(f"No {role} in seen= is known to the model. Check how the ids are spelled.")
    return _core.SeenPairs(np.concatenate(users), np.concatenate(items), count)


def _best(
    fitted: Fitted, users: pl.Series, codes: Codes, k: int, seen: _core.SeenPairs, threads: int
) -> pl.DataFrame:
    items, scores = _core.embedding_top(fitted.vectors, codes, k, seen, threads)
    filled = np.flatnonzero(items != UNSEEN)
    whose, ranks = np.divmod(filled, k)
    predicted = fitted.predictions(scores[filled])
    table: dict[str, Any] = {
        fitted.columns.user: users.gather(whose),
        "rank": ranks + 1,
        fitted.columns.item: fitted.items.ids.gather(items[filled]),
        "score": predicted,
    }
    if fitted.logged_rewards is not None:
        table["gain"] = predicted - fitted.logged_rewards.take(codes[whose], mode="clip")
    return pl.DataFrame(table)
