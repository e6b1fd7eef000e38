"""Samples of both sides as one table, for a classifier to tell apart."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood.drift.classifier import Contest, contest
from liftwood.drift.columns import Compared
from liftwood.drift.sampling import Side
from liftwood.engine import Binned
from liftwood.experiment.learning import MOST_BINS
from liftwood.tables import Feature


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
        columns = {
            feature.name: Compared.of(feature, *(rows.get_column(feature.name) for rows in samples))
            for feature in features
        }
        table = pl.concat((_comparable(columns, rows) for rows in samples), how="vertical_relaxed")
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
    def contest(self) -> Contest:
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
        return _comparable(self.columns, rows)


def _comparable(columns: dict[str, Compared], rows: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame(
        {name: each.values(rows.get_column(name)) for name, each in columns.items()}
    )
