"""What a model remembers of a table of events, so that it is never judged on them.

Fresh events often equal old ones, so a match says nothing by itself. Each event sets one bit of
a map that ends up half full. That tells next to nothing of any one event, but dozens that all
land on set bits are no chance.
"""

import base64
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from liftwood.embeddings.ids import Codes, in_cache
from liftwood.errors import LiftwoodError
from liftwood.experiment.columns import Floats, Mask
from liftwood.experiment.hashing import Hashes, mixed

# Saved models depend on these numbers.
_ODD = np.uint64(0x9E3779B97F4A7C15)
_MOST_EVENTS = 1 << 18
_ROWS_FOR_MEDIAN = 1 << 12
_FALSE_ALARMS = 1e-6
#: A table that repeats itself more than this holds nearly every event that can happen.
_MOST_REPEATS = 0.9


@dataclass(frozen=True)
class Trace:
    #: The same for the same events in any order.
    total: int
    #: Events with this reward are left out of the map, since fresh ones repeat them most often.
    usual: float | None
    #: So are those whose keys are above this.
    limit: int
    #: The share of the mapped events that occur more than once.
    repeats: float
    #: In base 64.
    bits: str

    def __post_init__(self) -> None:
        """The parts may come from a file."""
        if not (self.flags.size and 0 <= self.limit < 2**64 and 0 <= self.repeats <= 1):
            raise ValueError("its record of the training events makes no sense")

    @property
    def flags(self) -> Mask:
        packed = np.frombuffer(base64.b64decode(self.bits, validate=True), np.uint8)
        return np.unpackbits(packed).astype(np.bool_)

    @classmethod
    def of(cls, users: Codes, items: Codes, rewards: Floats) -> "Trace":
        some = np.sort(rewards[:: len(rewards) // _ROWS_FOR_MEDIAN + 1])
        usual = float(some[len(some) // 2]) if rewards.min() < rewards.max() else None
        count = len(rewards) if usual is None else int(np.count_nonzero(rewards != usual))
        limit = (2**64 - 1) * min(_MOST_EVENTS, count) // count
        total, keys, repeats = _keys(users, items, rewards, usual, limit)
        size = 8 * (int(len(keys) / math.log(2)) // 8 + 1)
        bits = base64.b64encode(np.packbits(_mapped(keys, size)).tobytes()).decode()
        return cls(total, usual, limit, repeats, bits)

    def overlaps(self, users: Codes, items: Codes, rewards: Floats) -> bool:
        """Whether these events are those of the table, a part of them, or include them all."""
        total, keys, repeats = _keys(users, items, rewards, self.usual, self.limit)
        own = self.flags
        other = _mapped(keys, len(own))
        return (
            total == self.total
            or _lies_within(other, own, self.repeats)
            or _lies_within(own, other, repeats)
        )


def require_unused(
    users: Codes, items: Codes, rewards: Floats, used: Sequence[Trace], what: str
) -> None:
    if any(trace.overlaps(users, items, rewards) for trace in used):
        raise LiftwoodError(
            f"The {what} is, includes or is part of a table that the model was fitted or stopped "
            "on, where even noise looks well predicted. Give other uniform events."
        )


def _keys(
    users: Codes, items: Codes, rewards: Floats, usual: float | None, limit: int
) -> tuple[int, Hashes, float]:
    """A total of all the events, the distinct keys of those to map, and their share of repeats."""
    total, parts = 0, []
    for part in in_cache(len(users)):
        values = rewards[part]
        keys = mixed((users[part] * _ODD + items[part]) * _ODD + (values.view(np.uint64) >> 32))
        total += int(keys.sum())
        is_mapped = keys <= limit
        parts.append(keys[is_mapped if usual is None else is_mapped & (values != usual)])
    keys, counts = np.unique(np.concatenate(parts), return_counts=True)
    return total % 2**64, keys, float(counts[counts > 1].sum() / max(counts.sum(), 1))


def _mapped(keys: Hashes, size: int) -> Mask:
    bits = np.zeros(size, np.bool_)
    bits[keys % np.uint64(size)] = True
    return bits


def _lies_within(part: Mask, whole: Mask, repeats: float) -> bool:
    """Whether all of `part` is in `whole`, which fresh events would hardly manage.

    They would repeat `whole` about as often as it repeats itself. That is only an estimate, so
    their chance of missing it is halved.
    """
    if repeats > _MOST_REPEATS or (part & ~whole).any():
        return False
    misses = (1 - float(whole.mean())) * (1 - repeats) / 2
    return (1 - misses) ** int(np.count_nonzero(part)) < _FALSE_ALARMS
