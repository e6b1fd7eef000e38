"""Five ways from a sample to one arm's average effect, with each row's influence on it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from liftwood.drift.matching import match_nearest
from liftwood.effects.sample import Sample
from liftwood.experiment.columns import Floats
from liftwood.metrics.policy import Mean

# As shares of the outcome's range.
_EDGE = 1e-4
_EDGE_AS_SHARE_OF_MEAN = 0.01
_MOST_STEPS = 100
_SETTLED = 1e-12
_LEAST_CHANCE = 1e-300


@dataclass(frozen=True)
class Contrast:
    """One arm against the control: on all rows of a sample, or on those that got the arm."""

    sample: Sample
    arm: int
    on_treated: bool

    @property
    def sides(self) -> tuple[int, int]:
        return 0, self.arm

    @property
    def population(self) -> Floats:
        """The weight of each row whose effect is averaged."""
        return self.members(self.arm) if self.on_treated else self.sample.weights

    def members(self, side: int) -> Floats:
        return np.asarray(self.sample.weights * (self.sample.arm_codes == side))

    def stands_for(self, side: int) -> Floats:
        """How many rows of the population each row would stand for, had it got `side`."""
        if self.on_treated and side:
            return np.ones(len(self.sample.weights))
        wanted = self.sample.chances[self.arm] if self.on_treated else 1.0
        return np.asarray(wanted / self.sample.clipped(side))

    def inverse_weights(self) -> list[Floats]:
        return [self.members(side) * self.stands_for(side) for side in self.sides]


class Found(NamedTuple):
    effect: Mean
    #: What each row counts for: among the controls, and among the treated.
    weights: list[Floats]


def aipw(contrast: Contrast) -> Found:
    """Without a model of the outcome, this is the difference of two weighted means."""
    return _corrected(contrast, contrast.inverse_weights())


def tmle(contrast: Contrast) -> Found:
    targeted = [_targeted(contrast, side) for side in contrast.sides]
    return _corrected(contrast, contrast.inverse_weights(), targeted)


def matching(contrast: Contrast) -> Found:
    """With replacement. The outcome's models correct for what still differs within a pair."""
    return _corrected(contrast, [_matched(contrast, side) for side in contrast.sides])


def dml(contrast: Contrast) -> Found:
    """Regresses the outcome's residual on the treatment's, among the rows of the two arms."""
    sample, arm = contrast.sample, contrast.arm
    chance = sample.chances[arm] / (sample.chances[arm] + sample.chances[0]).clip(_LEAST_CHANCE)
    # Built from the arms' own models, the baseline offsets an error in the propensities.
    baseline = sample.expected[0] + chance * (sample.expected[arm] - sample.expected[0])
    weights = (
        contrast.inverse_weights()
        if contrast.on_treated
        else [contrast.members(0) * chance, contrast.members(arm) * (1 - chance)]
    )
    signed, centred = weights[1] - weights[0], (sample.arm_codes == arm) - chance
    # Centring makes a constant added to the outcome change nothing.
    signed = signed - (both := weights[0] + weights[1]) * (signed.sum() / both.sum())
    residuals, total = sample.outcomes - baseline, (signed * centred).sum()
    value = float((signed * residuals).sum() / total)
    left = residuals - value * centred
    return Found(Mean(value, signed * (left - np.average(left, weights=both)) / total), weights)


def _corrected(
    contrast: Contrast, weights: list[Floats], expected: list[Floats] | None = None
) -> Found:
    """The mean predicted effect, corrected by each side's weighted mean error."""
    sample = contrast.sample
    expected = expected or [sample.expected[side] for side in contrast.sides]
    predicted = Mean.of(expected[1] - expected[0], contrast.population)
    control, treated = (
        Mean.of(sample.outcomes - means, each)
        for means, each in zip(expected, weights, strict=True)
    )
    return Found(predicted.less(control.less(treated)), weights)


def _matched(contrast: Contrast, side: int) -> Floats:
    """Each row of the population finds its likes in `side`, by their log-odds of that arm."""
    sample, own = contrast.sample, contrast.members(side)
    chances = sample.chances.clip(_LEAST_CHANCE)
    rivals = chances[contrast.arm] if contrast.on_treated else np.delete(chances, side, 0).sum(0)
    scores = np.log(chances[side]) - np.log(rivals)
    pool, seekers = own > 0, (contrast.population > 0) & (own == 0)
    weights = contrast.population * pool
    weights[pool] += match_nearest(
        scores[pool], own[pool], scores[seekers], contrast.population[seekers]
    )
    return np.asarray(weights)


def _targeted(contrast: Contrast, side: int) -> Floats:
    """The predictions for `side`, moved in log-odds until their weighted errors add up to 0."""
    sample = contrast.sample
    counted = sample.outcomes[sample.weights > 0]
    low, span = counted.min(), np.ptp(counted)
    rows = np.flatnonzero(contrast.members(side))
    if not np.ptp(sample.outcomes[rows]):
        return np.full(len(sample.outcomes), sample.outcomes[rows[0]])
    scaled = (sample.outcomes[rows] - low) / span
    edge = min(_EDGE, _EDGE_AS_SHARE_OF_MEAN * min(scaled.mean(), 1 - scaled.mean()))
    start = ((sample.expected[side] - low) / span).clip(edge, 1 - edge)
    offsets, lever = np.log(start / (1 - start)), contrast.stands_for(side)
    step = _fluctuation(scaled, offsets[rows], lever[rows], sample.weights[rows])
    return np.asarray(low + span * _sigmoid(offsets + step * lever))


def _fluctuation(targets: Floats, offsets: Floats, lever: Floats, weights: Floats) -> float:
    """The one coefficient of a logistic regression, by Newton's method inside a bracket."""
    found, low, high, pulls = 0.0, -np.inf, np.inf, weights * lever
    reach = 1 / float(np.average(lever, weights=weights))
    for _ in range(_MOST_STEPS):
        means = _sigmoid(offsets + found * lever)
        score = float((pulls * (targets - means)).sum())
        if abs(score) <= _SETTLED * (pulls * means).sum():
            break
        low, high = (found, high) if score > 0 else (low, found)
        slope = float((pulls * lever * means * (1 - means)).sum())
        longest = reach + abs(found)
        found += score / max(slope, abs(score) / longest)
        if not low < found < high:
            if not np.isfinite(high - low):
                break
            found = (low + high) / 2
    return found


def _sigmoid(log_odds: Floats) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, -log_odds)))


ESTIMATORS: dict[str, Callable[[Contrast], Found]] = {
    "aipw": aipw,
    "difference": aipw,
    "tmle": tmle,
    "dml": dml,
    "matching": matching,
}
