"""The uplift forest."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from liftwood import arguments
from liftwood.engine import Binned, ForestSettings
from liftwood.engine.numbers import reach_of
from liftwood.errors import LiftwoodError
from liftwood.experiment import Experiment
from liftwood.models.causal import grow_causal_forest
from liftwood.models.estimator import or_default
from liftwood.models.grown import GrownModel
from liftwood.models.growth import Growth

MOST_TREES = 100_000
# The scorer keeps up to 4 KB for each arm of each tree, however small the tree is.
_MOST_TREES_TIMES_ARMS = 1_000_000
# The share of distinct rows in a full bootstrap.
_USUAL_SHARE = 0.632
_PREFERRED_CHILD_SHARE = 0.05
_ORDINARY_KURTOSIS = 6
_FEWEST_TREES_FOR_INTERVALS = 10


@dataclass(repr=False, eq=False)
class UpliftForest(GrownModel):
    """An average of uplift trees, each grown on its own sample of every arm.

    An argument that would do nothing under the chosen criterion is refused.

    Args:
        criterion: "causal", "euclidean", "kl", "chi2", "cts" or "significance". "causal" is honest
            and locally centred, and gives intervals. "kl" and "chi2" need a 0/1 outcome. "cts"
            learns which arm is best; the others rank by the size of effects.
        n_estimators: The number of trees.
        max_depth: Splits from root to leaf, or None for no limit. "auto" is None for "causal", and
            otherwise 8.
        min_samples_leaf: The fewest rows in a leaf, over all arms. "auto" is 100, but for "causal"
            a sixth of the square root of the rows, at least 5, and more for rare events.
        max_features: Features drawn at each node: a count, a share, "sqrt", "log2" or None for all.
            "auto" is "sqrt", but for "causal" half of them, up to 20 more than "sqrt".
        max_samples: The share of each arm that a tree draws. By default 0.632, or 1 if `honest`.
            For "causal" it is 0.5, which is also the most.
        bootstrap: Whether it draws with replacement. By default only "cts" does, unless `honest`.
        max_bins: The most bins for a numeric feature, besides the one for missing values.
        min_samples_treatment: The fewest rows of each arm in a child; not for "cts". By default
            10, or an arm's even share of `min_samples_leaf` if that is less.
        min_split: For "cts": an arm with fewer rows in a child inherits its parent's estimate.
            By default 10, or half the smallest arm's share of `min_samples_leaf` if that is less.
        n_reg: For "cts": the parent's estimate counts as this many rows. By default 3.
        control_weight: For the divergences, with several treated arms: the weight of differences
            from the control, against differences between treated arms. By default 0.5.
        normalize: For the divergences: whether gains are divided by the published normaliser,
            as they are by default.
        honest: Whether leaves are estimated on rows that took no part in growing. By default only
            under "causal", which is always honest.
        honest_share: The share of a tree's rows that estimate. By default 0.5.
        min_child_share: The least share of a node's rows that each child keeps. By default
            0.05 wherever a feature has such a cut, and no limit for "cts".
        single_feature_chance: The chance that a node draws one feature only.
        random_state: The seed. The same seed gives the same bits at any `n_jobs`.
        n_jobs: Threads. None or -1 uses every core.
        progress: Whether to show a bar. By default it appears on long fits in a terminal.
    """

    criterion: str = "causal"
    n_estimators: int = 200
    max_depth: int | str | None = "auto"
    min_samples_leaf: int | str = "auto"
    max_features: int | float | str | None = "auto"
    _: KW_ONLY
    max_samples: float | None = None
    bootstrap: bool | None = None
    single_feature_chance: float = 0.0

    def _sizes(self, experiment: Experiment) -> list[object]:
        usual: list[object] = [8, 100, "sqrt"]
        if self.criterion == "causal":
            # Honest leaves do not flatter noise, so they can be small, and have less bias for it.
            features = len(experiment.features)
            root = math.ceil(math.sqrt(features))
            rows = self._rows_of_forest(experiment)
            leaf = max(5, round(math.sqrt(rows * _tail_weight(experiment)) / 6))
            usual = [None, leaf, max(root, min(math.ceil(features / 2), root + 20))]
        given = super()._sizes(experiment)
        return [auto if size == "auto" else size for size, auto in zip(given, usual, strict=True)]

    def _checked(self, experiment: Experiment) -> tuple[ForestSettings, int]:
        settings, most_bins = super()._checked(experiment)
        if settings.trees * (arms := len(experiment.arms)) > _MOST_TREES_TIMES_ARMS:
            raise LiftwoodError(
                f"Trees times arms can be at most {_MOST_TREES_TIMES_ARMS:,}. With {arms} arms, "
                f"lower n_estimators to {_MOST_TREES_TIMES_ARMS // arms:,}."
            )
        return settings, most_bins

    def _rows_of_forest(self, experiment: Experiment) -> int:
        return len(experiment)

    def _sampling(self) -> dict[str, Any]:
        is_causal, is_honest = self.criterion == "causal", self._is_honest
        share = or_default(
            self.max_samples, 0.5 if is_causal else 1.0 if is_honest else _USUAL_SHARE
        )
        bootstrap = or_default(self.bootstrap, self.criterion == "cts" and not is_honest)
        if is_honest and bootstrap:
            raise LiftwoodError(
                "An honest forest cannot have bootstrap=True: copies of one row would both grow a "
                "tree and estimate its leaves. Leave bootstrap out."
            )
        chance = arguments.number("single_feature_chance", self.single_feature_chance, 0, 1)
        avoids_ends = self.min_child_share is None and self.criterion != "cts"
        return {
            "trees": arguments.whole_number("n_estimators", self.n_estimators, 1, MOST_TREES),
            "row_share": arguments.number("max_samples", share, 0, 0.5 if is_causal else 1, "(]"),
            "paired": is_causal,
            "bootstrap": arguments.flag("bootstrap", bootstrap),
            "single_feature_chance": chance,
            "preferred_child_share": _PREFERRED_CHILD_SHARE if avoids_ends else 0.0,
        }

    def _grow(
        self, experiment: Experiment, settings: ForestSettings, most_bins: int
    ) -> tuple[Growth, Binned]:
        if not settings.paired:
            return super()._grow(experiment, settings, most_bins)
        return grow_causal_forest(experiment, settings, most_bins, self._threads, self._progress)

    def _require_variances(self) -> None:
        if not self.fitted_.details.get("paired"):
            super()._require_variances()
        if reason := self.fitted_.details.get("too_thin"):
            raise LiftwoodError(f"Intervals would be far too narrow: in training, {reason}.")
        if len(self.leaf_counts_) < _FEWEST_TREES_FOR_INTERVALS:
            raise LiftwoodError(
                f"Intervals come from the spread between trees, and need at least "
                f"{_FEWEST_TREES_FOR_INTERVALS}. This forest has {len(self.leaf_counts_)}."
            )


def _tail_weight(experiment: Experiment) -> float:
    """1 for an ordinary outcome, and more the fewer rows its variance comes from."""
    scaled = experiment.outcomes / reach_of(experiment.outcomes)
    squares = np.square(scaled - scaled.mean())
    kurtosis = np.square(squares).mean() / squares.mean() ** 2 if squares.any() else 0.0
    return max(1.0, float(kurtosis) / _ORDINARY_KURTOSIS)
