"""From tables of events to vectors."""

import math
from collections.abc import Callable

import numpy as np

from liftwood.embeddings.course import Coded, Course, plan
from liftwood.embeddings.events import Columns, Events, is_binary
from liftwood.embeddings.fitted import Fitted, Scale, Singles, Training, Vectors
from liftwood.embeddings.ids import Vocabulary
from liftwood.embeddings.metrics import concordance
from liftwood.embeddings.settings import Settings
from liftwood.embeddings.traces import Trace, require_unused
from liftwood.engine import _core
from liftwood.errors import LiftwoodError, warn
from liftwood.experiment.columns import Floats
from liftwood.experiment.hashing import random_keys
from liftwood.progress import progress_bar

#: No sound fit has scores of this typical size, which are log odds or their like.
_WILD_SCORE = 50.0
#: The error of a last epoch, as a multiple of a constant's, that shows it to have gone astray.
_WILD_ERROR = 1.25
_SLACK_IN_EVENTS = 25
#: The loss stands still while the vectors grow from their small start. That takes up to about this
#: many epochs at a learning rate of 1, and they do not count as a lack of progress.
_WARM_UP = 5.0
#: In the vectors and biases of all users and items. The engine cannot survive a failed allocation.
_MOST_NUMBERS = 2_000_000_000


def fit(
    logged: Events | None,
    uniform: Events | None,
    validation: Events | None,
    columns: Columns,
    settings: Settings,
    threads: int,
    progress: bool | None,
) -> Fitted:
    tables = [table for table in (logged, uniform) if table is not None]
    users, user_codes = Vocabulary.of([table.users for table in tables])
    items, item_codes = Vocabulary.of([table.items for table in tables])
    _require_room(len(users) + len(items), settings.factors)
    rewards = np.concatenate([table.rewards for table in tables])
    events = Coded(user_codes, item_codes, rewards, len(logged.rewards) if logged else 0)
    if len(tables) == 2:
        _check_agreement(events, columns)
    scale = _scale(rewards, columns.reward, settings)
    parts = (slice(events.logged), slice(events.logged, None))
    traces = [
        Trace.of(user_codes[part], item_codes[part], rewards[part])
        for part in parts
        if rewards[part].size
    ]
    held = None
    if validation is not None:
        codes = users.codes(validation.users), items.codes(validation.items)
        held = Coded(*codes, validation.rewards, 0)
        _check_validation(held, scale, (len(users), len(items)))
        require_unused(*held[:3], traces, "validation table")
        traces.append(Trace.of(*held[:3]))
    elif settings.early_stopping:
        events, held = _held_out(events, settings)
    propensities = logged.propensities if logged else None
    course = plan(events, propensities, (len(users), len(items)), scale, settings)
    judge = None if held is None else _judge(held, scale, settings, threads)
    vectors, epochs, losses = _train(course, judge, settings, threads, progress)
    rows = events.logged, len(events.users) - events.logged, len(held.users) if held else 0
    has_gains = events.logged and not settings.only_ranks
    return Fitted(
        columns,
        users,
        items,
        vectors,
        None if settings.only_ranks else scale,
        _logged_rewards(events, len(users), scale) if has_gains else None,
        Training(*rows, epochs, losses),
        traces,
    )


def _require_room(ids: int, factors: int) -> None:
    if (numbers := ids * (factors + 1)) > _MOST_NUMBERS:
        raise LiftwoodError(
            f"{ids:,} users and items with factors={factors} make {numbers:,} numbers, and a model "
            f"holds at most {_MOST_NUMBERS:,}. Lower factors, or leave out the rarest ids."
        )


def _check_agreement(events: Coded, columns: Columns) -> None:
    for name, codes in ((columns.user, events.users), (columns.item, events.items)):
        # Codes follow first appearance, so those of the log are the lowest.
        if codes[events.logged :].min() > codes[: events.logged].max():
            warn(
                f"The log and the uniform sample have no {name!r} in common. "
                "Check that both spell their ids alike."
            )
    in_log, in_sample = np.split(events.rewards, [events.logged])
    if is_binary(in_log) != is_binary(in_sample) and np.ptp(in_log) and np.ptp(in_sample):
        warn(
            f"Of the log and the uniform sample, only one has just 0 and 1 in {columns.reward!r}. "
            "Check that both measure rewards alike."
        )


def _scale(rewards: Floats, name: str, settings: Settings) -> Scale:
    is_bpr = settings.method == "bpr"
    if is_bpr and settings.reward_type == "rating":
        raise LiftwoodError("BPR needs rewards of 0 and 1, so it cannot take reward_type='rating'.")
    if settings.reward_type != "rating" and is_binary(rewards):
        if not is_bpr and rewards.min() == rewards.max():
            raise LiftwoodError(
                f"The reward {name!r} is {rewards[0]:g} in every row, so there is nothing to "
                "learn. Include the showings that earned nothing as well as those that earned a "
                "reward, or use method='bpr' for a log of clicks alone."
            )
        return Scale(True)
    if is_bpr or settings.reward_type == "binary":
        raise LiftwoodError(
            f"{'BPR' if is_bpr else 'reward_type=' + repr('binary')} needs rewards of 0 and 1, but "
            f"{name!r} runs from {rewards.min():g} to {rewards.max():g} with other values. Convert "
            "it, as in `rating >= 4`, or fit ratings with method='cause' and reward_type='auto'."
        )
    if rewards.min() == rewards.max():
        raise LiftwoodError(
            f"The reward {name!r} is {rewards[0]:g} in every row, so there is nothing to learn."
        )
    return Scale.of_ratings(rewards)


def _check_validation(held: Coded, scale: Scale, counts: tuple[int, int]) -> None:
    if scale.is_binary and not is_binary(held.rewards):
        raise LiftwoodError(
            "The rewards to learn from are 0 and 1, but the validation table has others. "
            "Measure both alike."
        )
    if held.users.min() >= counts[0] or held.items.min() >= counts[1]:
        raise LiftwoodError(
            "The validation table has no user, or no item, in common with the training rows. "
            "Check that both spell their ids alike."
        )


def _held_out(events: Coded, settings: Settings) -> tuple[Coded, Coded]:
    uniform = len(events.users) - events.logged
    count = round(uniform * settings.validation_fraction)
    if not 0 < count < uniform:
        raise LiftwoodError(
            f"Early stopping cannot hold out {settings.validation_fraction:g} of {uniform:,} "
            "uniform rows. Give more of them or validation=, or leave early_stopping= out."
        )
    is_held = np.zeros(len(events.users), np.bool_)
    order = np.argsort(random_keys(uniform, settings.seed))
    is_held[events.logged + order[:count]] = True
    return events.where(~is_held), events.where(is_held)


def _judge(
    held: Coded, scale: Scale, settings: Settings, threads: int
) -> Callable[[Vectors], float]:
    """The loss on held-out rows: the share of the variance left, or of pairs in the wrong order."""
    if settings.only_ranks and not np.ptp(held.rewards):
        raise LiftwoodError(
            "All the validation rows have the same reward, so they cannot judge a ranking. "
            "Give more of them."
        )

    def loss(scores: Singles) -> float:
        if settings.only_ranks:
            return 1 - concordance(held.rewards, scores.astype(np.float64))
        return float(np.square((scale.rewards(scores) - held.rewards) / scale.unit).mean())

    return lambda vectors: loss(vectors.scores(held.users, held.items, threads))


def _train(
    course: Course,
    judge: Callable[[Vectors], float] | None,
    settings: Settings,
    threads: int,
    progress: bool | None,
) -> tuple[Vectors, int, list[float]]:
    """The best vectors, their epoch, and each epoch's loss."""
    trainer = _core.EmbeddingTrainer(course)
    losses: list[float] = []
    best, best_epoch = None, 0
    with progress_bar("Fitting embeddings", course.epochs, progress) as report:
        for epoch in range(1, course.epochs + 1):
            error, squared_score = trainer.epoch(threads)
            is_last = epoch == course.epochs
            is_astray = (
                is_last and not settings.only_ranks and _is_worse_than_a_constant(error, course)
            )
            if is_astray or not math.sqrt(squared_score) < _WILD_SCORE:
                raise _diverged(epoch, course)
            if report:
                report(epoch)
            if judge is None and not is_last:
                continue
            vectors = Vectors.of(*trainer.model(settings.variant == "prod-T"), course.factors)
            if judge is not None:
                losses.append(judge(vectors))
            if best is None or losses[-1] < losses[best_epoch - 1]:
                best, best_epoch = vectors, epoch
            elif epoch - max(best_epoch, _WARM_UP / course.learning_rate) >= settings.patience:
                break
    if best is None or not all(np.isfinite(part).all() for part in best.parts):
        raise _diverged(best_epoch, course)
    return best, best_epoch, losses


def _is_worse_than_a_constant(error: float, course: Course) -> bool:
    return error > course.variance * (_WILD_ERROR + _SLACK_IN_EVENTS / len(course.users))


def _diverged(epoch: int, course: Course) -> LiftwoodError:
    return LiftwoodError(
        f"The fit diverged in epoch {epoch}: its steps overshoot. Lower learning_rate= from "
        f"{course.learning_rate:g}, or raise l2=."
    )


def _logged_rewards(events: Coded, users: int, scale: Scale) -> Floats:
    """Each user's mean reward in the log, shrunk towards the others' as far as it is noisy."""
    codes = events.users[: events.logged]
    rewards = scale.standardised(events.rewards[: events.logged])
    # The extra row is for users that the model has not seen.
    counts, sums = (np.bincount(codes, values, users + 1) for values in (None, rewards))
    means, is_logged = sums / np.maximum(counts, 1), counts > 0
    freedom = len(codes) - np.count_nonzero(is_logged)
    unexplained = max(float(np.square(rewards).sum() - (sums * means).sum()), 0.0)
    within = unexplained / freedom if freedom else float(rewards.var())
    between = max(float(means[is_logged].var() - (within / counts[is_logged]).mean()), 0.0)
    trust = counts * between / np.maximum(counts * between + within, np.finfo(float).tiny)
    overall = np.average(means, weights=trust if trust.any() else counts)
    shrunk: Floats = scale.centre + scale.unit * (overall + trust * (means - overall))
    return shrunk
