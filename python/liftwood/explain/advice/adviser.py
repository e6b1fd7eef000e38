"""From a batch of rows to its advice."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood.engine import _core
from liftwood.engine.scoring import Scores
from liftwood.explain.advice.actions import Menu
from liftwood.explain.advice.derived import Derived
from liftwood.explain.advice.noise import Variances
from liftwood.explain.advice.subject import Change, Subject
from liftwood.tables import operable, reading, spell

Numbers = NDArray[np.uint32]
#: A menu's costs and positions by option, origins by row, and variances by option and row.
_Offer = tuple[list[float], list[float], Scores, Variances]

COLUMNS = pl.Schema(
    {
        "row": pl.Int64,
        "rank": pl.Int64,
        "feature": pl.String,
        "value": pl.String,
        "gain": pl.Float64,
        "noise": pl.Float64,
        "joint_gain": pl.Float64,
        "cost": pl.Float64,
        "when": pl.String,
    }
)
# Options and columns, times rows. It bounds a thread's memory.
_VALUES_IN_PART = 1 << 20
_FEWEST_VALUES_FOR_A_THREAD = 1 << 16


@dataclass(frozen=True)
class Adviser:
    """It never changes, so any number of threads may share it."""

    subject: Subject
    features: list[str]
    menus: list[Menu]
    derived: Derived
    top: int
    caution: float
    min_gain: float
    keep: list[str]

    def advise(self, rows: pl.DataFrame, numbers: pl.Series, threads: int) -> pl.DataFrame:
        """`numbers` are the rows' positions in the whole input."""
        each = self.subject.width + len(self._options)
        parts = min(threads, max(rows.height * each // _FEWEST_VALUES_FOR_A_THREAD, 1))
        parts *= -(-rows.height * each // (_VALUES_IN_PART * parts))
        size = -(-rows.height // max(parts, 1))

        def advise_part(start: int) -> pl.DataFrame:
            return self._advise(rows.slice(start, size), numbers.slice(start, size))

        starts = range(0, rows.height, size or 1)
        if not starts:
            return pl.DataFrame(schema=self.schema(rows.schema))
        if threads == 1 or len(starts) == 1:
            return pl.concat(map(advise_part, starts))
        with ThreadPoolExecutor(threads) as pool:
            return pl.concat(pool.map(advise_part, starts))

    def schema(self, types: pl.Schema) -> pl.Schema:
        return pl.Schema({**COLUMNS, **{name: types[name] for name in self.keep}})

    def change(self, rows: pl.DataFrame, number: int) -> tuple[Change, NDArray[np.bool_] | None]:
        """A menu's options, and which of them each row may take, unless that is all."""
        menu, following = self.menus[number], self._following[number]
        by_row = menu.has_steps or bool(following.names)
        moved = menu.all_taken(rows.get_column(menu.feature), by_row)
        columns = {menu.feature: moved}
        if following.names:
            others = [name for name in following.sources([]) if name != menu.feature]
            stacked = {name: pl.concat([rows.get_column(name)] * len(menu)) for name in others}
            worked_out = following.added_to(pl.DataFrame(stacked | columns))
            columns |= {name: worked_out.get_column(name) for name in following.names}
        allowed = menu.allows(moved).reshape(len(menu), rows.height) if menu.has_steps else None
        if menu.where is not None:
            with reading():
                flags = rows.select(menu.where).to_series().fill_null(False).to_numpy()
            allowed = flags if allowed is None else allowed & flags
        read = {name: values.rechunk() for name, values in columns.items() if name in self.features}
        return Change(len(menu), read), allowed

    def _advise(self, given: pl.DataFrame, numbers: pl.Series) -> pl.DataFrame:
        rows = self.derived.added_to(self.subject.parsed(given))
        changes, allowed = zip(
            *(self.change(rows, at) for at in range(len(self.menus))), strict=True
        )
        scores, variances = self.subject.sweep(rows, changes)
        menus = [
            (menu.costs, menu.positions, menu.origins(rows[menu.feature]), _limited(own, flags))
            for menu, own, flags in zip(self.menus, variances, allowed, strict=True)
        ]
        places, ranks, options, gains, noises, joint = self._choose(rows, scores, menus)
        chosen = self._options[pl.Series(options)].to_dict()
        advice = {
            "row": numbers.gather(places).cast(pl.Int64),
            "rank": pl.Series(ranks.astype(np.int64)),
            **chosen,
            "value": self._values(rows, places, options, chosen["value"]),
            "gain": pl.Series(gains),
            "noise": pl.Series(noises * self.subject.error),
            "joint_gain": pl.Series(joint),
        }
        kept = {name: operable(given.get_column(name)).gather(places) for name in self.keep}
        return pl.DataFrame({name: advice[name] for name in COLUMNS} | kept)

    def _choose(
        self, rows: pl.DataFrame, scores: Scores, menus: list[_Offer]
    ) -> list[NDArray[Any]]:
        """Each line's place, rank, option, gain, noise and joint gain.

        A change that adds too little to those above it, such as a substitute for one of them, gives
        way to the next best.
        """
        bar, of_chances = self.caution * self.subject.error, self.subject.of_chances
        chosen = _core.choose_changes(scores, menus, bar, self.min_gain, of_chances, self.top)
        places, ranks, options, gains, _ = chosen
        joint = self._joint(rows, scores[0], places, ranks, options, gains)
        later = np.flatnonzero(ranks > 1)
        costs = self._options["cost"].to_numpy()[options[later]]
        idle = later[joint[later] - joint[later - 1] - costs <= self.min_gain]
        lines: list[NDArray[Any]] = [*chosen, joint]
        if not len(idle):
            return lines
        again, highest = np.unique(places[idle], return_index=True)
        barred = np.searchsorted(self._firsts, options[idle[highest]], side="right") - 1
        fewer = [
            (prices, positions, origins[again], _limited(variances[:, again], barred != number))
            for number, (prices, positions, origins, variances) in enumerate(menus)
        ]
        redone = self._choose(rows[pl.Series(again)], scores.take(again, axis=1), fewer)
        redone[0] = again[redone[0]]
        stays = np.flatnonzero(~np.isin(places, again, kind="table"))
        spots = np.searchsorted(places[stays], redone[0])
        return [np.insert(old[stays], spots, new) for old, new in zip(lines, redone, strict=True)]

    def _values(
        self, rows: pl.DataFrame, places: Numbers, options: Numbers, labels: pl.Series
    ) -> pl.Series:
        """A step's label is where it leads."""
        for menu, first in zip(self.menus, self._firsts, strict=True):
            if menu.has_steps and len(lines := _among(options, first, menu)):
                current = operable(rows.get_column(menu.feature)).gather(places[lines])
                moved = menu.taken(current, options[lines] - first)
                labels = labels.scatter(lines, spell(moved))
        return labels

    def _joint(
        self,
        rows: pl.DataFrame,
        before: Scores,
        places: Numbers,
        ranks: Numbers,
        options: Numbers,
        gains: Scores,
    ) -> Scores:
        """The gain of each line's change together with those ranked above it."""
        lines, joint = np.flatnonzero(ranks > 1), gains.copy()
        if not len(lines):
            return joint
        owners, depths = places[lines], ranks[lines]
        # Lines are in order of row and rank, so those ranked above one come just before it.
        pairs = [np.flatnonzero(depths > back) for back in range(depths.max())]
        members = np.concatenate(pairs)
        taken = np.concatenate([options[lines[own] - back] for back, own in enumerate(pairs)])
        columns = rows[pl.Series(owners)].to_dict()
        for menu, first in zip(self.menus, self._firsts, strict=True):
            if len(own := _among(taken, first, menu)):
                current, at = menu.cast(columns[menu.feature]), members[own]
                moved = menu.taken(
                    current.gather(at) if menu.has_steps else current, taken[own] - first
                )
                sources = np.arange(len(lines), dtype=np.uint32)
                sources[at] = len(lines) + np.arange(len(at))
                columns[menu.feature] = pl.concat([current, moved], rechunk=True).gather(sources)
        together = self.derived.added_to(pl.DataFrame(columns))
        joint[lines] = self.subject.score(together) - before[owners]
        return joint

    @cached_property
    def _following(self) -> list[Derived]:
        return [self.derived.following(menu.feature) for menu in self.menus]

    @cached_property
    def _firsts(self) -> Sequence[int]:
        return [0, *np.cumsum([len(menu) for menu in self.menus[:-1]]).tolist()]

    @cached_property
    def _options(self) -> pl.DataFrame:
        options = [
            (menu.feature, label, cost, menu.when)
            for menu in self.menus
            for label, cost in zip(menu.labels, menu.costs, strict=True)
        ]
        return pl.DataFrame(options, schema=["feature", "value", "cost", "when"], orient="row")


def _among(options: Numbers, first: int, menu: Menu) -> NDArray[np.intp]:
    return np.flatnonzero((options >= first) & (options < first + len(menu)))


def _limited(variances: Variances, allowed: NDArray[np.bool_] | None) -> Variances:
    limited = variances if allowed is None else np.where(allowed, variances, np.float32(np.nan))
    return np.ascontiguousarray(limited)
