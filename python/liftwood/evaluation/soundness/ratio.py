"""Whether the arms have the sizes that they were meant to have."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from liftwood.arguments import number
from liftwood.errors import LiftwoodError, quoted
from liftwood.experiment import Experiment
from liftwood.experiment.columns import Floats
from liftwood.experiment.propensity import SUM_TOLERANCE
from liftwood.metrics.intervals import chi_square_tail


def expected_shares(experiment: Experiment, design: Mapping[Any, float] | None) -> Floats | None:
    """By the design, or else by given propensities, unless weights say that rows were sampled."""
    if design is not None:
        return _designed(experiment, design)
    if experiment.propensity != "given" or experiment.weights is not None or experiment.confounders:
        return None
    means = experiment.chances.mean(axis=1)
    return np.asarray(means / means.sum())


def _designed(experiment: Experiment, design: Mapping[Any, float]) -> Floats:
    if not isinstance(design, Mapping):
        raise LiftwoodError(
            f"design= must give each arm's intended share as {{arm: share}}, not {design!r}."
        )
    shares = np.zeros(len(experiment.arms))
    for arm, share in design.items():
        code = experiment.arm_index(arm)
        if shares[code]:
            raise LiftwoodError(f"design= names the arm {experiment.arms[code]!r} twice. Keep one.")
        shares[code] = number(f"design[{arm!r}]", share, 0, 1, "()")
    absent = [arm for arm, share in zip(experiment.arms, shares, strict=True) if not share]
    if len(absent) > 1:
        raise LiftwoodError(
            f"design= gives no share for {quoted(absent)}. Only one arm may be left out."
        )
    total = shares.sum()
    if total > 1 - 1e-9 if absent else abs(total - 1) > SUM_TOLERANCE:
        wanted = f"leave a share for {absent[0]!r}" if absent else "add up to 1"
        raise LiftwoodError(f"The shares of design= must {wanted}, but add up to {total:.4g}.")
    shares[shares == 0] = 1 - total
    return np.asarray(shares / shares.sum())


def sample_ratio_p_value(experiment: Experiment, shares: Floats) -> float:
    """Pearson's chi-square, shrunk by as much as clusters widen the spread of the arms' sizes."""
    rows, groups = len(experiment), experiment.group_codes
    statistic = (np.square(experiment.arm_counts - rows * shares) / (rows * shares)).sum()
    if groups is not None:
        sizes = np.bincount(groups).astype(np.float64)
        alike = sum(
            np.square(np.bincount(groups[experiment.arm_codes == arm]), dtype=np.float64).sum()
            for arm in range(len(shares))
        )
        # How alike two rows of a cluster are in their arm: 1 if whole clusters were randomised.
        pairs, by_chance = np.square(sizes).sum() - rows, np.square(shares).sum()
        likeness = ((alike - rows) / pairs - by_chance) / (1 - by_chance) if pairs else 0
        statistic /= 1 + max(likeness, 0) * pairs / rows
    return chi_square_tail(float(statistic), len(shares) - 1)
