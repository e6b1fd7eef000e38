"""CausE (Bonner and Vasile, 2018), and the baselines that it is compared with."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import polars as pl

from liftwood import arguments
from liftwood.embeddings import fitting
from liftwood.embeddings.evaluation import Quality
from liftwood.embeddings.events import Columns, Events, read_events, read_pairs
from liftwood.embeddings.fitted import Fitted, Singles, Training
from liftwood.embeddings.ids import Codes, Vocabulary
from liftwood.embeddings.recommending import recommend, warn_of_unseen
from liftwood.embeddings.settings import Settings
from liftwood.embeddings.traces import require_unused
from liftwood.errors import LiftwoodError
from liftwood.experiment.columns import Floats
from liftwood.models.trainable import Trainable
from liftwood.tables import Frame, Rows

_WITHOUT_A_SAMPLE = (
    "CausE needs some events from uniformly random exposure. Without them, use method='sp2v' or "
    "'wsp2v' and leave uniform= out."
)


@dataclass(eq=False, repr=False)
class CausE(Trainable[Fitted]):
    """Vectors for users and items that predict the reward of showing any item to any user.

    Each item has a vector for the log and one for the uniform sample, and a penalty ties the two.

    Args:
        method: "cause", or a baseline with one vector for each item: "sp2v" (plain
            factorisation), "wsp2v" (weighted by propensity), "bpr" or "banditnet".
        variant: Which item vectors predict: "prod-T" (the default) those of the uniform sample,
            and "prod-C" those of the log. "avg" is "prod-C" with one uniform vector for all items.
        factors: The length of a vector. With 0 the model has only biases.
        tie: The penalty on the difference between an item's two vectors and biases.
        tie_norm: "l2" (the default) or "l1".
        split_users: Whether users also have two vectors, tied in the same way. By default not.
        l2: The penalty on vectors, as a share of that at which they stop fitting pure noise.
            By default 0.5, and 0.25 for "bpr".
        bias_l2: The penalty on biases.
        learning_rate: The first step size, which falls in a straight line to 0. By default
            15 / epochs, kept between 0.15 and 1.
        epochs: Passes over the events. By default from 100 for small data to 30 for large.
        max_weight: The cap on a propensity weight: 10 for "wsp2v" and 100 for "banditnet".
        baseline: What "banditnet" subtracts from each reward. By default their weighted mean.
        reward_type: "binary" or "rating". "auto" takes rewards of 0 and 1 as binary.
        early_stopping: Whether to keep the epoch that suits held-out uniform rows best. By
            default, only if `fit` is given `validation`.
        validation_fraction: The share of the uniform sample to hold out. By default 0.1.
        n_iter_no_change: Stop after this many epochs without a better one. By default 10.
        random_state: The seed.
        n_jobs: Threads. By default, every core. The result does not depend on it.
        progress: Whether to show a progress bar. By default, on long fits in a terminal.
    """

    _: KW_ONLY
    method: str = "cause"
    variant: str | None = None
    factors: int = 32
    tie: float | None = None
    tie_norm: str | None = None
    split_users: bool | None = None
    l2: float | None = None
    bias_l2: float = 2.0
    learning_rate: float | None = None
    epochs: int | None = None
    max_weight: float | None = None
    baseline: float | None = None
    reward_type: str = "auto"
    early_stopping: bool | None = None
    validation_fraction: float | None = None
    n_iter_no_change: int | None = None
    random_state: int = 0
    n_jobs: int | None = None
    progress: bool | None = None

    def fit(
        self,
        logged: Rows | None,
        uniform: Rows | None = None,
        *,
        validation: Rows | None = None,
        user: str = "user",
        item: str = "item",
        reward: str = "reward",
        propensity: str | None = None,
    ) -> Self:
        """Learn from tables with a row for each time that an item was shown to a user.

        Args:
            logged: Events from the production policy. A baseline may do without.
            uniform: Events whose items were drawn uniformly. A baseline may do without.
            validation: Further uniform events, for early stopping.
            user, item, reward: The names of the columns. More reward is better.
            propensity: For "wsp2v" and "banditnet", a column of `logged` with the chance that
                each event was shown. By default it is the item's share of the log.
        """
        settings, threads = Settings.of(self), self._threads
        self._check_tables(settings, logged is not None, uniform is not None)
        self._check_stopping(settings, validation is not None)
        if propensity is not None and settings.max_weight is None:
            raise LiftwoodError(
                "propensity= applies only to method='wsp2v' and 'banditnet'. Leave it out."
            )
        columns = Columns(str(user), str(item), str(reward))

        def read(
            rows: Rows | None, what: str, fix: str, chance: str | None = None
        ) -> Events | None:
            return None if rows is None else read_events(rows, columns, what, fix, chance)

        sample = read(uniform, "uniform sample", _WITHOUT_A_SAMPLE)
        held = read(validation, "validation table", "Leave validation= out.")
        log = read(logged, "log", "Give the events of the production policy.", propensity)
        self._fitted = fitting.fit(log, sample, held, columns, settings, threads, self._progress)
        return self

    def predict(self, pairs: Rows) -> Floats:
        """The expected reward of showing each row's item to its user.

        "bpr" and "banditnet" give scores that only rank.
        """
        codes = self._codes(*read_pairs(pairs, self.fitted_.columns))
        return self.fitted_.predictions(self._scores(*codes))

    def gain(self, pairs: Rows) -> Floats:
        """`predict`, less the reward that the logging policy earns from each row's user."""
        fitted = self.fitted_
        if fitted.logged_rewards is None:
            raise LiftwoodError(
                "A gain needs predicted rewards and a log to compare them with. "
                "Fit method='cause', 'sp2v' or 'wsp2v', and give it the log."
            )
        users, items = self._codes(*read_pairs(pairs, fitted.columns))
        earned = fitted.logged_rewards.take(users, mode="clip")
        gains: Floats = fitted.predictions(self._scores(users, items)) - earned
        return gains

    def recommend(
        self, users: Any = None, k: int = 10, *, seen: Rows | Sequence[Rows] | None = None
    ) -> Frame:
        """Each user's `k` best items: columns user, `rank`, item, `score` and `gain`.

        Args:
            users: Ids, or rows with the user column. By default, every user of the model. A path
                or a LazyFrame gives a LazyFrame, which is made in batches.
            k: Items for each user. A user gets fewer if there are no more.
            seen: Rows of users and items to leave out, or a list of such tables.
        """
        return recommend(self.fitted_, users, arguments.count("k", k), seen, self._threads)

    def evaluate(self, test: Rows, k: int = 5) -> Quality:
        """MSE lift, NLL lift, AUC and NDCG@k on uniform events that the fit has not seen."""
        k = arguments.count("k", k)
        events = read_events(test, self.fitted_.columns, "test table", "Give held-out events.")
        codes = self._codes(events.users, events.items)
        require_unused(*codes, events.rewards, self.fitted_.traces, "test table")
        return Quality.of(self.fitted_, events, self._scores(*codes), k)

    def user_vectors(self) -> pl.DataFrame:
        """Columns `id`, `bias` and `vector`."""
        return _table(self.fitted_.users, *self.fitted_.vectors.parts[:2])

    def item_vectors(self) -> pl.DataFrame:
        """Columns `id`, `bias` and `vector`, of the side that predicts."""
        return _table(self.fitted_.items, *self.fitted_.vectors.parts[2:])

    @property
    def training_(self) -> Training:
        """The rows used, the epoch kept and each epoch's validation loss."""
        return self.fitted_.training

    def _codes(self, users: pl.Series, items: pl.Series) -> tuple[Codes, Codes]:
        codes = self.fitted_.users.codes(users), self.fitted_.items.codes(items)
        warn_of_unseen(*codes)
        return codes

    def _scores(self, users: Codes, items: Codes) -> Singles:
        return self.fitted_.vectors.scores(users, items, self._threads)

    @staticmethod
    def _check_tables(settings: Settings, has_log: bool, has_sample: bool) -> None:
        if settings.is_tied and not has_sample:
            raise LiftwoodError(f"The uniform sample is missing. {_WITHOUT_A_SAMPLE}")
        if not has_log and not (has_sample and settings.method in ("sp2v", "bpr")):
            raise LiftwoodError(
                "The log is missing. Only method='sp2v' and 'bpr' can learn from a uniform "
                "sample alone."
            )

    def _check_stopping(self, settings: Settings, has_rows: bool) -> None:
        if has_rows and settings.early_stopping is False:
            raise LiftwoodError(
                "validation= does nothing with early_stopping=False. Leave one out."
            )
        if self.validation_fraction is not None and (has_rows or not settings.early_stopping):
            raise LiftwoodError(
                "validation_fraction= applies only with early_stopping=True and no validation=."
            )
        if self.n_iter_no_change is not None and not (has_rows or settings.early_stopping):
            raise LiftwoodError("n_iter_no_change= needs early_stopping=True or validation=.")


def _table(vocabulary: Vocabulary, vectors: Singles, biases: Singles) -> pl.DataFrame:
    table = pl.DataFrame({"id": vocabulary.ids, "bias": biases})
    return table.with_columns(vector=pl.Series(vectors)) if vectors.size else table
