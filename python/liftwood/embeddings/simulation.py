"""Biased exposure, with known preferences."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood import arguments
from liftwood.datasets.draws import logistic
from liftwood.embeddings.events import Columns, read_pairs
from liftwood.embeddings.fitted import Vectors
from liftwood.embeddings.ids import UNSEEN, Codes, Vocabulary
from liftwood.errors import LiftwoodError
from liftwood.experiment.columns import Floats
from liftwood.tables import Rows

_COLUMNS = Columns("user", "item", "reward")
_MOST_IDS = 10_000_000
_MOST_EVENTS = 200_000_000
#: Standard deviations, in log odds.
_USER_BIAS, _ITEM_BIAS, _TASTE = 0.7, 0.7, 1.2
_ACTIVITY = 0.5
#: The correlation of an item's bias with what makes it popular.
_MERIT_IN_POPULARITY = 0.5
_STARS = 5


@dataclass(frozen=True, repr=False)
class Simulation:
    """Tables with the columns `user`, `item` and `reward`. Ids count from 0."""

    logged: pl.DataFrame
    uniform: pl.DataFrame
    #: Further uniform events.
    test: pl.DataFrame
    _truth: Vectors = field(compare=False)
    _has_ratings: bool

    def expected_rewards(self, pairs: Rows) -> Floats:
        """The true mean reward of showing each row's item to its user."""
        counts = len(self._truth.user_biases), len(self._truth.item_biases)
        users, items = (
            Vocabulary(pl.Series(np.arange(count))).codes(ids)
            for count, ids in zip(counts, read_pairs(pairs, _COLUMNS), strict=True)
        )
        if UNSEEN in users or UNSEEN in items:
            raise LiftwoodError("Some of these users or items are not in the simulation.")
        chances = logistic(_log_odds(self._truth, users, items))
        return 1 + (_STARS - 1) * chances if self._has_ratings else chances

    def __repr__(self) -> str:
        sizes = (f"{len(getattr(self, name)):,} {name}" for name in ("logged", "uniform", "test"))
        return f"<Simulation of {', '.join(sizes)} events>"


def simulate(
    users: int = 1_000,
    items: int = 500,
    logged: int = 100_000,
    uniform: int = 10_000,
    test: int = 20_000,
    *,
    factors: int = 4,
    skew: float = 1.0,
    targeting: float = 1.0,
    distortion: float = 0.5,
    base_rate: float = 0.25,
    ratings: bool = False,
    random_state: int = 0,
) -> Simulation:
    """A log and two uniform samples from users whose preferences are known.

    Args:
        users, items: How many there are.
        logged, uniform, test: The events in each table. A pair may occur more than once.
        factors: The length of the true vectors.
        skew: The log shows the item of popularity rank r in proportion to 1 / r ** skew.
        targeting: How strongly the log favours the items that each user likes.
        distortion: How far the log's rewards stray from preferences, as when users choose what to
            rate. Each item's log odds there are shifted, with this mean and standard deviation.
        base_rate: The chance of a reward for an average user and item.
        ratings: Whether rewards are 1 to 5 stars instead of 0 or 1.
        random_state: The seed. The preferences do not depend on the sizes of the tables.
    """
    users = arguments.whole_number("users", users, 1, _MOST_IDS)
    items = arguments.whole_number("items", items, 1, _MOST_IDS)
    sizes = {"logged": logged, "uniform": uniform, "test": test}
    sizes = {name: arguments.whole_number(name, it, 0, _MOST_EVENTS) for name, it in sizes.items()}
    factors = arguments.whole_number("factors", factors, 1, 64)
    skew = arguments.number("skew", skew, 0, 5)
    targeting = arguments.number("targeting", targeting, 0, 10)
    distortion = arguments.number("distortion", distortion, 0, 10)
    rate = arguments.number("base_rate", base_rate, 0, 1, "()")
    ratings = arguments.flag("ratings", ratings)
    rng, *streams = np.random.default_rng(arguments.seed(random_state)).spawn(4)

    merit, luck, shifts = rng.standard_normal((3, items))
    spread = (_TASTE**2 / factors) ** 0.25
    parts = [rng.normal(0, spread, users * factors), rng.normal(0, _USER_BIAS, users)]
    parts += [rng.normal(0, spread, items * factors), _ITEM_BIAS * merit]
    truth = Vectors.of([it.astype(np.float32) for it in parts], np.log(rate / (1 - rate)), factors)
    appeal = _MERIT_IN_POPULARITY * merit + (1 - _MERIT_IN_POPULARITY**2) ** 0.5 * luck
    popularity = (1.0 + np.argsort(np.argsort(-appeal))) ** -skew
    activity = rng.lognormal(0, _ACTIVITY, users)

    def table(name: str, rng: np.random.Generator) -> pl.DataFrame:
        who = _draw(activity, sizes[name], rng)
        if name == "logged":
            what = _targeted(truth, who, popularity, targeting, rng)
            shift = distortion * (1 + shifts[what])
        else:
            what, shift = rng.integers(items, size=len(who), dtype=np.uint32), np.zeros(1)
        chances = logistic(_log_odds(truth, who, what) + shift)
        earned = (
            1 + rng.binomial(_STARS - 1, chances) if ratings else rng.random(len(who)) < chances
        )
        return pl.DataFrame({"user": who, "item": what, "reward": earned}).cast(pl.Int64)

    log, sample, held = map(table, sizes, streams)
    return Simulation(log, sample, held, truth, ratings)


def _log_odds(truth: Vectors, users: Codes, items: Codes) -> Floats:
    return truth.scores(users, items, 1).astype(np.float64)


def _draw(weights: NDArray[np.floating], count: int, rng: np.random.Generator) -> Codes:
    ids = np.arange(len(weights), dtype=np.uint32)
    return rng.permutation(ids.repeat(rng.multinomial(count, weights / weights.sum())))


def _targeted(
    truth: Vectors, users: Codes, popularity: Floats, targeting: float, rng: np.random.Generator
) -> Codes:
    """Of two items drawn by popularity, the log more often shows the one that the user prefers."""
    first, second = (_draw(popularity, len(users), rng) for _ in range(2))
    lead = _log_odds(truth, users, first) - _log_odds(truth, users, second)
    return np.where(rng.random(len(users)) < logistic(targeting * lead), first, second)
