"""An experiment's rows as the engine learns from them: in bins, and in folds."""

from typing import TYPE_CHECKING

import numpy as np

from liftwood import arguments
from liftwood.engine import Binned, CrossFit, Recipe, Task
from liftwood.engine.crossfit import remembered
from liftwood.engine.learning import require_boostable
from liftwood.experiment.arms import against_the_rest
from liftwood.experiment.columns import Floats
from liftwood.experiment.joint_test import check_jointly
from liftwood.experiment.randomisation import check_randomised
from liftwood.experiment.splitting import choose_folds

if TYPE_CHECKING:
    from liftwood.experiment.experiment import Experiment

MOST_BINS = 255
#: For an outcome or a propensity: a smooth additive fit, then trees for what that leaves.
NUISANCE = Recipe(
    additive=True,
    rounds=400,
    learning_rate=0.15,
    patience=12,
    max_leaves=12,
    l2=5.0,
    min_leaf_rows=10,
    random_cuts=True,
    keeps_pace=True,
)
_FEW_ROWS = 2_500


def binned(experiment: "Experiment", most_bins: int, threads: int) -> Binned:
    """The features as bins, once they have passed the test of randomisation."""
    groups = (experiment.arm_codes, len(experiment.arms))
    rows = Binned.of(
        experiment.source, experiment.features, experiment.categorical, groups, most_bins, threads
    )
    features = rows.binning.schema.features
    names, is_category = [f.name for f in features], [f.is_category for f in features]
    check_randomised(
        experiment, names, is_category, rows.matrix[:, : len(names)], rows.group_counts
    )
    check_jointly(experiment, rows, threads)
    return rows


def cross_fit(
    experiment: "Experiment",
    seed: int,
    threads: int,
    folds: int | None = None,
    progress: bool | None = None,
    most_bins: int = MOST_BINS,
) -> CrossFit:
    """Models of the same experiment share its bins, and with the same seed its folds and fits."""
    require_boostable(len(experiment))
    # A small table cannot spare a quarter of its rows, and more folds cost it little.
    usual = 10 if len(experiment) < _FEW_ROWS else 4
    count = usual if folds is None else arguments.whole_number("n_folds", folds, 2, 100)
    rows = remembered(
        experiment.memo, ("bins", most_bins), lambda: binned(experiment, most_bins, threads)
    )
    memo = experiment.memo.setdefault(("fits", most_bins, count, seed), {})
    codes = remembered(
        memo,
        "folds",
        lambda: choose_folds(experiment.arm_codes, experiment.group_codes, count, seed),
    )
    return CrossFit(
        rows, experiment.source, codes, count, experiment.group_codes, seed, threads, progress, memo
    )


def estimate_chances(experiment: "Experiment") -> Floats:
    """Each row's cross-fitted probability of each arm, as arms x rows."""
    arms = against_the_rest(len(experiment.arms))
    flags = [(experiment.arm_codes == arm).astype(np.float64) for arm in arms]
    tasks = (Task(NUISANCE, flag, experiment.weights, logistic=True) for flag in flags)
    fits = cross_fit(experiment, 0, arguments.thread_count()).fit(*tasks)
    chances = np.array([fit.predictions for fit in fits])
    return np.vstack([1 - chances, chances]) if len(fits) == 1 else chances / chances.sum(axis=0)
