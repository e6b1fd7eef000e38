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
from liftwood.metrics.inputs import PerRow, read_scores, treated_code
from liftwood.metrics.intervals import Intervals
from liftwood.metrics.order import autoc_mean
from liftwood.metrics.ranking import Ranking
from liftwood.metrics.robust import robust_scores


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


def autoc(
    experiment: Experiment,
    score: PerRow,
    arm: object = None,
    *,
    level: float = 0.95,
    adjust: bool = True,
) -> Estimate:
    """How far the effect in the best-ranked rows beats the average one, averaged over all cuts.

    It stresses the top of the ranking more than Qini does; higher is better whatever the goal.
    It rests on doubly robust scores, from the experiment's features unless `adjust` is False.
    """
    code = treated_code(experiment, arm)
    priorities, intervals = read_scores(experiment, score, code), Intervals(experiment, level)
    scores = robust_scores(experiment, adjust=adjust)
    mean = autoc_mean(priorities, experiment.sign, scores.effects(code), scores.weights)
    return intervals.from_influences(*mean)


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
