"""Dropping drifted features until the two sides look alike."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from liftwood.drift.findings import NOTABLE_GAIN
from liftwood.drift.pooled import Pooled
from liftwood.errors import LiftwoodError, quoted, warn
from liftwood.evaluation.display import Block, Grid, Prose, Result
from liftwood.experiment.roles import Selection

_PATH = {
    "round": pl.Int64(),
    "dropped": pl.List(pl.String()),
    "features": pl.Int64(),
    "auc": pl.Float64(),
}


class StableFeatures(Result, Selection):
    """A list of names for `features=`, which remembers what was `dropped` and the `path` here."""

    #: For each `round`: what was `dropped`, the `features` left, and their held-out `auc`.
    path: pl.DataFrame

    def to_dict(self) -> dict[str, Any]:
        return {"features": list(self), "dropped": self.dropped, "path": self.path.to_dicts()}

    def _blocks(self) -> list[Block]:
        rows = [
            (", ".join(dropped) or "nothing", f"{left:,}", f"{auc:.3f}")
            for _, dropped, left, auc in self.path.rows()
        ]
        return [Grid(("dropped", "features left", "AUC"), rows), Prose(f"Stable: {quoted(self)}.")]


def stable_features(
    pooled: Pooled,
    table: pl.DataFrame,
    disjoint: Sequence[str],
    max_auc: float | None,
    most_dropped: float,
) -> StableFeatures:
    if not pooled.names:
        raise LiftwoodError(
            "No feature is stable: each is missing, or tells the sides apart alone."
        )
    compared, aside = pooled.names, table.filter("set_aside")["feature"].to_list()
    limit = pooled.settings.min_auc if max_auc is None else max_auc
    steps: list[tuple[int, list[str], int, float]] = []
    dropped = aside
    while True:
        names, contest = pooled.names, pooled.contest
        steps.append((len(steps), dropped, len(names), contest.auc.value))
        if contest.exceeds(limit):
            worst = np.argsort(-contest.gain_shares, kind="stable")[
                : int(most_dropped * len(names))
            ]
            dropped = [names[at] for at in worst if contest.gain_shares[at] > NOTABLE_GAIN]
            dropped = dropped or [names[int(contest.gain_shares.argmax())]]
        elif max_auc is None:
            # A change in a few rows is drift too, though it hardly moves an AUC.
            dropped = pooled.marginals.filter("drifted")["feature"].to_list()
            dropped = dropped or [names[pair.second] for pair in pooled.pairs[:1]]
        else:
            dropped = []
        if dropped and len(names) == 1:
            warn(f"Every feature has drifted. {names[0]!r} is kept, since a model needs one.")
        if not (dropped := dropped[: len(names) - 1]):
            break
        pooled = pooled.only([name for name in names if name not in dropped])
    stable = StableFeatures(pooled.names)
    stable.path = pl.DataFrame(steps, _PATH, orient="row")
    stable.dropped = [name for _, dropped, *_ in steps for name in dropped]
    # A column of a plain table that the current rows lack may have been measured after treatment.
    trusted = stable.dropped if pooled.reference.experiment else [*compared, *disjoint]
    stable.confounders = [name for name in stable.dropped if name in trusted]
    return stable
