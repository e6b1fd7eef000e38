"""From a model and held-out rows to an `Evaluation`."""

import copy
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from liftwood.errors import LiftwoodError, quoted, warn
from liftwood.evaluation.result import Evaluation
from liftwood.evaluation.single_offers import SingleOffers
from liftwood.experiment import Experiment, Provenance, shared_arms
from liftwood.experiment.columns import Floats
from liftwood.metrics import Estimate, best_arms
from liftwood.metrics.bands import Profile, modified_uplift_curve
from liftwood.metrics.calibration import calibration
from liftwood.metrics.inputs import require_experiment
from liftwood.metrics.intervals import Intervals, is_thin
from liftwood.metrics.order import autoc_mean
from liftwood.metrics.policy import Mean, plain_policy_mean
from liftwood.metrics.ranking import Ranking
from liftwood.metrics.robust import RobustScores, robust_scores
from liftwood.models import UpliftModel
from liftwood.tables import Frame, require_columns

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


def evaluate(
    model: Model, experiment: Experiment, *, level: float = 0.95, adjust: bool = True
) -> Evaluation:
    """How well the model ranks each arm's effects, and what its recommendations are worth.

    Rows that the model was fitted on are refused: hold some out with `experiment.split`.
    Estimates are doubly robust, from the experiment's features or else the model's, unless
    `adjust` is False.
    """
    effects = held_out_effects(model, experiment)
    if getattr(model, "_predicts_taking", False):
        warn(
            f"{type(model).__name__} predicts the effect of taking an offer, and evaluate measures "
            "that of making it. Its predictions will look too large wherever offers are refused."
        )
    intervals, arms, sign = Intervals(experiment, level), experiment.arms, experiment.sign
    scores = robust_scores(with_features_of([model], experiment), adjust=adjust)

    def estimate(mean: Mean) -> Estimate:
        return intervals.from_influences(*mean)

    everyone = [scores.mean(values) for values in scores.values]
    arm_value = dict(zip(arms, map(estimate, everyone), strict=True))
    average_effect = {
        arm: estimate(value.less(everyone[0]))
        for arm, value in zip(arms[1:], everyone[1:], strict=True)
    }
    predicted = dict(enumerate(effects.T, start=1))

    def autoc(code: int) -> Estimate:
        return estimate(autoc_mean(predicted[code], sign, scores.effects(code), scores.weights))

    # These sort and sum in NumPy, which uses one core, and need nothing from each other.
    with ThreadPoolExecutor(1) as beside:
        autocs = beside.map(autoc, predicted)
        curve = beside.submit(modified_uplift_curve, experiment, scores, effects, intervals)
        by_arm = {
            arms[code]: _arm_figures(experiment, scores, column, code, intervals)
            for code, column in predicted.items()
        }
    choices = best_arms(effects, sign)
    shares = np.bincount(choices, scores.weights, len(arms))
    recommended, offers = (
        scores.mean(scores.under(choices)),
        SingleOffers(everyone, sign, intervals),
    )

    def clear(estimates: dict[str, Estimate], sign: float) -> list[str]:
        among = len(estimates)
        return [arm for arm, e in estimates.items() if sign * e.value > intervals.margin(e, among)]

    fields = {name: {arm: by_arm[arm][name] for arm in by_arm} for name in by_arm[arms[1]]}
    return Evaluation(
        rows=len(experiment),
        outcome=experiment.outcome,
        is_binary=experiment.is_binary,
        model_outcome=model.outcome_,
        goal=experiment.goal,
        arms=arms,
        level=intervals.level,
        is_adjusted=scores.is_adjusted,
        is_thin=is_thin(experiment),
        top_share=_TOP_SHARE,
        average_effect=average_effect,
        autoc=dict(zip(arms[1:], autocs, strict=True)),
        **fields,
        helpful_arms=clear(average_effect, sign),
        well_ranked_arms=clear(fields["qini"], 1),
        arm_value=arm_value,
        recommended_share=dict(zip(arms, (shares / shares.sum()).tolist(), strict=True)),
        policy_value=estimate(recommended),
        plain_policy_value=estimate(plain_policy_mean(experiment, choices)),
        policy_gain=estimate(recommended.less(everyone[0])),
        best_single_arm=arms[offers.best],
        personalising_gain=offers.gain(recommended),
        modified_uplift_curve=curve.result(),
    )


def _arm_figures(
    experiment: Experiment, scores: RobustScores, effects: Floats, code: int, intervals: Intervals
) -> dict[str, Any]:
    """One treated arm's entry in each field of `Evaluation` that rests on its predictions."""
    ranking = Ranking(experiment, effects, experiment.arms[code], scores)
    profile = Profile(experiment, scores, effects, code)
    return {
        "predicted_effect": intervals.from_influences(*Mean.of(effects, scores.weights)),
        "qini": ranking.area(intervals, qini=True),
        "auuc": ranking.area(intervals, qini=False),
        "top_uplift": ranking.effect_in_top(intervals, _TOP_SHARE),
        "calibration": calibration(scores, effects, code, intervals),
        "deciles": profile.deciles(intervals),
        "qini_curve": profile.curve(intervals, qini=True),
        "uplift_curve": profile.curve(intervals, qini=False),
    }


def with_features_of(models: Iterable[object], experiment: Experiment) -> Experiment:
    """The experiment, with the features of the fitted models if it has none of its own."""
    own = [model for model in models if isinstance(model, UpliftModel) and is_fitted(model)]
    if experiment._features is not None or not own:
        return experiment
    roles = experiment.role_of
    features = {f.name: f for model in own for f in model.schema_.features if f.name not in roles}
    require_columns(experiment.source, features, "feature")
    informed = copy.copy(experiment)
    informed._features = list(features)
    informed._categorical = tuple(name for name, f in features.items() if f.is_category)
    return informed


def is_fitted(model: object) -> bool:
    return hasattr(model, "provenance_")


def refuse_training_rows(model: Model, experiment: Experiment) -> None:
    model.provenance_.refuse_overlap(experiment)
    if isinstance(model, UpliftModel):
        fitted = model.fitted_
        model.provenance_.refuse_reordered(experiment, fitted.predictor.binning, fitted.bin_counts)


def predicted_effects(model: Model, rows: Frame, count: int) -> Floats:
    """A column for each of the model's treated arms. `count` is the number of rows."""
    effects, treated = np.asarray(model.predict_array(rows), dtype=np.float64), model.arms_[1:]
    effects = effects[:, None] if effects.ndim == 1 else effects
    if effects.shape != (count, len(treated)):
        raise LiftwoodError(
            f"The model's predict_array gave the shape {effects.shape}. It must give each of the "
            f"{count:,} rows an effect for each of {quoted(treated)}."
        )
    return effects


def held_out_effects(model: Model, experiment: Experiment) -> Floats:
    """A column for each of the experiment's treated arms, if it is fit to judge the model on."""
    require_experiment(experiment)
    if not is_fitted(model) and is_fitted(getattr(model, "model", None)):
        raise LiftwoodError(
            "evaluate judges a model, and this is a Policy. Give policy.model, or judge its "
            "profit with policy.evaluate(test)."
        )
    if not is_fitted(model):
        raise LiftwoodError(
            f"evaluate needs a fitted model, and this {type(model).__name__} is not one. Call "
            "fit first, or judge bare scores with metrics.qini(experiment, score)."
        )
    refuse_training_rows(model, experiment)
    shared_arms(model.arms_, model.goal_, experiment)
    treated = list(model.arms_[1:])
    effects = predicted_effects(model, experiment.source, len(experiment))
    if unusable := np.count_nonzero(~np.isfinite(effects)):
        raise LiftwoodError(
            f"The model's predict_array gave {unusable:,} effects that are NaN or infinite. "
            "It must give a finite effect for every row."
        )
    return np.asfortranarray(effects[:, [treated.index(arm) for arm in experiment.arms[1:]]])
