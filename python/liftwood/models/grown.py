"""What a forest and a single tree share: their arguments' checks, and growing."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood import arguments, metrics
from liftwood.engine import Binned, ForestSettings, Predictor, fit_forest
from liftwood.engine.scoring import Scores
from liftwood.errors import LiftwoodError, quoted, warn
from liftwood.experiment import Experiment
from liftwood.experiment.learning import binned, cross_fit
from liftwood.models.base import UpliftModel
from liftwood.models.estimator import or_default
from liftwood.models.fitted import Fitted, trial_of
from liftwood.models.growth import Growth
from liftwood.models.nuisance import overlap_weights

_DIVERGENCES = ("kl", "chi2", "euclidean")
CRITERIA = ("causal", "cts", *_DIVERGENCES, "significance")
_CRITERIA_THAT_USE = {
    "min_samples_treatment": ("causal", *_DIVERGENCES, "significance"),
    "min_split": ("cts",),
    "n_reg": ("cts",),
    "control_weight": _DIVERGENCES,
    "normalize": _DIVERGENCES,
}


class _Shaped(UpliftModel):
    """The positional arguments, whose order and defaults each model sets for itself."""

    criterion: str
    max_depth: int | str | None
    min_samples_leaf: int | str
    max_features: int | float | str | None


@dataclass(repr=False, eq=False, kw_only=True)
class GrownModel(_Shaped):
    """The arguments are described on `UpliftForest`."""

    max_bins: int = 255
    min_samples_treatment: int | None = None
    min_split: int | None = None
    n_reg: float | None = None
    control_weight: float | None = None
    normalize: bool | None = None
    honest: bool | None = None
    honest_share: float | None = None
    min_child_share: float | None = None
    random_state: int = 0
    n_jobs: int | None = None
    progress: bool | None = None

    @abstractmethod
    def _sampling(self) -> dict[str, Any]:
        """The settings that say how many trees there are, and what each one draws."""

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each feature's share of all split gains, in the order of `features_`."""
        return self.fitted_.predictor.importances()

    def importances(self) -> pl.DataFrame:
        """`feature_importances_` as columns `feature` and `importance`, largest first."""
        table = pl.DataFrame({"feature": self.features_, "importance": self.feature_importances_})
        return table.sort("importance", descending=True, maintain_order=True)

    @property
    def leaf_counts_(self) -> list[int]:
        """The number of leaves in each tree."""
        return self.fitted_.predictor.ensemble.leaf_counts

    @property
    def _is_honest(self) -> bool:
        return arguments.flag("honest", or_default(self.honest, self.criterion == "causal"))

    def _fit(self, experiment: Experiment) -> Fitted:
        settings, most_bins = self._checked(experiment)
        growth, rows = self._grow(experiment, settings, most_bins)
        _warn_of_thin_data(experiment, settings, growth.trees.leaf_counts)
        predictor = Predictor.of(rows.binning, growth.outputs())
        return Fitted.of(experiment, predictor, rows, growth.details)

    def _checked(self, experiment: Experiment) -> tuple[ForestSettings, int]:
        """The settings and the most bins, if the arguments suit the experiment."""
        settings = self._settings(experiment)
        most_bins = arguments.whole_number("max_bins", self.max_bins, 2, 255)
        _require_outcome(experiment, settings.criterion)
        if (
            self._is_honest
            and experiment.cluster_codes is not None
            and not experiment.cluster_codes.any()
        ):
            raise LiftwoodError(
                f"{experiment.cluster!r} has one cluster only, and an honest tree needs two."
            )
        return settings, most_bins

    def _grow(
        self, experiment: Experiment, settings: ForestSettings, most_bins: int
    ) -> tuple[Growth, Binned]:
        trial = trial_of(experiment, self._is_honest)
        if settings.criterion == "causal" and not experiment.has_constant_chances:
            folds = cross_fit(experiment, settings.seed, self._threads, most_bins=most_bins)
            rows, trial = folds.rows, replace(trial, weights=overlap_weights(experiment, folds))
        else:
            # Bins that the experiment already has are used, but new ones are not left behind.
            rows = experiment.memo.get(("bins", most_bins)) or binned(
                experiment, most_bins, self._threads
            )
        return Growth(fit_forest(rows, trial, settings, self._threads, self._progress)), rows

    def _score(self, experiment: Experiment, arms: list[str], effects: Scores) -> float:
        if self.criterion != "cts":
            return super()._score(experiment, arms, effects)
        chosen = pl.Series(arms).gather(metrics.best_arms(effects, experiment.sign))
        return experiment.sign * metrics.policy_value(experiment, chosen).value

    def _sizes(self, experiment: Experiment) -> list[object]:
        return [self.max_depth, self.min_samples_leaf, self.max_features]

    def _settings(self, experiment: Experiment) -> ForestSettings:
        criterion = arguments.choice("criterion", self.criterion, CRITERIA)
        self._refuse_unused(criterion, experiment)
        depth, leaf_rows, max_features = self._sizes(experiment)
        min_leaf_rows = arguments.count("min_samples_leaf", leaf_rows)
        arm_rows, arm_share = "min_samples_treatment", 1 / len(experiment.arms)
        if criterion == "cts":
            # Inheriting is for the odd leaf that is short of an arm, however unequal the arms are.
            arm_rows, arm_share = "min_split", experiment.arm_counts.min() / len(experiment) / 2
        usual_arm_rows = min(10, math.ceil(min_leaf_rows * arm_share))
        child_share = or_default(self.min_child_share, 0)
        honest_share = arguments.number(
            "honest_share", or_default(self.honest_share, 0.5), 0, 1, "()"
        )
        return ForestSettings(
            criterion=criterion,
            maximise=experiment.goal == "max",
            min_arm_rows=arguments.count(
                arm_rows, or_default(getattr(self, arm_rows), usual_arm_rows)
            ),
            n_reg=arguments.number("n_reg", or_default(self.n_reg, 3), 0),
            control_weight=arguments.number(
                "control_weight", or_default(self.control_weight, 0.5), 0, 1
            ),
            normalise=arguments.flag("normalize", or_default(self.normalize, True)),
            max_depth=arguments.count("max_depth", or_default(depth, arguments.MOST_ROWS), least=0),
            min_leaf_rows=min_leaf_rows,
            min_child_share=arguments.number("min_child_share", child_share, 0, 0.5, "[)"),
            features_per_split=_features_per_split(max_features, len(experiment.features)),
            draws_afresh=criterion == "cts",
            honest_share=honest_share if self._is_honest else None,
            seed=arguments.seed(self.random_state),
            **self._sampling(),
        )

    def _refuse_unused(self, criterion: str, experiment: Experiment) -> None:
        for name, criteria in _CRITERIA_THAT_USE.items():
            if getattr(self, name) is not None and criterion not in criteria:
                raise LiftwoodError(
                    f"{name} does nothing with criterion={criterion!r}: it belongs to "
                    f"{quoted(criteria)}. Leave it out, or change the criterion."
                )
        if not self._is_honest and self.honest_share is not None:
            raise LiftwoodError("honest_share does nothing unless honest=True.")
        if criterion == "causal" and not self._is_honest:
            raise LiftwoodError(
                "criterion='causal' is always honest. For honest=False use 'euclidean'."
            )
        if self.control_weight is not None and len(experiment.arms) == 2:
            raise LiftwoodError(
                "control_weight does nothing with one treated arm: it weighs differences from "
                "the control against differences between treated arms. Leave it out."
            )


def _features_per_split(max_features: object, features: int) -> int:
    if max_features is None:
        return features
    if isinstance(max_features, str):
        rule = arguments.choice("max_features", max_features, ("sqrt", "log2"))
        return max(1, math.ceil(math.sqrt(features) if rule == "sqrt" else math.log2(features)))
    if isinstance(max_features, float | np.floating):
        return max(1, round(features * arguments.number("max_features", max_features, 0, 1, "(]")))
    return min(features, arguments.count("max_features", max_features))


def _warn_of_thin_data(experiment: Experiment, settings: ForestSettings, leaves: list[int]) -> None:
    if np.ptp(experiment.outcomes) == 0:
        warn(f"The outcome {experiment.outcome!r} is the same in every row, so every effect is 0.")
    elif settings.max_depth > 0 and max(leaves) == 1:
        warn(
            "No split was found, so every row gets the same effect. If the experiment is "
            f"small, lower min_samples_leaf, which is {settings.min_leaf_rows:,}."
        )
    counts = zip(experiment.arms, experiment.arm_counts, strict=True)
    thin = [arm for arm, rows in counts if rows * settings.row_share < np.mean(leaves)]
    if settings.criterion == "cts" and thin:
        warn(
            f"The arm {quoted(thin)} has fewer rows than a tree has leaves, so under 'cts' most "
            "leaves inherit its mean outcome, and differences in the baseline look like effects. "
            "Drop the arm, raise min_samples_leaf, or use 'euclidean', which inherits effects."
        )


def _require_outcome(experiment: Experiment, criterion: str) -> None:
    if criterion in ("kl", "chi2") and not experiment.is_binary:
        found = np.unique(experiment.outcomes[:100_000])
        odd = experiment.outcomes[(experiment.outcomes != 0) & (experiment.outcomes != 1)][0]
        event = "If it codes an event, name that with positive= (--positive). " * (len(found) <= 2)
        raise LiftwoodError(
            f"criterion={criterion!r} needs an outcome of 0 and 1, but {experiment.outcome!r} "
            f"holds {odd:g}. {event}The criteria 'causal', 'euclidean', 'cts' and "
            "'significance' take any outcome."
        )
