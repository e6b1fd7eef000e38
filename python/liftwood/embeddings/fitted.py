"""All that a model of embeddings learns."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from liftwood.embeddings.events import Columns
from liftwood.embeddings.ids import Codes, Vocabulary
from liftwood.embeddings.traces import Trace
from liftwood.engine import _core
from liftwood.engine.numbers import reach_of
from liftwood.experiment.columns import Floats

Singles: TypeAlias = NDArray[np.float32]
#: Ratings are given the spread of a fair coin, and scores the slope of the sigmoid at 0. One set
#: of step sizes and penalties then suits both kinds of reward.
_SPREAD, _SLOPE = 0.5, 0.25


@dataclass(frozen=True)
class Scale:
    """Between rewards and the engine's targets and scores."""

    is_binary: bool
    centre: float = 0.0
    unit: float = 1.0
    low: float = 0.0
    high: float = 1.0

    @classmethod
    def of_ratings(cls, ratings: Floats) -> "Scale":
        reach = reach_of(ratings)
        shrunk = ratings / reach
        centre, unit = float(shrunk.mean()) * reach, float(shrunk.std()) * reach / _SPREAD
        return cls(False, centre, unit or 1.0, float(ratings.min()), float(ratings.max()))

    def standardised(self, rewards: Floats) -> Floats:
        return rewards if self.is_binary else (rewards - self.centre) / self.unit

    def rewards(self, scores: Singles) -> Floats:
        if self.is_binary:
            return _core.embedding_chances(scores)
        ratings = self.centre + scores.astype(np.float64) * (_SLOPE * self.unit)
        return ratings.clip(self.low, self.high)


@dataclass(frozen=True)
class Vectors:
    user_vectors: Singles
    user_biases: Singles
    item_vectors: Singles
    item_biases: Singles
    intercept: float

    @classmethod
    def of(cls, parts: list[Singles], intercept: float, factors: int) -> "Vectors":
        """From the four arrays, each flat."""
        users, user_biases, items, item_biases = parts
        users, items = (
            vectors.reshape(len(biases), factors)
            for vectors, biases in ((users, user_biases), (items, item_biases))
        )
        return cls(users, user_biases, items, item_biases, intercept)

    @property
    def parts(self) -> list[Singles]:
        return [self.user_vectors, self.user_biases, self.item_vectors, self.item_biases]

    def scores(self, users: Codes, items: Codes, threads: int) -> Singles:
        return _core.embedding_scores(self, users, items, threads)


@dataclass(frozen=True)
class Training:
    """How a fit went."""

    logged_rows: int
    uniform_rows: int
    validation_rows: int
    #: Passes that the kept vectors have had.
    epochs: int
    #: After each pass that was made, if any rows were held out.
    validation_losses: list[float]


@dataclass(frozen=True)
class Fitted:
    columns: Columns
    users: Vocabulary
    items: Vocabulary
    vectors: Vectors
    #: None if the scores only rank.
    scale: Scale | None
    #: What the logging policy earns from each user, and last from an unseen one.
    logged_rewards: Floats | None
    training: Training
    #: Of the tables that the fit has seen.
    traces: list[Trace]

    def predictions(self, scores: Singles) -> Floats:
        return scores.astype(np.float64) if self.scale is None else self.scale.rewards(scores)
