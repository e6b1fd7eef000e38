"""What the trainer is given: the events with their weights, and each row's pace.

Only correctly rounded arithmetic is used here, since NumPy's `exp` and `log` differ by processor.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from liftwood.embeddings.fitted import Scale, Singles
from liftwood.embeddings.ids import Codes
from liftwood.embeddings.settings import Settings
from liftwood.errors import LiftwoodError
from liftwood.experiment.columns import Floats

#: For the vectors of the log, and for the gaps from those to the vectors of uniform exposure.
#: Each has three columns: the step size, and the penalties on the vector and the bias per event.
Paces: TypeAlias = tuple[Singles, Singles]
_NO_GAPS = np.empty((0, 3), np.float32)
_LOSSES = {"bpr": "pairwise", "banditnet": "bandit"}
_FEWEST_EPOCHS, _MOST_EPOCHS = 30, 100
#: Small data gets as many epochs as this many steps allow.
_STEPS = 5_000_000
#: The learning rate times the epochs: enough for real patterns to grow, and too little for noise.
_DISTANCE = 15.0
_SLOWEST, _FASTEST = 0.15, 1.0


class Coded(NamedTuple):
    """Events as the engine's numbers: those of the log, then those of the uniform sample."""

    users: Codes
    items: Codes
    rewards: Floats
    logged: int

    def where(self, kept: NDArray[np.bool_]) -> "Coded":
        logged = int(np.count_nonzero(kept[: self.logged]))
        return Coded(self.users[kept], self.items[kept], self.rewards[kept], logged)


@dataclass(frozen=True, kw_only=True)
class Course:
    users: Codes
    items: Codes
    rewards: Singles
    weights: Singles | None
    #: The events from this one on use the gaps.
    first_uniform: int
    loss: str
    is_l1: bool
    #: If all items share one vector under uniform exposure, the penalty on it.
    pooled_penalty: float | None
    factors: int
    epochs: int
    learning_rate: float
    user_paces: Paces
    item_paces: Paces
    seed: int
    #: The mean squared error of predicting the mean.
    variance: float


class _Load(NamedTuple):
    """What the events of an epoch put on each user or each item."""

    events: Floats
    #: The sum of their squared slopes that noise explains, before anything is learnt.
    noise: Floats
    #: No less than the sum as it is, which a few extreme rewards can dominate.
    worst: Floats
    #: Their weight for each independent event that they are worth.
    inflation: Floats | float = 1.0

    def typical_length(self) -> float:
        return math.sqrt(self.noise[self.events > 0].mean())

    def paces(self, rate: float, penalty: Floats | float, bias_penalty: float) -> Singles:
        """Busy rows take smaller steps, and each event bears its share of a row's penalty."""
        rates = np.where(self.events > 0, rate / np.sqrt(1 + self.worst), 0)
        events = np.maximum(self.events, 1)
        columns = [rates, penalty / events, bias_penalty * self.inflation / events]
        return np.column_stack(columns).astype(np.float32)


class _Slopes:
    """The events' slopes at a constant prediction, `centre`."""

    def __init__(self, targets: Floats, weights: Floats | None, centre: float, is_binary: bool):
        self._weights, self._is_binary = weights, is_binary
        self._squares = np.square(targets - centre)
        self.variance = float(np.average(self._squares, weights=weights))

    def load(self, codes: Codes, count: int, first: int = 0) -> _Load:
        """Of the events from `first` on."""
        places = codes[first:].astype(np.intp)

        def total(values: Floats | None) -> Floats:
            summed = None if values is None else values[first:]
            return np.bincount(places, summed, count).astype(np.float64)

        events = total(None)
        if self._weights is None:
            heft, worst, inflation = events, total(self._squares), np.ones(count)
        else:
            squared = np.square(self._weights)
            heft, worst = total(squared), total(squared * self._squares)
            inflation = heft / np.maximum(total(self._weights), np.finfo(float).tiny)
        noise = self.variance * heft
        worst = np.maximum(noise, worst)
        # A penalty that grew with a row's clicks would hold back the very rows that have some.
        return _Load(events, noise if self._is_binary else worst, worst, inflation)


def plan(
    events: Coded,
    propensities: Floats | None,
    counts: tuple[int, int],
    scale: Scale,
    settings: Settings,
) -> Course:
    """`counts` are those of the users and the items."""
    if settings.method == "bpr":
        events = _liked(events)
    weights = _weights(events, propensities, settings.max_weight)
    targets = scale.standardised(events.rewards)
    centre = _centre(targets, weights, scale, settings)
    slopes = _Slopes(targets, weights, centre, scale.is_binary)
    if settings.method == "banditnet":
        targets = targets - centre
    epochs = settings.epochs or min(max(_STEPS // len(targets), _FEWEST_EPOCHS), _MOST_EPOCHS)
    rate = settings.learning_rate or min(max(_DISTANCE / epochs, _SLOWEST), _FASTEST)

    users, items = slopes.load(events.users, counts[0]), slopes.load(events.items, counts[1])
    if settings.method == "bpr":
        with_rivals = items.events + len(targets) / counts[1]
        items = _Load(with_rivals, slopes.variance * with_rivals, slopes.variance * with_rivals)
    lengths = users.typical_length(), items.typical_length()
    user_penalties = settings.l2 * _noise_levels(users.noise, *lengths)
    item_penalties = settings.l2 * _noise_levels(items.noise, *lengths[::-1])

    def gaps(codes: Codes, count: int) -> Singles:
        return slopes.load(codes, count, events.logged).paces(rate, settings.tie, settings.tie)

    user_gaps = gaps(events.users, counts[0]) if settings.split_users else _NO_GAPS
    item_gaps, pooled_penalty = _NO_GAPS, None
    if settings.variant == "avg":
        # The tie pulls at every event of an item, and the pooled vector is like one more item's.
        item_gaps = items.paces(rate, settings.tie, 0)
        noise = np.array(slopes.variance * (len(targets) - events.logged))
        pooled_penalty = settings.l2 * float(_noise_levels(noise, *lengths[::-1]))
    elif settings.is_tied:
        item_gaps = gaps(events.items, counts[1])
    return Course(
        users=events.users,
        items=events.items,
        rewards=targets.astype(np.float32),
        weights=None if weights is None else weights.astype(np.float32),
        first_uniform=events.logged if settings.is_tied else len(targets),
        loss=_LOSSES.get(settings.method, "logistic" if scale.is_binary else "squared"),
        is_l1=settings.tie_norm == "l1",
        pooled_penalty=pooled_penalty,
        factors=settings.factors,
        epochs=epochs,
        learning_rate=rate,
        user_paces=(users.paces(rate, user_penalties, settings.bias_l2), user_gaps),
        item_paces=(items.paces(rate, item_penalties, settings.bias_l2), item_gaps),
        seed=settings.seed,
        variance=slopes.variance,
    )


def _liked(events: Coded) -> Coded:
    if not events.rewards.any():
        raise LiftwoodError("BPR learns from the events whose reward is 1, and there are none.")
    return events.where(events.rewards == 1)


def _weights(events: Coded, propensities: Floats | None, cap: float | None) -> Floats | None:
    """How much likelier each event would be under uniform exposure, up to `cap`."""
    if cap is None:
        return None
    if propensities is None:
        shown = events.items[: events.logged]
        propensities = np.bincount(shown)[shown].astype(np.float64)
    weights = np.ones(len(events.items))
    weights[: events.logged] = _capped(propensities.min() / propensities, cap)
    return weights


def _capped(ratios: Floats, cap: float) -> Floats:
    """With mean 1 after the cap, or one event with a tiny propensity would silence the rest."""
    weights, is_free = np.full(len(ratios), cap), np.ones(len(ratios), np.bool_)
    while count := np.count_nonzero(is_free):
        left = len(ratios) - cap * (len(ratios) - count)
        scaled = ratios[is_free] / ratios[is_free].mean() * (left / count)
        if scaled.max() <= cap:
            weights[is_free] = scaled
            break
        is_free[is_free] = scaled <= cap
    return weights


def _centre(targets: Floats, weights: Floats | None, scale: Scale, settings: Settings) -> float:
    if settings.baseline is not None:
        return float(scale.standardised(np.array(settings.baseline)))
    return 0.5 if settings.method == "bpr" else float(np.average(targets, weights=weights))


def _noise_levels(noise: Floats, own_length: float, other_length: float) -> Floats:
    """For each row, about the least penalty under which its vector does not fit pure noise.

    The largest singular value of a matrix of noise is close to the sum of a row's length and a
    column's. Penalties in that unit mean the same at any size and any rate of rewards.
    """
    levels: Floats = np.square(np.sqrt(noise) + other_length) / (own_length + other_length or 1.0)
    return levels
