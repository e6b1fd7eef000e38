"""Whether the rows whose effect is asked for have their likes in both arms."""

import numpy as np

from liftwood.effects.estimators import Contrast
from liftwood.effects.sample import Sample
from liftwood.experiment.columns import Mask

#: Beyond this share of a population without counterparts, its effect is a model's guess.
MOST_UNMATCHED = 0.1
# Far below an arm's usual chance, rows beyond the last one that got it have no counterpart.
_UNUSUAL = 0.2
# Where a rule decides the arm, a model's chances still blur on this sliver along its edge.
_SLIVER = 0.05


def unmatched_shares(contrast: Contrast) -> list[float]:
    """For the control and the arm, the share of the population with next to no chance of it."""
    sample, shares = contrast.sample, []
    for side in contrast.sides:
        chances = sample.chances[side]
        reached = min(chances[contrast.members(side) > 0].min(), _UNUSUAL * chances.mean())
        is_beyond = chances < max(sample.floors[side], reached)
        is_needed = not (contrast.on_treated and side)
        shares.append(float(np.average(is_beyond, weights=contrast.population)) * is_needed)
    return shares


def overlapping_rows(sample: Sample) -> Mask:
    """Those whose average effect can be known most precisely, by the rule of Crump and others."""
    with np.errstate(divide="ignore", over="ignore"):
        noise = (1 / sample.chances).sum(axis=0)
    order = np.flatnonzero(sample.weights)[np.argsort(noise[sample.weights > 0])]
    weights = sample.weights[order]
    variances = np.cumsum(weights * noise[order]) / np.cumsum(weights) ** 2
    rows: Mask = noise <= noise[order[variances.argmin()]]
    kept, whole = (np.bincount(sample.arm_codes, sample.weights * each) for each in (rows, True))
    return rows & (kept >= _SLIVER * whole).any()
