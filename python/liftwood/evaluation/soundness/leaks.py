"""Columns that tell too much about the outcome to have been measured before it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from liftwood.engine import BINS, Binned
from liftwood.experiment import Experiment
from liftwood.experiment.columns import Floats, Mask

# The shares of the variance that make a column a copy of the outcome, and a close relative.
_COPIED = {"binary": 0.9, "amount": 0.995}
_RELATED = {"binary": 0.5, "amount": 0.95}
# An amount with one value this common, such as a spend of 0, is also read as yes or no.
_USUAL_SHARE = 0.2
_PURITY = 0.995
_FEWEST_DRAWS = 20
# Chance would leave a set pure less often than exp(-25).
_LEAST_SURPRISE = 25
_LEAST_SHARE_OF_KIND = 0.02


class Leak(NamedTuple):
    evidence: str
    #: Otherwise an honest column could do the same, as a rule of eligibility does.
    is_proof: bool


def leaks_of(experiment: Experiment, rows: Binned) -> dict[str, Leak]:
    outcomes, groups = experiment.outcomes, experiment.group_codes
    values, places, counts = np.unique(outcomes, return_inverse=True, return_counts=True)
    if len(values) < 2:
        return {}
    ranks = ((counts.cumsum() - (counts + len(outcomes)) / 2) / len(outcomes))[places]
    usual = values[counts.argmax()] if counts.max() >= _USUAL_SHARE * len(outcomes) else None
    unusual = None if usual is None else outcomes != usual
    kind, spread = "binary" if len(values) == 2 else "amount", float(np.square(ranks).sum())
    draw_rows = 1 if groups is None else len(outcomes) / (int(groups.max()) + 1)
    name = repr(experiment.outcome)
    kinds = (f"{name} is {usual or 0:g}", f"{name} is not {usual or 0:g}")
    if kind == "binary":
        kinds = (kinds[0], f"{name} is {values[values != usual][0]:g}")

    found = {}
    for at, feature in enumerate(rows.binning.schema.features):
        bins, sizes = np.ascontiguousarray(rows.matrix[:, at]), rows.bin_counts[at].astype(float)
        share = _explained(np.bincount(bins, ranks, BINS).astype(float), sizes, spread, draw_rows)
        leaks = []
        if share >= _RELATED[kind]:
            leaks.append(Leak(f"it explains {share:.1%} of {name}", share >= _COPIED[kind]))
        if unusual is not None:
            sets = _natural_sets(sizes, feature.is_category)
            leaks += _pure_sets(sets, bins[unusual], sizes, draw_rows, kinds)
        if leaks:
            found[feature.name] = max(leaks, key=lambda leak: leak.is_proof)
    return found


def _explained(sums: Floats, sizes: Floats, spread: float, draw_rows: float) -> float:
    """The share of the variance that lies between bins, less what so many bins get by chance."""
    draws, used = sizes.sum() / draw_rows, np.count_nonzero(sizes)
    if draws - used < max(_FEWEST_DRAWS, used):
        return 0.0
    left = 1 - (sums * sums / sizes.clip(1)).sum() / spread
    return float(1 - left * (draws - 1) / (draws - used))


def _natural_sets(sizes: Floats, is_category: bool) -> Mask:
    """Sets x bins: single values, and all but the commonest.

    The far tail of a strong predictor can be pure too, so no set is cut from a smooth range.
    """
    commonest = sizes.argmax()
    is_lumpy = sizes[commonest] >= _USUAL_SHARE * sizes.sum()
    singles = np.flatnonzero(sizes) if is_category else [0, commonest * is_lumpy]
    sets: Mask = np.asarray(singles)[:, None] == np.arange(BINS)
    others = np.array([0, commonest * is_lumpy])[:, None] != np.arange(BINS)
    return np.vstack([sets, others])


def _pure_sets(
    sets: Mask, unusual: NDArray[np.uint8], sizes: Floats, draw_rows: float, kinds: tuple[str, str]
) -> list[Leak]:
    """For each of the outcome's two kinds, the largest set that holds nothing else."""
    rows, of_unusual = (sets * sizes).sum(axis=1), np.bincount(unusual, minlength=BINS)
    leaks = []
    for kind, by_bin in zip(kinds, (sizes - of_unusual, of_unusual), strict=True):
        hits, rate = (sets * by_bin).sum(axis=1), by_bin.sum() / sizes.sum()
        fewest = draw_rows * max(_FEWEST_DRAWS, _LEAST_SURPRISE / -math.log(rate))
        is_pure = rows - hits <= (1 - _PURITY) * (1 - rate) * rows
        is_pure &= hits >= max(fewest, _LEAST_SHARE_OF_KIND * by_bin.sum())
        if is_pure.any():
            at = (hits * is_pure).argmax()
            evidence = (
                f"it picks out {rows[at]:,.0f} rows, and {kind} in {hits[at] / rows[at]:.0%} of "
                f"them, against {rate:.1%} of all rows"
            )
            leaks.append(Leak(evidence, bool(rate < 0.5)))
    return leaks
