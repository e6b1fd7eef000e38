"""Boosted and additive models of one target, fitted in Rust."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from liftwood.engine import _core
from liftwood.engine.bins import Binned
from liftwood.engine.formula import outputs_of
from liftwood.engine.scoring import Predictor
from liftwood.errors import LiftwoodError
from liftwood.progress import progress_bar

_MOST_ROWS = 1 << 28
_ROWS_AT_OWN_PACE = 100_000
_LONGEST_STEP = 0.5
_LEAST_PATIENCE = 4


@dataclass(frozen=True, kw_only=True)
class Recipe:
    #: Whether the trees start from a sparse additive model instead of a constant.
    additive: bool = False
    rounds: int
    learning_rate: float = 0.1
    l2: float = 0.0
    #: Stop after this many rounds without a lower held-out loss.
    patience: int | None = None
    max_leaves: int = 31
    max_depth: int | None = None
    min_leaf_rows: int = 20
    random_cuts: bool = False
    #: The share that each child keeps wherever a feature has such a cut.
    preferred_child_share: float = 0.0
    #: Whether many rows get longer steps and fewer of them.
    keeps_pace: bool = False

    def for_rows(self, rows: int) -> "Recipe":
        """More rows show fainter patterns, so at one step size the rounds would grow with them."""
        pace = min((rows / _ROWS_AT_OWN_PACE) ** (1 / 3), _LONGEST_STEP / self.learning_rate)
        if not self.keeps_pace or pace <= 1:
            return self
        return replace(
            self,
            rounds=round(self.rounds / pace),
            learning_rate=self.learning_rate * pace,
            patience=self.patience and max(round(self.patience / pace), _LEAST_PATIENCE),
        )


@dataclass(frozen=True, kw_only=True)
class Job:
    targets: NDArray[np.float64]
    #: Rows of weight 0 take no part.
    weights: NDArray[np.float64] | None
    #: Model `k` of `models` holds out the rows of fold `k`.
    folds: NDArray[np.uint8]
    models: int
    logistic: bool
    recipe: Recipe
    seed: int
    #: How many rows are worth one independent row.
    design_effect: float = 1.0
    #: A category with a level for each row, which follows the other features.
    extra_feature: NDArray[np.uint8] | None = None


def require_boostable(rows: int) -> None:
    """The engine would refuse too, but only after the minutes that binning them takes."""
    if rows > _MOST_ROWS:
        raise LiftwoodError(
            f"There are {rows:,} rows, and a model that boosts takes at most {_MOST_ROWS:,}. "
            "Fit on a sample of them, or in shards with spark.fit."
        )


def learn(
    rows: Binned, jobs: Sequence[Job], threads: int, progress: bool | None
) -> list[list[_core.Ensemble]]:
    """Each job's models."""
    with progress_bar("Boosting", sum(job.recipe.rounds for job in jobs), progress) as report:
        return _core.learn(rows.binning.bins, rows.matrix, rows.bin_counts, jobs, threads, report)


def score_rows(
    rows: Binned, ensemble: _core.Ensemble, chosen: NDArray[np.bool_], logistic: bool, threads: int
) -> NDArray[np.float64]:
    """The ensemble's means or probabilities for the chosen rows."""
    (total,) = outputs_of(ensemble)
    predictor = Predictor.of(rows.binning, [total.sigmoid() if logistic else total])
    return predictor.of_binned(rows.matrix, chosen, threads).ravel()
