"""What each node of a tree is worth as a leaf, judged on validation rows."""

import numpy as np

from liftwood.engine import _core
from liftwood.errors import LiftwoodError, quoted
from liftwood.experiment import Experiment, shared_arms
from liftwood.metrics import best_arms
from liftwood.models.fitted import Fitted, trial_of


def pruned(fitted: Fitted, validation: Experiment, by: str, threads: int) -> _core.Ensemble:
    roles, binning, ensemble = fitted.roles, fitted.predictor.binning, fitted.predictor.ensemble
    fitted.provenance.refuse_overlap(validation)
    if absent := [arm for arm in roles.arms if arm not in validation.arms]:
        raise LiftwoodError(
            f"The validation rows lack the arm {quoted(absent)}. Pruning needs all."
        )
    shared_arms(roles.arms, roles.goal, validation)
    binning.schema.check(validation.source)
    matrix = binning.matrix(validation.source, len(validation), threads)
    moments = np.array(_core.validate_tree(ensemble, binning.bins, matrix, trial_of(validation)))
    weights, sums = moments[..., 0], moments[..., 1]

    nodes = ensemble.nodes(0)
    predicted = np.array([values[1:] for _, values, _ in nodes])
    means = np.divide(sums, weights, out=np.zeros_like(sums), where=weights > 0)
    observed = means[:, 1:] - means[:, :1]
    # A node without rows of an arm or of the control knows no more than its parent.
    is_observed = (weights[:, 1:] > 0) & (weights[:, :1] > 0)
    for node, (_, _, split) in enumerate(nodes):
        if split is not None:
            children = slice(split[1], split[1] + 2)
            observed[children] = np.where(is_observed[children], observed[children], observed[node])

    if by == "effect":
        # The fall in squared error, against predicting the root's effects everywhere.
        claimed, found = predicted - predicted[0], observed - predicted[0]
        worth = (claimed * (2 * found - claimed)).sum(axis=1)
    else:
        # The chosen arm's lead over the average arm. With two arms this is the signed effect of
        # Rzepakowski and Jaroszewicz.
        effects = roles.sign * np.column_stack([np.zeros(len(nodes)), observed])
        chosen = effects[np.arange(len(nodes)), best_arms(predicted, roles.sign)]
        worth = chosen - effects.mean(axis=1)
    kept = ensemble.pruned(0, worth * weights.sum(axis=1))
    return kept if by == "effect" else _without_idle_splits(kept, roles.sign)


def _without_idle_splits(ensemble: _core.Ensemble, sign: float) -> _core.Ensemble:
    """A subtree whose leaves all choose its root's arm can look better only by chance."""
    nodes = ensemble.nodes(0)
    chosen = best_arms(np.array([values[1:] for _, values, _ in nodes]), sign)
    below = [{arm} for arm in chosen]
    for node, (_, _, split) in reversed(list(enumerate(nodes))):
        if split is not None:
            below[node] = below[split[1]] | below[split[1] + 1]
    changes_a_choice = [arms != {arm} for arms, arm in zip(below, chosen, strict=True)]
    return ensemble.pruned(0, -np.array(changes_a_choice, dtype=np.float64))
