"""Weights that make the reference stand for the current rows."""

from typing import Any

import numpy as np

from liftwood.drift.odds import Odds
from liftwood.experiment.columns import Floats

_USUAL_TRIM = 0.99


class Weights(np.ndarray[tuple[int], np.dtype[np.float64]]):
    """A NumPy array with a weight for each row of the reference, and mean 1."""

    #: The share of the current rows that the weighted reference fails to stand for.
    uncovered_share: float = 0.0
    #: The share of the weights that were cut down to the cap.
    trimmed_share: float = 0.0

    @property
    def effective_rows(self) -> float:
        """As many equal rows as would give the same precision."""
        plain = np.asarray(self)
        return float(plain.sum() ** 2 / np.square(plain).sum())

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """Whatever is computed from weights is an ordinary array or number."""
        return np.asarray(array)[()] if return_scalar else np.asarray(array)

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(self)[key]

    def __repr__(self) -> str:
        return (
            f"Weights for {self.size:,} rows, which count as {self.effective_rows:,.0f}. The "
            f"largest is {self.max():.3g}, {self.trimmed_share:.1%} were trimmed, and "
            f"{self.uncovered_share:.1%} of the current rows are not covered."
        )

    __str__ = __repr__


def weights_of(odds: Odds, own: Floats | None, trim: float | None) -> Weights:
    """`own` are the weights that the reference already had."""
    ratios = np.exp(odds.reference)
    cap = float(np.quantile(ratios, _USUAL_TRIM if trim is None else trim))
    if trim is None:
        # A percentile alone would flatten a rare segment that has become common, however many
        # rows it has. A cap that grows as the root of the rows lets the bias vanish.
        cap = max(cap, len(ratios) ** 0.5 / 4)
    trimmed = np.minimum(ratios, cap) * (1.0 if own is None else own)
    weights: Weights = (trimmed / trimmed.mean()).view(Weights)
    weights.trimmed_share = float(np.mean(ratios > cap))
    # Current rows far beyond the reference's largest ratio have no counterpart, trimmed or not.
    reach = min(cap, 2 * float(ratios.max()))
    weights.uncovered_share = float(np.maximum(1 - reach * np.exp(-odds.current), 0).mean())
    return weights
