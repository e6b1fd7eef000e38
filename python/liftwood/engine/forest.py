"""What the engine needs in order to grow an uplift forest."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from liftwood.engine import _core
from liftwood.engine.bins import Binned
from liftwood.progress import progress_bar


@dataclass(frozen=True)
class Trial:
    #: Each row's arm; 0 is the control.
    arms: NDArray[np.uint8]
    arm_count: int
    outcomes: NDArray[np.float64]
    #: With mean 1.
    weights: NDArray[np.float64] | None
    #: Honest trees draw them whole.
    clusters: NDArray[np.uint32] | None


@dataclass(frozen=True, kw_only=True)
class ForestSettings:
    """A model's arguments, checked and with every default settled."""

    criterion: str
    maximise: bool
    #: For CTS the rows below which an arm inherits; else the rows of each arm that a child needs.
    min_arm_rows: int
    n_reg: float
    control_weight: float
    normalise: bool
    max_depth: int
    min_leaf_rows: int
    min_child_share: float
    features_per_split: int
    draws_afresh: bool
    honest_share: float | None
    seed: int
    trees: int = 1
    row_share: float = 1.0
    bootstrap: bool = False
    #: Whether each two trees share half of the rows. It makes "causal" a causal forest.
    paired: bool = False
    single_feature_chance: float = 0.0
    preferred_child_share: float = 0.0


def fit_forest(
    rows: Binned,
    trial: Trial,
    settings: ForestSettings,
    threads: int,
    progress: bool | None,
) -> _core.Ensemble:
    """A node holds the control's mean outcome and each arm's effect. In a causal forest it holds
    each arm's weight and weighted outcome instead.
    """
    with progress_bar("Growing trees", settings.trees, progress) as report:
        return _core.fit_uplift_forest(
            rows.binning.bins, rows.matrix, trial, settings, threads, report
        )
