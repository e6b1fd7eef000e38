"""Each feature on its own, judged from its rows in each bin."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood.experiment.contingency import Fourfold
from liftwood.metrics.intervals import chi_square_tail
from liftwood.tables import Feature, Schema
from liftwood.tables.levels import POOLED_BIN

Counts: TypeAlias = NDArray[Any]

#: A shift of 0.22 standard deviations, or a new level in about 1% of the rows.
MIN_PSI = 0.05
#: The chance of a false alarm from all features together, and again from each other test.
FALSE_ALARMS = 0.002
_RANGES = 10
_FEWEST_EXPECTED = 5
_RARE_ROWS, _GROWN_ROWS = 10, 30
# Without a floor, an empty cell would make the index infinite.
_LEAST_SHARE = 1e-4
_NOTABLE_SHARE = 0.01
_NOTABLE_RANK = 0.03
_COLUMNS = {
    "feature": pl.String(),
    "drifted": pl.Boolean(),
    "psi": pl.Float64(),
    "null_change": pl.Float64(),
    "unseen_share": pl.Float64(),
    "finding": pl.String(),
    "excess": pl.Float64(),
    "separation": pl.Float64(),
}


def drifted_features(
    schema: Schema, expected: Counts, observed: Counts, unseen: Mapping[str, float] | None = None
) -> pl.DataFrame:
    """The features whose `observed` bins differ from a model's `expected` ones, worst first.

    `unseen` says how many of the counted rows had a level that the model never saw.
    """
    table = against_model(schema, expected, observed, unseen or {}, MIN_PSI).filter("drifted")
    table = table.sort("excess", descending=True, maintain_order=True)
    return table.drop("drifted", "excess", "separation")


def against_model(
    schema: Schema,
    expected: Counts,
    observed: Counts,
    unseen: Mapping[str, float],
    min_psi: float,
    strays: Mapping[str, tuple[float, float]] | None = None,
) -> pl.DataFrame:
    expected, observed = np.array(expected, dtype=float), np.array(observed, dtype=float)
    novelties = dict(strays or {})
    for feature, before, after in zip(schema.features, expected, observed, strict=True):
        # A model bins unseen levels as missing. Here they are rare levels, as they were before.
        new = min(unseen.get(feature.name, 0), after[0])
        after[0] -= new
        after[POOLED_BIN] += new
        if feature.is_category:
            pooled = max(len(feature.levels) - POOLED_BIN + 1, 0)
            lone = int(np.count_nonzero(before[1:POOLED_BIN] == 1))
            novelties[feature.name] = (lone + pooled, new)
            _pool_rare_levels(before, after)
    return compare_bins(schema, expected, observed, novelties, min_psi)


def _pool_rare_levels(before: Counts, after: Counts) -> None:
    """A rare level has its own bin because training happened to meet it, so it shrinks in new rows.

    Together with the pooled and the unseen ones, rare levels keep their share. One that has
    become common stays apart, to be named.
    """
    has_grown = after * before.sum() > _GROWN_ROWS * after.sum()
    is_rare = (before < _RARE_ROWS) & ~(has_grown & (after > _GROWN_ROWS))
    is_rare[[0, POOLED_BIN]] = False
    for counts in (before, after):
        counts[POOLED_BIN] += counts[is_rare].sum()
        counts[is_rare] = 0


def compare_bins(
    schema: Schema,
    expected: Counts,
    observed: Counts,
    novelties: Mapping[str, tuple[float, float]],
    min_psi: float,
) -> pl.DataFrame:
    """A row for each feature.

    `novelties` has, for a category, the reference's rows with a level that occurs once and the
    current rows with a level that it lacks. Without drift the two shares agree (Good-Turing).
    A number may have an entry too: each side's rows that could lie far outside the usual range.
    `excess` is the index less what chance alone gives. `separation` is the distance between the
    two distributions, from 0 to 1, and 0 unless the feature drifted.
    """
    alpha = FALSE_ALARMS / max(len(schema.features) + len(novelties), 1)
    rows = [
        _compared(feature, np.array(pair, dtype=float), novelties.get(feature.name), min_psi, alpha)
        for feature, *pair in zip(schema.features, expected, observed, strict=True)
    ]
    return pl.DataFrame(rows, schema=_COLUMNS, orient="row")


def _compared(
    feature: Feature,
    counts: Counts,
    novelty: tuple[float, float] | None,
    min_psi: float,
    alpha: float,
) -> tuple[object, ...]:
    totals = counts.sum(axis=1)
    if not totals.all():
        return feature.name, False, 0.0, 0.0, None, None, 0.0, 0.0
    shares = counts / totals[:, None]
    cells = _cells(counts, feature.is_category)
    psi, excess = _stability(cells)
    drifted = excess >= min_psi and _g_test(cells) < alpha
    findings = [] if feature.is_category else _direction(shares[:, 1:])
    unseen_share, novel_share = None, 0.0
    if novelty is not None:
        lone, unseen = novelty
        share = unseen / totals[1]
        if (novel_share := share - lone / totals[0]) >= _NOTABLE_SHARE:
            split = np.array([[lone, totals[0] - lone], [unseen, totals[1] - unseen]])
            p_value = Fourfold(unseen, lone + unseen, totals[1], totals.sum()).p_value()
            if (novel := _stability(split)[1]) >= min_psi and p_value < alpha:
                drifted, excess = True, max(excess, novel)
            what = "new levels" if feature.is_category else "values far outside the usual range"
            findings.append(f"{what} in {share:.0%} of the rows")
        if feature.is_category:
            unseen_share = share
            findings += _level_that_moved(feature, shares)
    if abs(null_change := shares[1, 0] - shares[0, 0]) >= _NOTABLE_SHARE:
        missing = f"missing went from {shares[0, 0]:.0%} to {shares[1, 0]:.0%}"
        findings = [missing, *findings]
    finding = ("; ".join(findings) or "another spread") if drifted else None
    separation = max(_distance(shares, cells, feature.is_category), novel_share) if drifted else 0.0
    return feature.name, bool(drifted), psi, null_change, unseen_share, finding, excess, separation


def _cells(counts: Counts, is_category: bool) -> Counts:
    """Missing values, and a category's levels or a number's tenths. Thin cells are pooled."""
    if not is_category:
        present = counts[:, 1:].sum(axis=0)
        middles = (present.cumsum() - present / 2) / max(present.sum(), 1)
        ranges = np.append(0, 1 + (middles * _RANGES).astype(int))
        counts = np.array([np.bincount(ranges, side) for side in counts])
    is_thin = counts.sum(axis=0) * counts.sum(axis=1).min() < _FEWEST_EXPECTED * counts.sum()
    if not is_category and is_thin[1:].sum() > _RANGES // 2 and counts[:, 1:].any():
        # So few rows allow only two halves.
        counts = np.add.reduceat(counts, [0, 1, 1 + counts.shape[1] // 2], axis=1)
        is_thin = np.zeros(3, dtype=np.bool_)
    cells = np.column_stack([counts[:, ~is_thin], counts[:, is_thin].sum(axis=1)])
    return cells[:, cells.any(axis=0)]


def _stability(cells: Counts) -> tuple[float, float]:
    """The population stability index, and the same less its mean under no drift."""
    totals = cells.sum(axis=1, keepdims=True)
    # An empty cell counts as half a row of the two sides together.
    before, after = np.maximum(cells / totals, max(_LEAST_SHARE, 0.5 / totals.sum()))
    psi = float(((after - before) * np.log(after / before)).sum())
    return psi, max(psi - (cells.shape[1] - 1) * float((1 / totals).sum()), 0.0)


def _g_test(cells: Counts) -> float:
    expected = np.outer(cells.sum(axis=1), cells.sum(axis=0)) / cells.sum()
    filled = cells > 0
    statistic = 2 * float((cells[filled] * np.log(cells[filled] / expected[filled])).sum())
    return chi_square_tail(statistic, cells.shape[1] - 1)


def _distance(shares: Counts, cells: Counts, is_category: bool) -> float:
    """Total variation for a category, and Kolmogorov's distance for a number."""
    if is_category:
        return float(np.abs(np.subtract(*(cells / cells.sum(axis=1, keepdims=True)))).sum() / 2)
    return float(np.abs(np.subtract(*shares).cumsum()).max())


def _direction(shares: Counts) -> list[str]:
    if not shares.any(axis=1).all():
        return []
    before, after = shares / shares.sum(axis=1, keepdims=True)
    rise = float((after * (before.cumsum() - before / 2)).sum()) - 0.5
    return [] if abs(rise) < _NOTABLE_RANK else ["higher" if rise > 0 else "lower"]


def _level_that_moved(feature: Feature, shares: Counts) -> list[str]:
    before, after = shares[:, 1 : min(len(feature.levels) + 1, POOLED_BIN)]
    # On this scale a rare level's change weighs as much as it tells.
    moves = np.abs(np.sqrt(after) - np.sqrt(before)) * (np.abs(after - before) >= _NOTABLE_SHARE)
    if not moves.any():
        return []
    level = int(moves.argmax())
    return [f"{feature.levels[level]!r} went from {before[level]:.0%} to {after[level]:.0%}"]
