"""Weights for candidates, from their predictions on held-out rows.

Sums go through `einsum`, since BLAS may order them differently on another number of threads.
"""

import numpy as np
from numpy.typing import NDArray

from liftwood.engine.numbers import reach_of
from liftwood.experiment.columns import Floats

# A candidate is scaled like an effect already, so its weight is of about this size.
_PRIOR_WEIGHT = 0.7
# The chi-square that pure noise may win: for one candidate, and for a choice among them all.
_BY_CHANCE = (1.5, 3.5)


def mixture(one: Floats, other: Floats, targets: Floats, weights: Floats) -> Floats:
    """The point between two predictions with the least squared error, and no mean error."""
    parts = np.array([one - other, targets - other]) / reach_of(targets - other)
    gap, error = parts - np.average(parts, axis=1, weights=weights, keepdims=True)
    spread = np.average(gap * gap, weights=weights)
    share = np.clip(np.average(gap * error, weights=weights) / spread, 0, 1) if spread > 0 else 0
    mixed: Floats = other + share * (one - other)
    return mixed + float(np.average(targets - mixed, weights=weights))


def blend(
    candidates: Floats,
    targets: Floats,
    weights: Floats,
    folds: NDArray[np.uint8],
    groups: NDArray[np.uint32] | None,
) -> Floats:
    """Non-negative weights for candidates x rows, by weighted least squares.

    It moves from a constant to the first candidate, which is the simplest, and from there to all
    of them. Each move shrinks to nothing as its gain nears what chance would give.
    """
    totals = np.bincount(folds, weights)
    totals[totals == 0] = 1
    # A fold's models err in their mean opposite to the fold itself, which is no signal.
    centred = np.array(
        [row - (np.bincount(folds, weights * row) / totals)[folds] for row in candidates]
    )
    pulls = weights * (targets - np.average(targets, weights=weights))
    reach = reach_of(pulls)
    centred, pulls = centred / reach, pulls / reach
    gram = np.einsum("ir,jr->ij", centred * weights, centred)
    scores = np.einsum("ir,r->i", centred, pulls)

    def predicted(shares: Floats) -> Floats:
        return np.asarray(np.einsum("i,ir->r", shares, centred))

    def variance(move: Floats, errors: Floats) -> float:
        draws = predicted(move) * errors
        return float(np.square(draws if groups is None else np.bincount(groups, draws)).sum())

    # The noise is what the best fit leaves, or a strong signal would count against itself.
    errors = pulls - weights * predicted(_non_negative(gram, scores))
    noise = np.square(errors).sum() / weights.sum()
    penalised = gram + np.eye(len(gram)) * noise / _PRIOR_WEIGHT**2
    shares = np.zeros(len(gram))
    for count, by_chance in ((1, _BY_CHANCE[0]), (len(gram), _BY_CHANCE[1])):
        best = _non_negative(penalised[:count, :count], scores[:count])
        move = np.pad(best, (0, len(gram) - count)) - shares
        gain = float(move @ (scores - gram @ shares)) ** 2
        # Against the errors before the move, a few extreme rows cannot pass for a finding.
        before = variance(move, pulls - weights * predicted(shares))
        if gain > by_chance * before:
            shares += move * max(0.0, 1 - by_chance * variance(move, errors) / gain)
    return shares


def _non_negative(gram: Floats, scores: Floats) -> Floats:
    """Minimises `x'Gx/2 - s'x` over `x >= 0`, by trying each set of candidates. There are few."""
    best, most = np.zeros(len(scores)), 0.0
    for number in range(1, 1 << len(scores)):
        used = np.flatnonzero(number >> np.arange(len(scores)) & 1)
        shares = np.linalg.lstsq(gram[np.ix_(used, used)], scores[used])[0]
        if shares.min() > 0 and (gain := float(shares @ scores[used])) > most:
            best, most = np.zeros(len(scores)), gain
            best[used] = shares
    return best
