"""How much of what a model says about a feature could be an accident of its training rows.

It is measured on probes: made-up rows that follow each feature's spread in training. So it needs
no labels, treats every kind of model alike, and owes nothing to the rows being advised.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from threading import Lock

import numpy as np
from numpy.typing import NDArray

from liftwood.engine.scoring import Scores

Codes = NDArray[np.uint8]
Variances = NDArray[np.float32]
#: From probes (rows x columns), a column and its codes (options x rows) to options x rows.
Prober = Callable[[Codes, int, Codes], Scores]
#: A column, its codes by row, its new ones by option and (any) row, and where its value differs.
Shift = tuple[int, Codes, Codes, NDArray[np.bool_] | bool]

#: A model pools a number with its neighbours, so each value counts as this share of the rows.
NEIGHBOURHOOD = 1 / 8
_QUARTETS = 384
_BAND_ENDS = (0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95)
_MOST_LEVELS = 16
# The chance that each of the three searches takes a feature of pure noise for a real one.
_FALSE_ALARMS = 0.001
# Chosen on the first twenty random simulations of the benchmark, which reports on others.
_LEAKED_SHARE, _MOST_LEAKED = 0.4, 100.0
# A column's roughness, over the outcome's variance, in boosting that ran on long after it should.
_LEARNT_BY_HEART = 0.005
# An unpruned tree says only 0 or 1. That is learnt by heart, though too seldom changed to be rough,
# and on the scale of angles it varies up to (pi / 2)^2 times as much as a rate.
_VARIANCE_OF_CERTAINTY = 2 * (np.pi / 2) ** 2
_SUBGROUPS_AT_ONCE = 1024
_MEDIAN_OF_NORMAL_SIZES = NormalDist().inv_cdf(0.75)


@dataclass(frozen=True)
class Spread:
    """A column in training: the share of the rows with each code. Code 0 is for missing values."""

    shares: Scores
    is_ordered: bool

    @cached_property
    def bands(self) -> NDArray[np.intp]:
        """For each code a band, numbered from 0: a common level, or a range of numbers."""
        shares, present = self.shares, np.flatnonzero(self.shares)
        if not self.is_ordered:
            labels = np.argsort(np.argsort(-shares, kind="stable")).clip(max=_MOST_LEVELS - 1)
        elif len(present) <= len(_BAND_ENDS) + 1:
            labels = np.arange(len(shares))
        else:
            middles = (shares[1:].cumsum() - shares[1:] / 2) / shares[1:].sum()
            labels = np.append(-1, np.searchsorted(_BAND_ENDS, middles))
        return np.searchsorted(np.unique(labels[present]), labels)

    @cached_property
    def band_shares(self) -> Scores:
        return np.trim_zeros(np.bincount(self.bands, self.shares).astype(np.float64), "b")

    def draw(self, chances: Scores, band: int | None = None) -> Codes:
        shares = self.shares if band is None else self.shares * (self.bands == band)
        totals = shares.cumsum()
        return np.asarray(totals.searchsorted(chances * totals[-1], side="right"), np.uint8)

    def sets(self) -> NDArray[np.bool_]:
        """The sets of bands that are worth comparing with the rest, as sets x bands."""
        count = len(self.band_shares)
        if count <= 2 or not self.is_ordered:
            return np.eye(count, dtype=np.bool_)[: count if count > 2 else count - 1]
        return np.tri(count - 1, count, dtype=np.bool_)

    def contrasts(self) -> Scores:
        """Weights on the bands' means, each with the standard error of the overall mean."""
        shares = self.band_shares
        shapes = self.sets().astype(np.float64)
        if self.is_ordered and len(shares) > 2:
            places = shares.cumsum() - shares / 2 - 0.5
            shapes = np.vstack([shapes, places, places**2])
        shapes -= (shapes * shares).sum(axis=1, keepdims=True)
        sizes = np.sqrt((shapes**2 * shares).sum(axis=1, keepdims=True))
        return np.asarray(shapes * shares / sizes)

    def support(self) -> Scores:
        """For each code, the share of the rows that a model's value for it rests on."""
        if not self.is_ordered or np.count_nonzero(self.shares[1:]) <= 2:
            return self.shares
        return np.append(self.shares[0], self.shares[1:].clip(min=NEIGHBOURHOOD))


@dataclass(frozen=True)
class Verdict:
    """What the probes found of one column."""

    is_real: bool
    #: By code. A gain's variance is the sum of those of the code before and the code after.
    variances: Variances


class Noise:
    """Judges each column when it is first changed.

    `error` is the standard error of the score's mean over all the training `rows`, and the unit of
    all variances. For probabilities it is in units of `sqrt(p * (1 - p))`.
    """

    def __init__(
        self,
        spreads: Callable[[], list[Spread]],
        prober: Prober,
        rows: float,
        error: float,
        of_chances: bool,
        verdicts: dict[int, Verdict],
    ) -> None:
        self._read_spreads, self._prober, self._verdicts = spreads, prober, verdicts
        self._rows, self._error, self._of_chances = rows, error, of_chances
        self._lock = Lock()

    def variances(self, shifts: Sequence[Shift]) -> Variances:
        """Options x rows. Infinite where no column that changes is known to matter."""
        total: Variances = np.zeros((), np.float32)
        is_backed: NDArray[np.bool_] = np.zeros((), np.bool_)
        for column, before, after, differs in shifts:
            verdict = self.verdict(column)
            own = verdict.variances.take(before) + verdict.variances.take(after)
            if len(shifts) == 1 and differs is True and verdict.is_real:
                return own
            total = total + np.where(differs, own, np.float32(0))
            is_backed = is_backed | (differs & verdict.is_real)
        return np.where(is_backed, total, np.float32(np.inf))

    def verdict(self, column: int) -> Verdict:
        with self._lock:
            if column not in self._verdicts:
                self._verdicts[column] = self._judge(column)
            return self._verdicts[column]

    def _judge(self, column: int) -> Verdict:
        spread = self._spreads[column]
        shares, support = spread.band_shares, spread.support()
        sampling = np.divide(1, support, out=np.full(len(support), np.inf), where=support > 0)
        if len(shares) < 2:
            return Verdict(False, sampling.astype(np.float32))
        chances = np.random.default_rng([1, column]).random(_QUARTETS)
        codes = np.tile([spread.draw(chances, band) for band in range(len(shares))], 4)
        scores = self._prober(self._probes, column, codes)
        certain = 0.0
        if self._of_chances:
            certain = float(np.isin(scores, (0, 1)).mean())
            # On this scale a rate is as precise near 0 and 1 as in between.
            scores = 2 * np.arcsin(np.sqrt(scores.clip(0, 1)))
        scores = (scores - np.average(scores, axis=0, weights=shares)) / self._error
        roughness = _roughness(scores, shares)
        effects = np.einsum("cb,br->cr", spread.contrasts(), scores)
        # Learning rows by heart up to doubles the variance of what they show by chance.
        by_heart = min(roughness / self._rows / _LEARNT_BY_HEART, 1)
        inflation = 1 + max(by_heart, certain**2 * (_VARIANCE_OF_CERTAINTY - 1))
        is_real = self._stands_out(effects / np.sqrt(inflation), column)
        misfit = max(roughness, _leak(scores, shares))
        return Verdict(is_real, (sampling + misfit).astype(np.float32))

    def _stands_out(self, effects: Scores, column: int) -> bool:
        """Whether a mean effect, over all probes or in a subgroup of one or two conditions, is more
        than the training rows could show by chance. `effects` is contrasts x probes."""
        # The probes are themselves a sample.
        effects = effects / np.sqrt(1 + effects.var(axis=1, keepdims=True) / _QUARTETS)
        tests, probes = effects.shape
        if np.abs(effects.mean(axis=1)).max() > _bar(tests):
            return True
        owners, members = self._subgroups
        members, chosen = members[owners != column], np.ones(probes, dtype=np.bool_)
        for _ in range(2 if len(members) else 0):
            sizes = np.concatenate(
                [
                    _largest_effects(members[start : start + _SUBGROUPS_AT_ONCE] & chosen, effects)
                    for start in range(0, len(members), _SUBGROUPS_AT_ONCE)
                ]
            )
            tests *= len(members)
            if sizes.max() > _bar(tests):
                return True
            chosen = members[sizes.argmax()]
        return False

    @cached_property
    def _spreads(self) -> list[Spread]:
        return self._read_spreads()

    @cached_property
    def _probes(self) -> Codes:
        """Quartets: two rows, and the two that they make by swapping half of their columns."""
        random, count = np.random.default_rng(0), len(self._spreads)
        steps = np.tile((np.arange(2 * _QUARTETS) + 0.5) / (2 * _QUARTETS), (count, 1))
        drawn = zip(self._spreads, random.permuted(steps, axis=1), strict=True)
        one, other = np.split(np.stack([it.draw(chances) for it, chances in drawn], axis=1), 2)
        swaps = random.random(one.shape) < 0.5
        return np.vstack([one, other, np.where(swaps, one, other), np.where(swaps, other, one)])

    @cached_property
    def _subgroups(self) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """Each condition's column, and conditions x probes."""
        parts = [
            spread.sets().take(spread.bands.take(codes), axis=1)
            for spread, codes in zip(self._spreads, self._probes.T, strict=True)
        ]
        owners = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        members = np.vstack(parts)
        return np.tile(owners, 2), np.vstack([members, ~members])


def _bar(tests: int) -> float:
    return -NormalDist().inv_cdf(_FALSE_ALARMS / 2 / tests)


def _largest_effects(members: NDArray[np.bool_], effects: Scores) -> Scores:
    """For each subgroup, in standard errors of a mean over its share of the training rows."""
    flags = members.astype(np.float32)
    sums = np.einsum("sr,cr->sc", flags, effects.astype(np.float32))
    counts = flags.sum(axis=1).clip(min=1)
    return np.asarray(np.abs(sums).max(axis=1) / np.sqrt(counts * members.shape[1]), np.float64)


def _roughness(scores: Scores, shares: Scores) -> float:
    """The variance of the part of a column's effect that hangs on many other columns at once.

    An effect that others modify one at a time cancels within each quartet, while what a model
    learnt by heart does not. The median overlooks real interactions that are confined to a corner.
    """
    one, other, *mixed = np.split(scores, 4, axis=1)
    sizes = np.median(np.abs(one + other - mixed[0] - mixed[1]), axis=1) / 2
    # Centring on the mean over bands took a share of each band's variance with it.
    return float((shares * (sizes / _MEDIAN_OF_NORMAL_SIZES) ** 2).sum() / (1 - (shares**2).sum()))


def _leak(scores: Scores, shares: Scores) -> float:
    """The variance of what a model carries over to rows where a column does nothing.

    Trees learn an effect that holds in one segment partly as if it held everywhere. So the more an
    effect differs between rows, the less a small one means, until it is too plain to be blurred.
    """
    variance = (shares * scores.var(axis=1)).sum() / (1 - (shares**2).sum())
    return min(_LEAKED_SHARE * float(variance), _MOST_LEAKED)
