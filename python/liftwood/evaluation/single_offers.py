"""What a policy gains over the best single offer, when that is chosen on the same rows."""

from collections.abc import Sequence
from dataclasses import replace

from liftwood.metrics import Estimate
from liftwood.metrics.intervals import Intervals
from liftwood.metrics.policy import Mean

# An offer this many standard errors behind the leader is not a rival for the first place.
_CLEARLY_BEHIND = 2.5


class SingleOffers:
    """The values of giving everyone the same arm, of which the control is one."""

    def __init__(self, values: Sequence[Mean], sign: float, intervals: Intervals) -> None:
        self._values, self._sign, self._intervals = values, sign, intervals
        #: The place of the one that did best.
        self.best = max(range(len(values)), key=lambda at: sign * values[at].value)
        leads = [intervals.from_influences(*values[self.best].less(value)) for value in values]
        rivals = sum(abs(lead.value) <= _CLEARLY_BEHIND * lead.stderr for lead in leads)
        # With rivals the worse end all but never misses, so the better end may take both tails.
        self._rivals = max(rivals / 2, 1)

    def gain(self, policy: Mean, among: int = 1) -> Estimate:
        """In the outcome's own sign, for one of `among` policies whose best may be picked.

        The policy beats the best offer only if it beats each, so that end needs no widening. The
        other end is widened, since the best of several close offers was probably lucky.
        """
        intervals, sign = self._intervals, self._sign
        gains = [intervals.from_influences(*policy.less(value)) for value in self._values]
        worst = min(sign * gain.value - intervals.margin(gain, among) for gain in gains)
        best = min(sign * gain.value + intervals.margin(gain, self._rivals) for gain in gains)
        low, high = sorted((sign * worst + 0.0, sign * best + 0.0))
        return replace(gains[self.best], low=low, high=high)


def direction(change: Estimate, sign: float) -> int:
    """1 if the whole interval lies towards the goal, -1 if it lies away from it, else 0."""
    worst, best = sorted((sign * change.low, sign * change.high))
    return (worst > 0) - (best < 0)
