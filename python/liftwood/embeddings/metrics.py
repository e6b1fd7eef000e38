"""How well predictions match held-out rewards."""

from typing import Any

import numpy as np
import polars as pl

from liftwood import arguments
from liftwood.embeddings.events import is_binary
from liftwood.embeddings.ids import Vocabulary, checked_ids
from liftwood.engine.numbers import reach_of
from liftwood.errors import LiftwoodError
from liftwood.experiment.columns import Floats, as_series, finite_numbers

#: Keeps a certain and wrong prediction from costing an infinite loss.
_LEAST_CHANCE = 1e-15


def mse_lift(rewards: Any, predictions: Any) -> float:
    """The share by which the squared error is below that of predicting these rewards' mean."""
    truth, predicted = _read(rewards, predictions, "predictions")
    _require_variation(truth, "MSE lift")
    reach = reach_of(truth)
    return 1 - float(np.square(predicted / reach - truth / reach).mean() / (truth / reach).var())


def nll_lift(rewards: Any, predictions: Any) -> float:
    """The share by which the log loss is below that of predicting these rewards' rate."""
    truth, chances = _read(rewards, predictions, "predictions")
    _require_binary(truth, "NLL lift")
    if chances.min() < 0 or chances.max() > 1:
        raise LiftwoodError(
            f"NLL lift needs probabilities, but the predictions run from {chances.min():g} to "
            f"{chances.max():g}. Judge scores that only rank by AUC or NDCG."
        )

    def loss(chance: Floats | float) -> float:
        return -float(np.log(np.where(truth, chance, 1 - chance).clip(_LEAST_CHANCE)).mean())

    return 1 - loss(chances) / loss(float(truth.mean()))


def auc(rewards: Any, scores: Any) -> float:
    """The chance that a row with reward 1 outscores a row with reward 0. Ties count half."""
    truth, scored = _read(rewards, scores, "scores")
    _require_binary(truth, "AUC")
    return concordance(truth, scored)


def ndcg(rewards: Any, scores: Any, users: Any, k: int = 5) -> float:
    """The mean over users of NDCG@k among their own rows, with each reward as the gain.

    Tied scores share their places. Users without any reward have no best order, and are left out.
    """
    gains, scored = _read(rewards, scores, "scores")
    k = arguments.count("k", k)
    _, codes = Vocabulary.of([checked_ids(as_series(users, "users", len(gains)), "user")])
    if gains.min() < 0 or not gains.any():
        raise LiftwoodError("NDCG needs rewards that are never negative and not all 0.")
    rows = pl.DataFrame({"user": codes, "gain": gains / reach_of(gains), "score": scored})
    found, ideal = (_discounted_gains(rows, by, k) for by in ("score", "gain"))
    return float((found[ideal > 0] / ideal[ideal > 0]).mean())


def concordance(rewards: Floats, scores: Floats) -> float:
    """AUC, in a form that also takes ratings: 1 for the best order and 0.5 for a random one."""
    truth, ranks = (
        pl.Series(values).rank().to_numpy() - (len(values) + 1) / 2 for values in (rewards, scores)
    )
    return 0.5 + 0.5 * float((truth * ranks).sum() / np.square(truth).sum())


def _discounted_gains(rows: pl.DataFrame, by: str, k: int) -> Floats:
    ordered = rows.sort("user", by, descending=[False, True], maintain_order=True)
    users, keys = ordered["user"].to_numpy(), ordered[by].to_numpy()
    counts = np.bincount(users)
    places = np.arange(len(users)) - (counts.cumsum() - counts)[users]
    discounts = np.where(places < k, 1 / np.log2(places + 2), 0)
    ties = np.cumsum((places == 0) | (keys != np.roll(keys, 1))) - 1
    shared = (np.bincount(ties, discounts) / np.bincount(ties))[ties]
    return np.bincount(users, shared * ordered["gain"].to_numpy()).astype(np.float64)


def _read(rewards: Any, values: Any, name: str) -> tuple[Floats, Floats]:
    rows = len(rewards) if hasattr(rewards, "__len__") else 0
    if not rows:
        raise LiftwoodError("rewards must be an array, a list or a Series with at least one row.")
    return (
        finite_numbers(as_series(rewards, "rewards", rows), "reward"),
        finite_numbers(as_series(values, name, rows), "prediction"),
    )


def _require_binary(rewards: Floats, metric: str) -> None:
    if not is_binary(rewards):
        raise LiftwoodError(
            f"{metric} needs rewards of 0 and 1. Convert them, as in `rating >= 4`."
        )
    _require_variation(rewards, metric)


def _require_variation(rewards: Floats, metric: str) -> None:
    if rewards.min() == rewards.max():
        raise LiftwoodError(
            f"{metric} needs rewards that differ, but all {len(rewards):,} are {rewards[0]:g}. "
            "Give more rows."
        )
