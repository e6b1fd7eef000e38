"""The Qini and AUUC of scikit-uplift and causalml, for comparing with published numbers.

Up to a constant and their first few points, both are our area with every row weighted equally,
over a normaliser. The value follows the library exactly; the interval is that of this ratio.
"""

from typing import NamedTuple

import numpy as np

from liftwood.arguments import choice
from liftwood.engine import _core
from liftwood.errors import LiftwoodError
from liftwood.experiment import Experiment
from liftwood.experiment.columns import Floats
from liftwood.metrics.estimate import Estimate
from liftwood.metrics.inputs import PerRow, treated_code
from liftwood.metrics.intervals import Intervals
from liftwood.metrics.ranking import sort_rows

_FIX = "Leave out convention= to get Liftwood's own metric, which has no such limit."
_ROUNDING = 1e-12
_STEP_IN_ROWS = 1e-2

# The four kinds of row as [is control, is treated, is a control event, is a treated event].
_KINDS = np.array([[1.0, 0, 0, 0], [0, 1, 0, 0], [1, 0, 1, 0], [0, 1, 0, 1]])
_CONTROL_MISS, _TREATED_MISS, _CONTROL_EVENT, _TREATED_EVENT = range(4)


class _Normalised(NamedTuple):
    value: float
    normaliser: float
    normaliser_influences: Floats


def conventional_area(
    experiment: Experiment, score: PerRow, arm: object, convention: str, level: float, *, qini: bool
) -> Estimate:
    choice("convention", convention, ("scikit-uplift", "causalml"))
    code = treated_code(experiment, arm)
    if experiment.balancing_weights is not None:
        raise LiftwoodError(
            f"{convention} counts every row of an arm the same, but this experiment has weights "
            f"or propensities that differ by row. {_FIX}"
        )
    each_row = np.arange(len(experiment), dtype=np.uint32)
    rows = sort_rows(experiment, score, code, arm_weights=(1, 1), weights=None, clusters=each_row)
    found = (_causalml if convention == "causalml" else _scikit_uplift)(
        experiment, code, rows, qini
    )
    area, _, influences = rows.area(qini)
    influences -= area / found.normaliser * found.normaliser_influences
    return Intervals(experiment, level).from_influences(found.value, influences / found.normaliser)


def _causalml(experiment: Experiment, code: int, rows: _core.Ranking, qini: bool) -> _Normalised:
    sums = rows.cumulative().reshape(-1, 4)
    ranked = int(experiment.arm_counts[[0, code]].sum())
    if len(sums) < ranked:
        raise LiftwoodError(
            f"The {ranked:,} rows have only {len(sums):,} different scores, and among tied scores "
            f"causalml's number depends on the order of the rows. {_FIX}"
        )
    effect, _, effect_influences = rows.top_lift(1.0) or (0.0, 0.0, np.empty(0))
    if abs(effect) <= _ROUNDING * np.abs(experiment.outcomes).max():
        raise LiftwoodError(f"causalml divides by the average effect, which is 0 here. {_FIX}")
    counts = np.arange(ranked + 1)
    heights = experiment.sign * _heights(sums, qini)
    known = (sums[:, 0] > 0) & (qini | (sums[:, 1] > 0))
    # It fills in the points before both arms are seen: of the Qini curve, but of the bare lift.
    factors = np.ones(ranked + 1) if qini else counts
    filled = (heights / factors[1:])[known]
    curve = factors * np.interp(counts, np.append(0, counts[1:][known]), np.append(0, filled))
    value = (curve.mean() - qini * curve[-1] / 2) / abs(curve[-1])
    return _Normalised(value, abs(effect), np.sign(effect) * effect_influences)


def _scikit_uplift(
    experiment: Experiment, code: int, rows: _core.Ranking, qini: bool
) -> _Normalised:
    if not experiment.is_binary:
        raise LiftwoodError(
            f"scikit-uplift takes only outcomes of 0 and 1, and {experiment.outcome!r} has "
            f"others. {_FIX}"
        )
    sums = rows.cumulative().reshape(-1, 4)
    events = experiment.outcomes == (experiment.sign > 0)
    if experiment.sign < 0:
        sums[:, 2:] = sums[:, :2] - sums[:, 2:]
    kinds = (experiment.arm_codes != 0) + 2 * events
    ranked = np.isin(experiment.arm_codes, (0, code))
    counts = np.bincount(kinds[ranked], minlength=4).astype(np.float64)
    blocks = _perfect_blocks(counts, qini)

    def perfect(counts: Floats) -> float:
        by_block = [(counts[:, None] * _KINDS)[block].sum(axis=0) for block in blocks]
        return _area(np.cumsum(by_block, axis=0), qini)

    best = perfect(counts)
    if abs(best) <= _ROUNDING:
        raise LiftwoodError(
            f"scikit-uplift divides by the area of a perfect ranking, which is 0 here. {_FIX}"
        )
    steps = np.diag(np.minimum(counts, _STEP_IN_ROWS))
    slopes = np.array([perfect(counts + step) - perfect(counts - step) for step in steps])
    return _Normalised(_area(sums, qini) / best, best, ranked * slopes[kinds] / (2 * _STEP_IN_ROWS))


def _perfect_blocks(counts: Floats, qini: bool) -> list[list[int]]:
    if qini:
        return [[_TREATED_EVENT], [_CONTROL_MISS, _TREATED_MISS], [_CONTROL_EVENT]]
    if counts[_CONTROL_EVENT] > counts[_TREATED_MISS]:
        return [[_TREATED_EVENT], [_CONTROL_MISS], [_CONTROL_EVENT], [_TREATED_MISS]]
    return [[_TREATED_EVENT], [_CONTROL_MISS], [_TREATED_MISS], [_CONTROL_EVENT]]


def _heights(sums: Floats, qini: bool) -> Floats:
    """In rows rather than shares, with a mean of 0 for an arm that has not been seen yet."""
    counts = sums[:, :2]
    means = np.divide(sums[:, 2:], counts, out=np.zeros_like(counts), where=counts > 0)
    heights: Floats = (means[:, 1] - means[:, 0]) * (counts[:, 1] if qini else counts.sum(axis=1))
    return heights


def _area(sums: Floats, qini: bool) -> float:
    """scikit-uplift's area above the straight line, on the scale of ours."""
    counts = np.append(0, sums[:, :2].sum(axis=1))
    heights = np.append(0, _heights(sums, qini)) / (sums[-1, 1] if qini else counts[-1])
    return float(np.trapezoid(heights, counts / counts[-1]) - heights[-1] / 2)
