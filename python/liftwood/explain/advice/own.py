"""Liftwood's own models under changes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from liftwood.engine import Census, Predictor, _core
from liftwood.engine.bins import bins_of
from liftwood.engine.scoring import Scores
from liftwood.errors import LiftwoodError, quoted
from liftwood.explain.advice.aims import Aim
from liftwood.explain.advice.noise import Codes, Noise, Spread, Variances, Verdict
from liftwood.explain.advice.subject import Change
from liftwood.explain.foreign import unknown_levels
from liftwood.explain.probes import as_series
from liftwood.models.estimator import Estimator
from liftwood.tables import Column, Feature, Frame, Rows, scan, spell

#: New values by feature's place, laid out as in a `Change`.
_Encoded = dict[int, Column]
_NUMBER_TYPES = {"float": pl.Float64, "float32": pl.Float32, "boolean": pl.Boolean}


@dataclass(frozen=True)
class _Prepared:
    sweeper: _core.Sweeper | None
    verdicts: dict[int, Verdict] = field(default_factory=dict)


# So that advising a few rows at a time pays for tables and probes only once.
_PREPARED: WeakKeyDictionary[Predictor, dict[Aim, _Prepared]] = WeakKeyDictionary()


class OwnModel:
    def __init__(self, model: Estimator[Any], aim: Aim, census: Census) -> None:
        self._model, self._aim, self._census = model, aim, census
        self._predictor: Predictor = model.fitted_.predictor
        self._bins, self._schema = self._predictor.binning.bins, model.schema_
        self._places = {name: place for place, name in enumerate(self._schema.names)}
        self._compute = self._predictor.outputs(aim.outputs)
        self.of_chances, self.error = aim.of_chances, aim.error
        self.threads, self.width = model._threads, len(self._places)
        known = _PREPARED.setdefault(self._predictor, {})
        if aim not in known:
            known[aim] = _Prepared(self._compile())
        self._sweeper = known[aim].sweeper
        rows = int(model.fitted_.bin_counts[0].sum())
        self._noise = Noise(
            self._spreads, self._probe, rows, aim.error, aim.of_chances, known[aim].verdicts
        )

    def read(self, data: Rows, keep: list[str], derived: list[str]) -> tuple[Frame, list[str]]:
        if derived:  # They need not be in the data yet.
            return scan(data, schema=self._schema, keep=keep), self._schema.names
        return self._model._read(data, keep), self._schema.names

    def parsed(self, rows: pl.DataFrame) -> pl.DataFrame:
        types = rows.schema
        texts = [it for it in self._schema.features if types.get(it.name) == pl.String]
        numbers = {
            feature.name: as_series(feature.encode(rows.get_column(feature.name))[0]).cast(dtype)
            for feature in texts
            if (dtype := self._number_type(feature)) is not None
        }
        return pl.DataFrame(rows.to_dict() | numbers) if numbers else rows

    def _number_type(self, feature: Feature) -> type[pl.DataType] | None:
        if feature.symbol == "%":  # It must stay text, since 12% may be 12 or 0.12.
            return None
        if feature.kind != "integer":
            return _NUMBER_TYPES.get(feature.kind)
        edges = self._bins.edges()[self._places[feature.name]]
        return pl.Int64 if max(map(abs, edges), default=0) > 2**53 else pl.Float64

    def check_types(self, frame: Frame) -> None:
        self._schema.check(frame)

    def is_category(self, feature: str) -> bool:
        return self._schema.features[self._places[feature]].is_category

    def check_values(self, feature: str, values: pl.Series) -> None:
        known = self._schema.features[self._places[feature]]
        (encoded, missing), _ = known.encode(values)
        is_unknown = np.isnan(encoded) if missing is None else missing
        if known.is_category or known.kind == "boolean":
            is_unknown = encoded == 0 if known.is_category else ~np.isin(encoded, (0, 1))
        if is_unknown.any():
            found = spell(values).filter(is_unknown)
            if known.is_category or known.kind == "boolean":
                raise unknown_levels(
                    feature, found, known.levels if known.is_category else ("false", "true")
                )
            raise LiftwoodError(f"{quoted(found)} is no value of {feature!r}. Leave it out.")

    def may_matter(self, feature: str) -> bool:
        return self._noise.verdict(self._places[feature]).is_real

    def score(self, rows: pl.DataFrame) -> Scores:
        return self._aim.value(self._compute(self._schema.encode(rows).columns, 1))

    def sweep(
        self, rows: pl.DataFrame, changes: Sequence[Change]
    ) -> tuple[Scores, list[Variances]]:
        encoded = self._schema.encode(rows)
        self._census.add(rows.height, encoded.unseen)
        self._census.count_bins(self._predictor.binning, encoded.columns)
        matrix, news = bins_of(self._bins, encoded.columns), list(map(self._encode, changes))
        binned = [
            (list(new), self._codes(new, change.options))
            for new, change in zip(news, changes, strict=True)
        ]
        if self._sweeper is not None:
            scores = self._swept(self._sweeper, matrix, binned)
        else:
            parts = (
                self._rescored(encoded.columns, new, change.options)
                for new, change in zip(news, changes, strict=True)
            )
            scores = np.vstack([self._rescored(encoded.columns, {}, 1), *parts])
        return scores, [self._variances(matrix, *change) for change in binned]

    def _compile(self) -> _core.Sweeper | None:
        predictor, outputs = self._predictor, self._aim.outputs
        if not predictor.is_own:
            return None
        return _core.Sweeper.of(
            predictor.ensembles, self.width, predictor.head, outputs.start, outputs.stop
        )

    def _encode(self, change: Change) -> _Encoded:
        places = {self._places[name]: values for name, values in change.columns.items()}
        return {at: self._schema.features[at].encode(values)[0] for at, values in places.items()}

    def _codes(self, new: _Encoded, options: int) -> Codes:
        """Options x (1 or rows) x features."""
        codes = bins_of(self._bins.select(list(new)), list(new.values()))[:, : len(new)]
        return np.ascontiguousarray(codes).reshape(options, -1, len(new))

    def _swept(
        self, sweeper: _core.Sweeper, matrix: Codes, changes: list[tuple[list[int], Codes]]
    ) -> Scores:
        versions = 1 + sum(len(codes) for _, codes in changes)
        out = np.empty((len(self._aim.outputs), versions, len(matrix)))
        sweeper.score(matrix, changes, out)
        return self._aim.value(out)

    def _rescored(self, columns: Sequence[Column], new: _Encoded, options: int) -> Scores:
        """The plain way, for very large trees and for what is not trees."""
        rows = len(columns[0][0])

        def part(values: Any, option: int) -> Any:
            own = values.reshape(options, -1)[option]
            return own if len(own) == rows else own.repeat(rows)

        def score(option: int) -> Scores:
            changed = list(columns)
            for at, (values, missing) in new.items():
                changed[at] = (
                    part(values, option),
                    None if missing is None else part(missing, option),
                )
            return self._aim.value(self._compute(changed, 1))

        return np.array([score(option) for option in range(options)])

    def _variances(self, matrix: Codes, places: list[int], codes: Codes) -> Variances:
        pairs = [(at, matrix[:, at], codes[..., number]) for number, at in enumerate(places)]
        is_alone = len(places) == 1
        return self._noise.variances([(*it, is_alone or it[1] != it[2]) for it in pairs])

    def _spreads(self) -> list[Spread]:
        counts = self._model.fitted_.bin_counts
        shares = zip(counts / counts.sum(axis=1, keepdims=True), self._schema.features, strict=True)
        return [Spread(own, not feature.is_category) for own, feature in shares]

    def _probe(self, probes: Codes, column: int, codes: Codes) -> Scores:
        if self._sweeper is not None:
            return self._swept(self._sweeper, probes, [([column], codes[..., None].copy())])[1:]
        edges = self._bins.edges()

        def decoded(at: int, bins: Codes) -> Column:
            is_category = self._schema.features[at].is_category
            return (bins.copy() if is_category else _bin_values(edges[at]).take(bins)), None

        columns = [decoded(at, bins) for at, bins in enumerate(probes.T)]
        return self._rescored(columns, {column: decoded(column, codes.ravel())}, len(codes))


def _bin_values(edges: Sequence[float]) -> Scores:
    """A value from each bin. The last has no edge, so it gets one a step further on."""
    last = float(edges[-1]) if edges else 0.0
    step = last - edges[-2] if len(edges) > 1 and math.isfinite(edges[-2]) else 1.0
    return np.array([np.nan, *edges, max(last + step, math.nextafter(last, math.inf))], np.float64)
