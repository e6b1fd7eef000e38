"""Samples of both sides as one table, for a classifier to tell apart."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood.drift.classifier import Contest, contest
from liftwood.drift.columns import Compared, strays
from liftwood.drift.marginals import compare_bins
from liftwood.drift.pairs import Pair, changed_pairs
from liftwood.drift.sampling import Side
from liftwood.engine import Binned
from liftwood.experiment.learning import MOST_BINS
from liftwood.tables import Feature
from liftwood.tables.frames import in_threads

_SOME_GAIN = 0.02


@dataclass(frozen=True)
class Settings:
    classifier: str
    max_rows: int
    min_auc: float
    min_psi: float
    seed: int
    threads: int


@dataclass(frozen=True)
class Pooled:
    reference: Side
    #: Where the reference's sample lies among all its rows.
    places: NDArray[np.intp]
    columns: dict[str, Compared]
    #: The reference's sample and then the current one, in their comparable form.
    table: pl.DataFrame
    settings: Settings

    @classmethod
    def of(
        cls,
        reference: Side,
        places: NDArray[np.intp],
        features: Sequence[Feature],
        samples: tuple[pl.DataFrame, pl.DataFrame],
        settings: Settings,
    ) -> "Pooled":
        def compared(feature: Feature) -> tuple[Compared, pl.Series]:
            return Compared.of(feature, [rows.get_column(feature.name) for rows in samples])

        found = in_threads(compared, features, len(places), settings.threads)
        columns = {each.feature.name: each for each, _ in found}
        table = pl.DataFrame({each.feature.name: values for each, values in found})
        return cls(reference, places, columns, table, settings)

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    @property
    def sides(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        return self.table[: len(self.places)], self.table[len(self.places) :]

    @cached_property
    def is_current(self) -> NDArray[np.uint8]:
        return (np.arange(self.table.height) >= len(self.places)).astype(np.uint8)

    @cached_property
    def binned(self) -> Binned:
        categories = [name for name, each in self.columns.items() if each.feature.is_category]
        groups = (self.is_current, 2)
        return Binned.of(
            self.table, self.names, categories, groups, MOST_BINS, self.settings.threads
        )

    @cached_property
    def marginals(self) -> pl.DataFrame:
        counts, schema = self.binned.group_counts, self.binned.binning.schema
        novelties = {name: each.novelty for name, each in self.columns.items() if each.novelty}
        before, after = self.sides
        for name in [name for name in self.names if name not in novelties]:
            earlier = before.get_column(name).to_numpy()
            low, high = float(np.fmin.reduce(earlier)), float(np.fmax.reduce(earlier))
            if far := sum(strays(after.get_column(name), low, high)):
                novelties[name] = (0, far)
        return compare_bins(schema, counts[:, 0], counts[:, 1], novelties, self.settings.min_psi)

    @cached_property
    def pairs(self) -> list[Pair]:
        calm = zip(self.columns.values(), self.marginals["drifted"], strict=True)
        numbers = [at for at, (each, moved) in enumerate(calm) if not (each.novelty or moved)]
        return changed_pairs(self.binned, len(self.places), numbers, self.settings.min_psi)

    @cached_property
    def focused(self) -> "Pooled":
        """Without the features that would only hide a changed pair from a tree."""
        if not self.pairs:
            return self
        is_suspect = (self._contest.gain_shares >= _SOME_GAIN) & (self._contest.exceeds(0.5))
        is_suspect |= self.marginals["drifted"].to_numpy()
        is_suspect[[place for pair in self.pairs for place in pair[:2]]] = True
        return self.only([name for name, kept in zip(self.names, is_suspect, strict=True) if kept])

    @cached_property
    def contest(self) -> Contest:
        if (narrow := self.focused._contest).auc.value <= self._contest.auc.value:
            return self._contest
        shares = dict(zip(self.focused.names, narrow.gain_shares, strict=True))
        return Contest(narrow.auc, np.array([shares.get(name, 0.0) for name in self.names]))

    @cached_property
    def _contest(self) -> Contest:
        settings = self.settings
        return contest(
            self.binned, self.is_current, settings.classifier, settings.seed, settings.threads
        )

    def only(self, names: Sequence[str]) -> "Pooled":
        if list(names) == self.names:
            return self
        table = pl.DataFrame({name: self.table.get_column(name) for name in names})
        return replace(self, columns={name: self.columns[name] for name in names}, table=table)

    def comparable(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Other rows of the reference, in the form of `table`."""
        columns = self.columns.items()
        return pl.DataFrame({name: each.values(rows.get_column(name)) for name, each in columns})
