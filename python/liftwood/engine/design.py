"""Features as a matrix of floats, for the models that do not work on bins."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from liftwood.engine.numbers import reach_of
from liftwood.tables import Column, Schema

_Floats = NDArray[np.float64]

# Each level costs a dense column. Rarer ones share the row of zeros.
_MOST_LEVELS = 64
# In standard deviations. Some estimators overflow long before a float does.
_LARGEST = 1e6
# A tamed number is linear within this many spreads of its centre, and logarithmic beyond.
_LINEAR_REACH = 3.0
_MEDIAN_DEVIATION_OF_A_NORMAL = 0.6745
_LARGEST_EXACT_FLOAT = 2**53


@dataclass(frozen=True)
class _Scale:
    """Standardises numbers. Infinities count as the most extreme finite values of training."""

    #: Taken off first, so that a float can tell large integers apart.
    origin: int
    low: float
    high: float
    centre: float
    spread: float

    @classmethod
    def of(cls, column: Column, is_robust: bool) -> "_Scale":
        origin = _origin(column)
        numbers = _numbers(column, origin)
        finite = numbers[np.isfinite(numbers)] if np.isfinite(numbers).any() else np.zeros(1)
        reach = reach_of(finite)
        shrunk = finite / reach
        centre, spread = _bulk(shrunk) if is_robust else (shrunk.mean(), shrunk.std())
        ends = float(finite.min()), float(finite.max())
        return cls(origin, *ends, float(centre) * reach, min(float(spread) or 1.0, 1.0) * reach)

    def apply(self, column: Column, tames: bool) -> _Floats:
        numbers = _numbers(column, self.origin)
        if tames:
            finite = np.clip(numbers, self.low, self.high)
        else:
            finite = np.nan_to_num(numbers, nan=np.nan, posinf=self.high, neginf=self.low)
        with np.errstate(over="ignore"):
            scaled = np.clip(finite / self.spread - self.centre / self.spread, -_LARGEST, _LARGEST)
        if not tames:
            return scaled
        linear = np.clip(scaled, -_LINEAR_REACH, _LINEAR_REACH)
        tamed: _Floats = linear + np.arcsinh(scaled - linear)
        return tamed


@dataclass(frozen=True, eq=False)
class Design:
    """Turns encoded features into standardised numbers and a flag for each level."""

    #: For each feature, the bins of its flagged levels, or the scale of its numbers.
    levels: dict[int, range]
    scales: dict[int, _Scale]
    #: The numbers that get a flag for their gaps, or None if the estimator takes NaN.
    flagged_gaps: frozenset[int] | None
    #: Whether numbers are scaled by their bulk, held to their range, and their tails drawn in.
    tames: bool = False

    @classmethod
    def of(
        cls, schema: Schema, columns: Sequence[Column], takes_nan: bool, tames: bool = False
    ) -> "Design":
        levels = _levels(schema)
        numeric = {at: column for at, column in enumerate(columns) if at not in levels}
        scales = {at: _Scale.of(column, tames) for at, column in numeric.items()}
        gaps = (at for at, column in numeric.items() if np.isnan(_numbers(column, 0)).any())
        return cls(levels, scales, None if takes_nan else frozenset(gaps), tames)

    @property
    def width(self) -> int:
        flags = sum(map(len, self.levels.values())) + len(self.flagged_gaps or ())
        return len(self.scales) + flags

    def matrix(self, columns: Sequence[Column]) -> _Floats:
        parts: list[NDArray[Any]] = []
        for at, column in enumerate(columns):
            if at in self.levels:
                parts += [column[0] == level for level in self.levels[at]]
                continue
            numbers = self.scales[at].apply(column, self.tames)
            if self.flagged_gaps is None:
                parts.append(numbers)
            else:
                gaps = np.isnan(numbers)
                parts += [np.where(gaps, 0.0, numbers), *[gaps] * (at in self.flagged_gaps)]
        return np.stack(parts, axis=1, dtype=np.float64)

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON. The levels follow from the schema."""
        return {
            "scales": [astuple(scale) for scale in self.scales.values()],
            "flagged_gaps": None if self.flagged_gaps is None else sorted(self.flagged_gaps),
            "tames": self.tames,
        }

    @classmethod
    def from_dict(cls, schema: Schema, stored: Any) -> "Design":
        levels, gaps = _levels(schema), stored["flagged_gaps"]
        places = (at for at in range(len(schema.features)) if at not in levels)
        scales = {
            at: _Scale(int(origin), *map(float, rest))
            for at, (origin, *rest) in zip(places, stored["scales"], strict=True)
        }
        is_sound = all(
            np.isfinite(astuple(scale)[1:]).all() and scale.spread > 0 and abs(scale.origin) < 2**64
            for scale in scales.values()
        )
        if not is_sound or not scales.keys() >= set(gaps or ()):
            raise ValueError("the scales of its features make no sense")
        return cls(levels, scales, None if gaps is None else frozenset(gaps), bool(stored["tames"]))


def _levels(schema: Schema) -> dict[int, range]:
    return {
        at: range(min(feature.level_bins, _MOST_LEVELS + 1))
        for at, feature in enumerate(schema.features)
        if feature.is_category
    }


def _bulk(numbers: _Floats) -> tuple[float, float]:
    """A centre and a spread that outliers cannot move, and that a flag or many zeros still have."""
    median = np.quantile(numbers, 0.5, method="lower")
    deviations = np.abs(numbers - median)
    if not deviations.any():
        return float(median), 0.0
    spread = float(np.median(deviations[deviations > 0])) / _MEDIAN_DEVIATION_OF_A_NORMAL
    reach = _LINEAR_REACH * spread
    return float(np.clip(numbers, median - reach, median + reach).mean()), spread


def _origin(column: Column) -> int:
    values, missing = column
    present = values if missing is None else values[~missing]
    if values.dtype.kind == "f" or not len(present):
        return 0
    median = int(np.partition(present, len(present) // 2)[len(present) // 2])
    return median if abs(median) >= _LARGEST_EXACT_FLOAT else 0


def _numbers(column: Column, origin: int) -> _Floats:
    values, missing = column
    if origin and values.dtype.itemsize == 8 and values.dtype.kind != "f":
        # By halves, since the whole difference may not fit the type.
        high, low = (half.astype(np.float64) for half in np.divmod(values, 2**32))
        numbers: _Floats = (high - (origin >> 32)) * 2.0**32 + (low - origin % 2**32)
    else:
        numbers = values.astype(np.float64) - float(origin)
    return numbers if missing is None else np.where(missing, np.nan, numbers)
