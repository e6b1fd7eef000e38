"""Scoring frames, at once or inside polars' streaming engine."""

from collections import Counter
from collections.abc import Callable, Mapping
from threading import Lock
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood.engine import _core
from liftwood.engine.bins import Binning, bounded_batches
from liftwood.errors import LiftwoodError, quoted, warn
from liftwood.tables import Frame, column, require_columns

Scores = NDArray[np.float64]
#: Turns outputs x rows into the columns that a user asked for.
Present = Callable[[Scores], pl.DataFrame]


class Predictor:
    """Bins and trees. It never changes, so any number of threads may share it."""

    def __init__(self, binning: Binning, ensemble: _core.Ensemble) -> None:
        self.binning, self.ensemble = binning, ensemble
        self._scorer = _core.Scorer(binning.bins, ensemble)

    def __reduce__(self) -> tuple[Any, ...]:
        return Predictor, (self.binning, self.ensemble)

    def array(self, frame: Frame, outputs: range, threads: int, census: "Census") -> Scores:
        """The chosen parts of the leaf vectors, as outputs x rows."""
        schema, parts = self.binning.schema, []
        for batch in bounded_batches(frame, schema.names):
            encoded = schema.encode(batch)
            census.add(batch.height, encoded.unseen)
            parts.append(np.empty((len(outputs), batch.height)))
            self._scorer.score(encoded.columns, outputs.start, parts[-1], threads)
        if len(parts) == 1:
            return parts[0]
        return np.concatenate([np.empty((len(outputs), 0)), *parts], axis=1)

    def frame(
        self,
        frame: Frame,
        outputs: range,
        present: Present,
        keep: list[str],
        threads: int,
        census: "Census",
    ) -> Frame:
        """The `keep` columns and then the scores, in input order. A lazy input stays lazy."""
        require_columns(frame, keep, "keep")
        types = present(np.empty((len(outputs), 0))).schema
        if clashing := [name for name in keep if name in types]:
            raise LiftwoodError(
                f"The keep column {quoted(clashing)} has the name of a column of scores. "
                "Rename it, or leave it out of keep."
            )
        if isinstance(frame, pl.DataFrame):
            scores = present(self.array(frame, outputs, threads, census))
            return pl.DataFrame([*map(frame.get_column, keep), *scores])

        def score(rows: pl.Series) -> pl.Series:
            # polars already runs a batch on each core.
            return present(self.array(rows.struct.unnest(), outputs, 1, census)).to_struct()

        features = pl.struct(map(column, self.binning.schema.names))
        scored = features.map_batches(score, return_dtype=pl.Struct(types), is_elementwise=True)
        bundle = "_" * (1 + max(map(len, [*keep, *types])))
        return frame.select(*map(column, keep), scored.alias(bundle)).unnest(bundle)


class Census:
    """What scoring met, summed over batches and threads."""

    def __init__(self) -> None:
        self.rows = 0
        #: By feature, the rows with a level that the model never saw.
        self.unseen: Counter[str] = Counter()
        self._lock = Lock()

    def add(self, rows: int, unseen: Mapping[str, int]) -> None:
        with self._lock:
            self.rows += rows
            self.unseen.update(unseen)

    def warn(self) -> None:
        if self.unseen:
            found = ", ".join(f"{rows:,} in {name!r}" for name, rows in self.unseen.most_common())
            warn(f"Rows with a level not seen in training were scored as missing: {found}.")
