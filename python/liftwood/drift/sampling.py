"""The rows that stand for each side."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood.engine.bins import sample
from liftwood.errors import LiftwoodError
from liftwood.experiment import Experiment
from liftwood.experiment.columns import Floats
from liftwood.experiment.sources import count_rows, repeatable
from liftwood.tables import Frame, Rows, Schema, scan, source_files

FEWEST_ROWS = 10


@dataclass(frozen=True)
class Side:
    #: "reference" or "current".
    name: str
    source: Frame
    rows: int
    experiment: Experiment | None

    @classmethod
    def of(
        cls,
        name: str,
        data: Experiment | Rows,
        options: Mapping[str, Any],
        schema: Schema | None = None,
    ) -> "Side":
        """Files are read as `schema` says, so that a category of digits stays one."""
        if isinstance(data, Experiment):
            return cls(name, data.source, len(data), data)
        source = scan(
            data, schema=schema, drop_blank=True, **(options if source_files(data) else {})
        )
        # Only the reference's rows are ever matched with weights by position.
        source = repeatable(source) if name == "reference" else source
        if not (rows := count_rows(source)):
            raise LiftwoodError(
                f"The {name} data has no rows, so there is nothing to compare. Check the file, "
                "and any filter on it."
            )
        return cls(name, source, rows, None)

    @property
    def weights(self) -> Floats | None:
        return None if self.experiment is None else self.experiment.weights

    def draw(self, names: list[str], size: int, seed: int) -> tuple[pl.DataFrame, NDArray[np.intp]]:
        """Up to `size` rows from the whole input, in proportion to their weights, and their places.

        Thinning by weight repeats no row, so every later step may treat the rows as equal.
        """
        weights = self.weights
        kept_share = 1.0 if weights is None else float(weights.mean() / weights.max())
        wanted = min(round(size / kept_share), self.rows)
        rows, places = sample(self.source, names, self.rows, wanted, seed)
        if weights is not None:
            # Another stream than the one that chose the places.
            chances = np.random.default_rng([seed, 1]).random(len(places))
            kept = chances * weights.max() < weights[places]
            rows, places = rows.filter(kept), places[kept]
        if len(places) < FEWEST_ROWS:
            found = f"{self.rows:,} rows" + ("" if weights is None else ", of very uneven weight")
            raise LiftwoodError(
                f"The {self.name} data has {found}, too few to compare. Give at least "
                f"{FEWEST_ROWS} that count."
            )
        return rows, np.asarray(places, dtype=np.intp)
