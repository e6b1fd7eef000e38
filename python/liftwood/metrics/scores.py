"""How well a score finds the rows that treatment helps most.

`score` is a predicted effect in the outcome's own sign: an array, a Series, the name of a column
of the experiment, or the frame that `predict` returns. `arm` may be left out if only one is
treated. The intervals hold for a score that was not fitted on these rows.
"""

import polars as pl

from liftwood.arguments import number
from liftwood.errors import LiftwoodError
from liftwood.experiment import Experiment
from liftwood.metrics.conventions import conventional_area
from liftwood.metrics.estimate import Estimate
from liftwood.metrics.inputs import PerRow
from liftwood.metrics.intervals import Intervals
from liftwood.metrics.ranking import Ranking


def qini(
    experiment: Experiment,
    score: PerRow,
    arm: object = None,
    convention: str | None = None,
    *,
    level: float = 0.95,
) -> Estimate:
    """The area between the Qini curve and the straight line to its end.

    It is in the outcome's units per row, 0 for a constant score, and higher is better whatever
    the goal. `convention="scikit-uplift"` or `"causalml"` gives that library's number instead.
    """
    if convention is not None:
        return conventional_area(experiment, score, arm, convention, level, qini=True)
    return Ranking(experiment, score, arm).area(Intervals(experiment, level), qini=True)


def auuc(
    experiment: Experiment,
    score: PerRow,
    arm: object = None,
    convention: str | None = None,
    *,
    level: float = 0.95,
) -> Estimate:
    """Like `qini`, for the uplift curve. The two agree in large samples."""
    if convention is not None:
        return conventional_area(experiment, score, arm, convention, level, qini=False)
    return Ranking(experiment, score, arm).area(Intervals(experiment, level), qini=False)


def uplift_at(
    experiment: Experiment, score: PerRow, share: float, arm: object = None, *, level: float = 0.95
) -> Estimate:
    """The effect among the best-ranked `share` of the rows, in the outcome's own sign.

    Where the cut falls among tied scores, each of those rows counts by the same fraction.
    """
    share = number("share", share, 0, 1, "(]")
    effect = Ranking(experiment, score, arm).effect_in_top(Intervals(experiment, level), share)
    if effect is None:
        raise LiftwoodError(
            f"The top share={share:g} of the rows holds only treated rows or only control rows, "
            "so it shows no effect. Choose a larger share."
        )
    return effect


def qini_curve(experiment: Experiment, score: PerRow, arm: object = None) -> pl.DataFrame:
    """Columns `share` and `gain`: the effect so far times the share of the treated arm so far."""
    return Ranking(experiment, score, arm).curve(qini=True)


def uplift_curve(experiment: Experiment, score: PerRow, arm: object = None) -> pl.DataFrame:
    """Columns `share` and `gain`: what treating that share gains towards the goal, per row."""
    return Ranking(experiment, score, arm).curve(qini=False)
