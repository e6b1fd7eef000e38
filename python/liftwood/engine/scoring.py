"""Scoring frames, at once or inside polars' streaming engine."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood.engine import _core, single
from liftwood.engine.bins import BINS, Binning, bins_of, bounded_batches
from liftwood.engine.census import Census
from liftwood.engine.formula import Computed, Source, Term, compiled
from liftwood.errors import LiftwoodError, quoted
from liftwood.tables import Column, Frame, column, require_columns

__all__ = ["Census", "Compute", "Predictor", "Present", "Scores", "refuse_clashes"]

Scores = NDArray[np.float64]
#: Turns outputs x rows into the columns that a user asked for.
Present = Callable[[Scores], pl.DataFrame]
#: Gives outputs x rows for encoded columns, on a number of threads.
Compute = Callable[[Sequence[Column], int], Scores]


class Predictor:
    """Bins, sources and a head. It never changes, so any number of threads may share it."""

    def __init__(self, binning: Binning, sources: Sequence[Source], head: _core.Head) -> None:
        self.binning, self.sources, self.head = binning, tuple(sources), head
        self.ensembles = [source for source in sources if isinstance(source, _core.Ensemble)]
        self.is_own = len(self.ensembles) == len(sources)
        # With outside models among the sources, Rust gives only the ensembles' own sums.
        sums = sum(ensemble.width for ensemble in self.ensembles)
        own_head = head if self.is_own else _core.Head.of(sums, [], range(sums))
        self._scorer = _core.Scorer(binning.bins, self.ensembles, own_head)
        self._row_scorers: dict[tuple[object, ...], single.ScoreOne] = {}

    @classmethod
    def of(cls, binning: Binning, outputs: Sequence[Term]) -> "Predictor":
        return cls(binning, *compiled(outputs))

    def __reduce__(self) -> tuple[Any, ...]:
        return Predictor, (self.binning, self.sources, self.head)

    @property
    def ensemble(self) -> _core.Ensemble:
        """The trees of a forest or of plain boosting. Those that only assist have one output."""
        return max(self.ensembles, key=lambda ensemble: ensemble.width)

    def importances(self) -> Scores:
        gains = self.ensemble.importances(len(self.binning.schema.features))
        total = sum(gains) or 1.0
        return np.array([gain / total for gain in gains])

    def outputs(self, chosen: range) -> Compute:
        def compute(columns: Sequence[Column], threads: int) -> Scores:
            if self.is_own:
                return _scored(self._scorer, chosen, columns, threads)
            out = np.empty((len(chosen), len(columns[0][0])))
            self.head.apply(self._inputs(columns, chosen, threads), chosen.start, out)
            return out

        return compute

    def one(self, first: int, prefix: str, labels: tuple[str, ...]) -> single.ScoreOne:
        """A function from a mapping to the outputs from `first` on, named by prefix and label."""
        key = (first, prefix, labels)
        if (score := self._row_scorers.get(key)) is None:
            schema, names = self.binning.schema, [prefix + label for label in labels]
            if self.is_own:
                score = single.of_trees(schema, self._scorer, first, names)
            else:
                score = single.of_columns(
                    schema, self.outputs(range(first, first + len(names))), names
                )
            self._row_scorers[key] = score
        return score

    def of_binned(
        self, matrix: NDArray[np.uint8], chosen: NDArray[np.bool_], threads: int
    ) -> Scores:
        """Every output for the chosen training rows."""
        numbers = np.flatnonzero(chosen).astype(np.uint32)
        out = np.empty((self.head.width, len(numbers)))
        self._scorer.score_binned(matrix, numbers, out, threads)
        return out

    def on_bins(self, chosen: range, columns: Sequence[Column]) -> tuple[Compute, list[Column]]:
        """`outputs` for rows that are scored many times, and their columns, binned once for it."""
        if not self.is_own:
            return self.outputs(chosen), list(columns)
        matrix = bins_of(self.binning.bins, columns)
        binned: list[Column] = [(bins.copy(), None) for bins in matrix.T[: len(columns)]]
        # A category's values are its bins.
        as_categories = _core.Bins.fit(binned, [BINS] * len(binned), BINS - 1, 1)
        scorer = _core.Scorer(as_categories, self.ensembles, self.head)
        return partial(_scored, scorer, chosen), binned

    def variances(self, columns: Sequence[Column], threads: int) -> Scores:
        """Of each effect, if `ensemble` is a causal forest."""
        out = np.empty((self.ensemble.width // 2 - 1, len(columns[0][0])))
        self._scorer.variances(columns, self.ensembles.index(self.ensemble), out, threads)
        return out

    def _inputs(self, columns: Sequence[Column], chosen: range, threads: int) -> Scores:
        rows, needs = len(columns[0][0]), self.head.needs(chosen.start, chosen.stop)
        sums = np.empty((sum(ensemble.width for ensemble in self.ensembles), rows))
        if self.ensembles:
            self._scorer.score(columns, 0, sums, threads)
        own, matrix_of = iter(sums), cache(lambda design: design.matrix(columns))
        inputs: list[Scores] = []
        for source in self.sources:
            if isinstance(source, _core.Ensemble):
                inputs.extend(islice(own, source.width))
            elif not any(needs[len(inputs) :][: source.width]):
                inputs.extend(np.zeros((source.width, rows)))
            elif isinstance(source, Computed):
                inputs.extend(source.outputs(columns, threads))
            else:
                inputs.append(source.predict(matrix_of(source.design)))
        return np.array(inputs)

    def array(self, frame: Frame, compute: Compute, threads: int, census: Census) -> Scores:
        schema, parts = self.binning.schema, []
        for batch in bounded_batches(frame, schema.names):
            encoded = schema.encode(batch, threads)
            census.add(batch.height, encoded.unseen)
            census.count_bins(self.binning, encoded.columns)
            parts.append(compute(encoded.columns, threads))
        if not parts:
            return self.array(pl.DataFrame(schema=frame.collect_schema()), compute, 1, census)
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)

    def frame(
        self,
        frame: Frame,
        compute: Compute,
        present: Present,
        keep: list[str],
        threads: int,
        census: Census,
    ) -> Frame:
        """The `keep` columns and then the scores, in input order. A lazy input stays lazy."""
        require_columns(frame, keep, "keep")
        if isinstance(frame, pl.DataFrame):
            scores = present(self.array(frame, compute, threads, census))
            refuse_clashes(keep, scores.columns)
            return pl.DataFrame({name: frame.get_column(name) for name in keep} | scores.to_dict())
        nothing = pl.DataFrame(schema=frame.collect_schema())
        types = present(self.array(nothing, compute, 1, census)).schema
        refuse_clashes(keep, types.names())

        def score(rows: pl.Series) -> pl.Series:
            # polars already runs a batch on each core.
            return present(self.array(rows.struct.unnest(), compute, 1, census)).to_struct()

        features = pl.struct(map(column, self.binning.schema.names))
        scored = features.map_batches(score, return_dtype=pl.Struct(types), is_elementwise=True)
        bundle = "_" * (1 + max(map(len, [*keep, *types])))
        return frame.select(*map(column, keep), scored.alias(bundle)).unnest(bundle)


def _scored(scorer: _core.Scorer, chosen: range, columns: Sequence[Column], threads: int) -> Scores:
    out = np.empty((len(chosen), len(columns[0][0])))
    scorer.score(columns, chosen.start, out, threads)
    return out


def refuse_clashes(keep: list[str], scores: list[str]) -> None:
    if clashing := [name for name in keep if name in scores]:
        raise LiftwoodError(
            f"The keep column {quoted(clashing)} has the name of a column of scores. "
            "Rename it, or leave it out of keep."
        )
