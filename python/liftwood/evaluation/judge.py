"""From a model and held-out rows to an `Evaluation`."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from liftwood.errors import LiftwoodError, quoted
from liftwood.evaluation.result import Evaluation
from liftwood.experiment import Experiment, Provenance, shared_arms
from liftwood.experiment.columns import Floats
from liftwood.metrics import Estimate, best_arms
from liftwood.metrics.inputs import require_experiment
from liftwood.metrics.intervals import Intervals
from liftwood.metrics.policy import Mean, policy_mean
from liftwood.metrics.ranking import Ranking
from liftwood.tables import Frame

_TOP_SHARE = 0.3


class Model(Protocol):
    """What `evaluate` needs of a fitted model."""

    @property
    def arms_(self) -> Sequence[str]:
        """Control first."""

    @property
    def goal_(self) -> str: ...

    @property
    def outcome_(self) -> str: ...

    @property
    def provenance_(self) -> Provenance: ...

    def predict_array(self, data: Frame, /) -> NDArray[np.floating]:
        """Effects: 1-D for one treated arm, else a column for each in the order of `arms_`."""


def evaluate(model: Model, experiment: Experiment, *, level: float = 0.95) -> Evaluation:
    """How well the model ranks each arm's effects, and what its recommendations are worth.

    Rows that the model was fitted on are refused: hold some out with `experiment.split`.
    """
    arms = _judged_arms(model, experiment)
    intervals = Intervals(experiment, level)
    effects = _predicted_effects(model, experiment, arms)
    codes = np.array([experiment.arm_index(arm) for arm in arms], dtype=np.uint8)
    choices = best_arms(effects, experiment.sign)
    weights = np.ones(len(experiment)) if experiment.weights is None else experiment.weights
    shares = np.bincount(choices, weights, len(arms))

    def estimate(mean: Mean) -> Estimate:
        return intervals.from_influences(*mean)

    control = policy_mean(experiment, 0)
    recommended = policy_mean(experiment, codes[choices])
    arm_value = {experiment.control: estimate(control)}
    average_effect, predicted_effect, qini, auuc, top_uplift = {}, {}, {}, {}, {}
    for arm, code, effect in zip(arms[1:], codes[1:], effects.T, strict=True):
        everyone = policy_mean(experiment, code)
        arm_value[arm] = estimate(everyone)
        average_effect[arm] = estimate(everyone.less(control))
        predicted_effect[arm] = estimate(Mean.of(effect, weights))
        ranking = Ranking(experiment, effect, arm)
        qini[arm] = ranking.area(intervals, qini=True)
        auuc[arm] = ranking.area(intervals, qini=False)
        top_uplift[arm] = ranking.effect_in_top(intervals, _TOP_SHARE)
    return Evaluation(
        rows=len(experiment),
        outcome=experiment.outcome,
        model_outcome=model.outcome_,
        goal=experiment.goal,
        arms=arms,
        level=intervals.level,
        top_share=_TOP_SHARE,
        average_effect=average_effect,
        predicted_effect=predicted_effect,
        qini=qini,
        auuc=auuc,
        top_uplift=top_uplift,
        arm_value=arm_value,
        recommended_share=dict(zip(arms, (shares / shares.sum()).tolist(), strict=True)),
        policy_value=estimate(recommended),
        policy_gain=estimate(recommended.less(control)),
    )


def _judged_arms(model: Model, experiment: Experiment) -> list[str]:
    """The experiment's arms in the model's order, once it is clear that the two belong together."""
    require_experiment(experiment)
    if not hasattr(model, "provenance_"):
        raise LiftwoodError(
            f"evaluate needs a fitted model, and this {type(model).__name__} is not one. Call "
            "fit first, or judge bare scores with metrics.qini(experiment, score)."
        )
    model.provenance_.refuse_overlap(experiment)
    return shared_arms(model.arms_, model.goal_, experiment)


def _predicted_effects(model: Model, experiment: Experiment, arms: list[str]) -> Floats:
    """A column for each treated arm of `arms`."""
    treated = list(model.arms_[1:])
    effects = np.asarray(model.predict_array(experiment.source), dtype=np.float64)
    effects = effects[:, None] if effects.ndim == 1 else effects
    if effects.shape != (len(experiment), len(treated)):
        raise LiftwoodError(
            f"The model's predict_array gave the shape {effects.shape}. It must give each of the "
            f"{len(experiment):,} rows an effect for each of {quoted(treated)}."
        )
    if unusable := np.count_nonzero(~np.isfinite(effects)):
        raise LiftwoodError(
            f"The model's predict_array gave {unusable:,} effects that are NaN or infinite. "
            "It must give a finite effect for every row."
        )
    return np.asfortranarray(effects[:, [treated.index(arm) for arm in arms[1:]]])
