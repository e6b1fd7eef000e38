"""Shapley values for encoded columns."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from liftwood.engine import Predictor, _core
from liftwood.engine.scoring import Scores
from liftwood.errors import LiftwoodError
from liftwood.models.estimator import Estimator
from liftwood.tables import Column

_EXPLAINERS: WeakKeyDictionary[Predictor, _core.Explainer] = WeakKeyDictionary()


def require_trees(model: object) -> Predictor:
    """The model's predictor, if it is made of Liftwood's own trees."""
    if isinstance(model, Estimator) and model.fitted_.predictor.is_own:
        predictor: Predictor = model.fitted_.predictor
        return predictor
    raise LiftwoodError(
        f"SHAP reads Liftwood's own trees, and this {type(model).__name__} is not made of them. "
        "AutoUplift, the forests, Liftwood's boosting and any meta-learner with its default "
        "learner are. explain.importance and explain.partial_dependence take any model."
    )


def contributions(
    predictor: Predictor,
    columns: Sequence[Column],
    weights: ArrayLike,
    threads: int,
    players: Sequence[int] | None = None,
    pairs: bool = False,
) -> Scores:
    """The base, and then each feature's part, of a weighted sum of the predictor's outputs.

    Args:
        weights: One for each output, or outputs x rows.
        players: For each feature, the number of the group that gets its part.
        pairs: Whether each pair of players follows, its part taken out of their own.
    """
    players = range(len(columns)) if players is None else players
    count, by_output = max(players) + 1, np.ascontiguousarray(weights, dtype=np.float64)
    out = np.empty((1 + count + pairs * count * (count - 1) // 2, len(columns[0][0])))
    by_output = by_output[:, None] if by_output.ndim == 1 else by_output
    _explainer(predictor).explain(columns, (by_output, players, pairs), out, threads)
    return out


def is_linear(predictor: Predictor, weights: ArrayLike) -> bool:
    """Whether that sum of outputs is linear in the trees, so that its contributions are exact."""
    return bool(np.all(_explainer(predictor).are_exact, where=np.not_equal(weights, 0)))


def _explainer(predictor: Predictor) -> _core.Explainer:
    if predictor not in _EXPLAINERS:
        bins = predictor.binning.bins
        _EXPLAINERS[predictor] = _core.Explainer(bins, predictor.ensembles, predictor.head)
    return _EXPLAINERS[predictor]
