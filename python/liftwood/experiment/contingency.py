"""Whether being in a set of rows goes with being in an arm."""

import math
from dataclasses import dataclass

import numpy as np

from liftwood.experiment.columns import Mask
from liftwood.experiment.splitting import Codes


@dataclass(frozen=True)
class Fourfold:
    """A two-by-two table. Its counts may be fractions, once shrunk."""

    in_both: float
    in_set: float
    in_arm: float
    rows: float

    def shrunk(self, factor: float) -> "Fourfold":
        """The table of independent rows that holds as much evidence."""
        counts = (self.in_both, self.in_set, self.in_arm, self.rows)
        return Fourfold(*(count / factor for count in counts))

    def p_value(self) -> float:
        """A close upper bound on Fisher's exact test, as twice the nearer tail."""
        both, set_only = self.in_both, self.in_set - self.in_both
        arm_only = self.in_arm - self.in_both
        neither = max(self.rows - self.in_set - arm_only, 0.0)
        margins = (self.in_set, self.rows - self.in_set, self.in_arm, self.rows - self.in_arm)
        cells = (both, set_only, arm_only, neither, self.rows)
        log_chance = sum(math.lgamma(n + 1) for n in margins)
        log_chance -= sum(math.lgamma(n + 1) for n in cells)
        # Each step further out is less likely by at least this ratio: a geometric series.
        ratio = min(
            set_only * arm_only / ((both + 1) * (neither + 1)),
            both * neither / ((set_only + 1) * (arm_only + 1)),
        )
        return min(2 * math.exp(log_chance) / (1 - ratio), 1.0)


def design_effect(in_set: Mask, in_arm: Mask, clusters: Codes) -> float:
    """How many times clusters widen the variance of the covariance of set and arm.

    The larger of two estimates. The sandwich is too small when a rare set misses a rare arm,
    and the one from the design is too small when one huge cluster falls in a rare arm.
    """
    sizes = np.bincount(clusters).astype(np.float64)
    of_set, of_arm, of_both = (
        np.bincount(clusters[rows], minlength=len(sizes))
        for rows in (in_set, in_arm, in_set & in_arm)
    )
    rows = len(clusters)
    set_share, arm_share = of_set.sum() / rows, of_arm.sum() / rows
    set_variance, arm_variance = set_share * (1 - set_share), arm_share * (1 - arm_share)
    set_excess = of_set - set_share * sizes

    products = of_both - set_share * of_arm - arm_share * set_excess
    sandwich = np.square(products).sum() / (rows * set_variance * arm_variance)

    # How alike two rows of a cluster are in their arm: 1 if whole clusters were randomised.
    pairs = (sizes * (sizes - 1)).sum()
    unlike_pairs = (of_arm * (sizes - of_arm)).sum()
    likeness = 1 - unlike_pairs / (pairs * arm_variance) if pairs else 0.0
    by_design = 1 + likeness * (np.square(set_excess).sum() / (rows * set_variance) - 1)
    return float(max(1.0, sandwich, by_design))
