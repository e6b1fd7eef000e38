"""Which features the effect varies with, straight from an experiment."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood import arguments
from liftwood.engine import BINS, Binned
from liftwood.engine.numbers import reach_of
from liftwood.errors import quoted
from liftwood.evaluation.display import Block, Grid, Prose, Result, three_digits
from liftwood.experiment import Experiment
from liftwood.experiment.columns import Floats
from liftwood.experiment.goals import better_way
from liftwood.experiment.learning import cross_fit
from liftwood.metrics.inputs import require_experiment, treated_code
from liftwood.metrics.intervals import Intervals, chi_square_tail
from liftwood.metrics.robust import robust_scores
from liftwood.models.rules import describe_bins

Places = NDArray[np.intp]

_NUMBER_SEGMENTS = 5
_MOST_LEVELS = 12
# A segment's mean is far from normal unless every arm has some rows in it.
_FEWEST_ROWS_IN_ARM = 20
_MOST_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class Modifiers(Result):
    """How much each arm's effect varies with each feature alone."""

    #: For each `arm` and `feature`, strongest first: `spread`, `p_value` and `above_noise`.
    frame: pl.DataFrame
    #: For each `arm`, `feature` and `segment`: its `share`, and its `effect`, `low` and `high`.
    segments: pl.DataFrame
    outcome: str
    goal: str
    rows: int
    level: float

    @property
    def features(self) -> list[str]:
        """Those that clearly modify the effect of some arm."""
        return self.frame.filter("above_noise")["feature"].unique(maintain_order=True).to_list()

    def extremes(self, arm: str, feature: str) -> list[tuple[float, str]]:
        """The lowest and the highest effect, each with its segment."""
        own = self.segments.filter(arm=arm, feature=feature).sort("effect")
        return own["effect", "segment"][[0, -1]].rows()

    def to_dict(self) -> dict[str, Any]:
        facts = {name: it for name, it in vars(self).items() if not isinstance(it, pl.DataFrame)}
        return facts | {"features": self.frame.to_dicts(), "segments": self.segments.to_dicts()}

    def _blocks(self) -> list[Block]:
        verdict = f"It clearly varies with {quoted(self.features)}."
        blocks: list[Block] = [
            Prose(
                f"How the effect on {self.outcome!r} varies with each feature, in {self.rows:,} "
                f"rows; {better_way(self.goal)} is better. "
                + (verdict if self.features else "No single feature clearly modifies it.")
            )
        ]
        for (arm,), part in self.frame.group_by("arm", maintain_order=True):
            shown = part.head(max(_MOST_SHOWN, int(part["above_noise"].sum()))).to_dicts()
            heading = [f"Effect of {arm!r}", "Lowest", "Highest", "Spread", "p"]
            blocks.append(Grid(heading, list(map(self._cells, shown)), left=3))
        return blocks

    def _cells(self, row: dict[str, Any]) -> list[str]:
        ends = ["", ""]
        if row["above_noise"]:
            pairs = self.extremes(row["arm"], row["feature"])
            ends = [f"{three_digits(effect)} if {segment}" for effect, segment in pairs]
        chance = f"{row['p_value']:.3f}" if row["p_value"] >= 0.001 else "<0.001"
        return [row["feature"], *ends, three_digits(row["spread"]), chance]


def effect_modifiers(
    experiment: Experiment, arm: object = None, *, level: float = 0.95
) -> Modifiers:
    """Ranks the features by how much the effect varies with each, alone. It needs no model.

    A feature is cut into a few segments, and doubly robust scores give the effect in each.
    `spread` is the standard deviation of those effects, less what noise adds. `p_value` tests that
    they are equal, and allows for the number of features and arms.
    """
    require_experiment(experiment)
    codes = range(1, len(experiment.arms)) if arm is None else [treated_code(experiment, arm)]
    intervals = Intervals(experiment, level)
    binned = cross_fit(experiment, 0, arguments.thread_count(), progress=False).rows
    scores, features = robust_scores(experiment), binned.binning.schema.features
    effects = {
        experiment.arms[code]: _Effects(scores.effects(code), scores.weights) for code in codes
    }
    edges, ranking, segments = binned.binning.bins.edges(), [], []
    for place, feature in enumerate(features):
        bins = np.ascontiguousarray(binned.matrix[:, place])
        by_bin, counts = _segments(binned, place), np.bincount(bins, scores.weights, BINS)
        members, totals = by_bin[bins], np.bincount(by_bin, counts)
        shares, present = totals / totals.sum(), np.flatnonzero(totals)
        names = [
            describe_bins(feature, edges[place], _bins_in(by_bin, int(segment)), counts[0] > 0)
            for segment in present
        ]
        for name, own in effects.items():
            spread, chance, means, variances = own.by_segment(members, shares, experiment)
            chance = min(chance * len(features) * len(codes), 1.0)
            ranking.append((name, feature.name, spread, chance, chance < 1 - intervals.level))
            margins = own.unit * intervals.margins(variances)
            for label, *figures in zip(names, shares[present], means, margins, strict=True):
                share, mean, margin = figures
                segments.append(
                    (name, feature.name, label, share, mean, mean - margin, mean + margin)
                )
    frame = pl.DataFrame(
        ranking, ["arm", "feature", "spread", "p_value", "above_noise"], orient="row"
    )
    by_arm = pl.col("arm").cast(pl.Enum(list(effects))).to_physical()
    frame = frame.sort(by_arm, ~pl.col("above_noise"), -pl.col("spread"), maintain_order=True)
    columns = ["arm", "feature", "segment", "share", "effect", "low", "high"]
    table = pl.DataFrame(segments, columns, orient="row").sort(by_arm, maintain_order=True)
    return Modifiers(
        frame, table, experiment.outcome, experiment.goal, len(experiment), intervals.level
    )


def _bins_in(by_bin: Places, segment: int) -> frozenset[int]:
    return frozenset(np.flatnonzero(by_bin == segment).tolist())


def _segments(binned: Binned, place: int) -> Places:
    """The segment of each bin: common levels or runs of numbers, and missing values if many."""
    by_arm, found = binned.group_counts[place].astype(np.int64), np.zeros(BINS, dtype=np.intp)
    is_enough = by_arm.min(axis=0) >= _FEWEST_ROWS_IN_ARM
    if binned.binning.schema.features[place].is_category:
        # Levels are numbered commonest first. The rest share segment 0.
        own = np.flatnonzero(is_enough)[:_MOST_LEVELS]
        found[own] = np.arange(1, len(own) + 1)
        if len(own) and by_arm[:, found == 0].sum(axis=1).min() < _FEWEST_ROWS_IN_ARM:
            found[found == 0] = len(own)
        return found
    left, held = by_arm[:, 1:].sum(axis=1), np.zeros(len(by_arm), dtype=np.int64)
    segment, target = 0, left.sum() / _NUMBER_SEGMENTS
    for bin in range(1, BINS):
        # A common value starts a segment of its own, or a rare flag below it would vanish.
        is_full = held.sum() + by_arm[:, bin].sum() / 2 >= target
        if is_full and min(held.min(), left.min()) >= _FEWEST_ROWS_IN_ARM:
            segment, held = segment + 1, np.zeros_like(held)
        found[bin], held, left = segment, held + by_arm[:, bin], left - by_arm[:, bin]
    found[0] = segment + 1 if is_enough[0] and by_arm[:, 1:].any() else 0
    return found


class _Effects:
    """One arm's scores, centred and in a unit that keeps their squares finite."""

    def __init__(self, scores: Floats, weights: Floats) -> None:
        self.unit, self.weights = reach_of(scores), weights / weights.sum()
        self.mean = float((self.weights * scores / self.unit).sum())
        self.pulls = self.weights * (scores / self.unit - self.mean)

    def by_segment(
        self, members: Places, shares: Floats, experiment: Experiment
    ) -> tuple[float, float, Floats, Floats]:
        """The spread, its p-value, and for each segment with weight its effect and variance."""
        present, count, groups = np.flatnonzero(shares), len(shares), experiment.group_codes
        sums = np.bincount(members, self.pulls, count)
        gaps = np.divide(sums, shares, out=np.zeros(count), where=shares > 0)
        # The test takes its variance from equal effects, which keeps it safe for rare outcomes.
        if_equal = _covariance(self.pulls, members, count, groups)
        residuals = self.pulls - self.weights * gaps[members]
        centring = np.eye(count) - shares[:, None]
        if_equal, as_found = (
            centring @ if_equal @ centring.T,
            _covariance(residuals, members, count, groups),
        )
        tested = present[:-1]  # The sums add up to 0.
        inverse = np.linalg.pinv(if_equal[np.ix_(tested, tested)], hermitian=True)
        is_noise_free = np.abs(gaps).max() < 1e-12
        statistic = 0.0 if is_noise_free else max(float(sums[tested] @ inverse @ sums[tested]), 0.0)
        noise = (centring @ as_found @ centring.T).diagonal()[present] / shares[present]
        spread = self.unit * float(np.sqrt(max((shares * gaps**2).sum() - noise.sum(), 0)))
        means = self.unit * (self.mean + gaps[present])
        variances = as_found.diagonal()[present] / shares[present] ** 2
        return spread, chi_square_tail(statistic, len(tested)), means, variances


def _covariance(
    pulls: Floats, members: Places, count: int, groups: NDArray[np.uint32] | None
) -> Floats:
    """Of the segments' sums, if each cluster or else each row is an independent draw."""
    if groups is None:
        return np.diag(np.asarray(np.bincount(members, pulls**2, count), np.float64))
    cells = groups.astype(np.intp) * count + members
    sums = np.bincount(cells, pulls, (int(groups.max()) + 1) * count).reshape(-1, count)
    return np.asarray(np.einsum("ca,cb->ab", sums, sums))
