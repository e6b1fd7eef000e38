"""Two-stage least squares, with the controls taken out of everything else first."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
import polars as pl

from liftwood import arguments
from liftwood.errors import LiftwoodError, quoted, warn
from liftwood.experiment import roles, sources
from liftwood.experiment.arms import read_arms
from liftwood.experiment.columns import Floats, finite_numbers, is_text, require_complete
from liftwood.experiment.outcomes import read_outcomes
from liftwood.experiment.roles import Names
from liftwood.experiment.splitting import Codes, group_codes
from liftwood.iv.regressors import Regressor, blocks, independent, regressors_of
from liftwood.iv.result import WEAK_BELOW, InstrumentedEffect
from liftwood.iv.weak import plausible_effects
from liftwood.metrics.intervals import student_quantile
from liftwood.tables import Rows, scan

_FEW_CLUSTERS = 20
_FEW_DRAWS = 10
_MOST_LEVERAGE = 0.9
_UNRELATED = 1e-24


def two_stage_least_squares(
    data: Rows,
    *,
    outcome: str,
    treatment: str,
    instruments: Names,
    controls: Names = (),
    categorical: Names = (),
    cluster: str | None = None,
    weight: str | None = None,
    control: object = None,
    positive: object = None,
    level: float = 0.95,
) -> InstrumentedEffect:
    """The effect of one more unit of `treatment`, among those whom the instruments move.

    The result is an `Estimate` with a robust error, and also has `classical_stderr`,
    `first_stage_f` and `is_weak`. A weak instrument gets a warning and a wider interval.

    Args:
        data: A frame, a table, an array or a path.
        outcome: The column to move.
        treatment: An amount, a flag, or text with two values.
        instruments: Columns that move the treatment, and the outcome only through it.
        controls: Columns to hold fixed. They may be categories and have gaps.
        categorical: Controls or instruments whose numbers are codes.
        cluster: The column of groups whose rows are not independent.
        weight: The column of weights, 0 or more.
        control: The untreated value of a treatment that is text.
        positive: The value that is the event, in an outcome of text or codes.
        level: Of the interval.
    """
    level = arguments.number("level", level, 0, 1, "()")
    source = scan(data, labels=[cluster, categorical])
    outcome, treatment, cluster, weight = (
        roles.column_name(source, name) for name in (outcome, treatment, cluster, weight)
    )
    instruments = roles.listed_columns(source, "instruments", instruments, "instrument")
    controls = roles.listed_columns(source, "controls", controls, "control")
    if not instruments:
        raise LiftwoodError("instruments= is empty. Name a column that moves the treatment.")
    named = [("outcome", outcome), ("treatment", treatment)]
    named += [("instrument", name) for name in instruments]
    named += [("control", name) for name in controls]
    named += [] if weight is None else [("weight", weight)]
    needed = roles.role_columns(source, named)
    if cluster is not None:
        # The clusters may also be fixed effects.
        needed |= roles.role_columns(source, [*named[:2], ("cluster", cluster)])
    categories = roles.choose_categorical(source, instruments + controls, categorical, ())
    table, weights = _counted_rows(sources.read_columns(source, list(needed)), weight)
    shares = weights / weights.sum()

    amounts = Regressor.of(treatment, "treatment", _amounts(table[treatment], control), shares)
    outcomes = Regressor.of(outcome, "outcome", read_outcomes(table[outcome], positive), shares)
    stages = _Stages.of(
        regressors_of(table, controls, "control", categories, shares),
        regressors_of(table, instruments, "instrument", categories, shares),
        amounts,
        outcomes,
        shares,
        None if cluster is None else _clusters(table[cluster]),
    )
    _require_draws(stages, instruments, cluster)
    result = InstrumentedEffect(
        **stages.effect(outcomes.spread / amounts.spread, level),
        level=level,
        rows=table.height,
        outcome=outcome,
        treatment=treatment,
        instruments=tuple(instruments),
    )
    if result.is_weak:
        warn(result.verdict)
    return result


@dataclass(frozen=True)
class _Stages:
    """What the controls leave of each column, times the root of each row's share."""

    #: Instruments x rows, orthonormal.
    instruments: Floats
    amounts: Floats
    outcomes: Floats
    #: With the constant.
    control_count: int
    clusters: Codes | None
    #: Of the rows' shares: the constant, of length 1.
    roots: Floats

    @classmethod
    def of(
        cls,
        controls: list[Regressor],
        instruments: list[Regressor],
        amounts: Regressor,
        outcomes: Regressor,
        shares: Floats,
        clusters: Codes | None,
    ) -> "_Stages":
        every, roots = [*controls, *instruments, amounts, outcomes], np.sqrt(shares)
        if len(shares) < len(every):
            raise LiftwoodError(
                f"{len(shares):,} rows are too few for {len(every) - 2:,} regressors and a "
                "constant. Add rows, or leave out some controls."
            )
        correlations = reduce(np.add, (block @ block.T for _, block in blocks(every, roots)))
        kept = independent(every[:-2], correlations[:-2, :-2])
        held = [at for at in kept if at < len(controls)]
        # The treatment may follow from the instruments, but not from the controls alone.
        places = [*range(len(controls)), len(every) - 2]
        independent([every[at] for at in places], correlations[np.ix_(places, places)])
        others = [*kept[len(held) :], len(every) - 2, len(every) - 1]
        slopes = np.linalg.solve(
            correlations[np.ix_(held, held)], correlations[np.ix_(held, others)]
        )
        left = np.empty((len(others), len(shares)))
        for rows, block in blocks([every[at] for at in held + others], roots):
            left[:, rows] = block[len(held) :] - slopes.T @ block[: len(held)]
        basis = np.linalg.solve(np.linalg.cholesky(left[:-2] @ left[:-2].T), np.eye(len(left) - 2))
        stages = cls(basis @ left[:-2], left[-2], left[-1], len(held) + 1, clusters, roots)
        if np.square(stages.instruments @ stages.amounts).sum() < _UNRELATED:
            raise LiftwoodError(
                f"The instruments {quoted(dict.fromkeys(each.column for each in instruments))} "
                f"are too weak for any answer: they are unrelated to {amounts.column!r}."
            )
        return stages

    def effect(self, unit: float, level: float) -> dict[str, float]:
        """`unit` turns a slope between standardised columns into one between the user's own."""
        count, rows = self.instruments.shape
        first = self.instruments @ self.amounts
        moved, strength = first @ self.instruments, float(first @ first)
        value = float(moved @ self.outcomes) / strength
        errors, unmoved = self.outcomes - value * self.amounts, self.amounts - moved
        spare, first_spare = rows - self.control_count - 1, rows - self.control_count - count
        freedom = spare if self.clusters is None else self.draws - 1
        stderr = math.sqrt(self._variance(moved * errors, spare)) / strength
        margin = stderr * student_quantile((1 - level) / 2, min(freedom, self.leverage[1]))
        low, high = value - margin, value + margin
        robust_f = _ratio(strength, self._variance(self.instruments * unmoved, first_spare))
        if robust_f < WEAK_BELOW and stderr:
            scores = [self._by_draw(self.instruments * y) for y in (self.outcomes, self.amounts)]
            least, most = plausible_effects(np.array(scores), value, stderr, level, freedom)
            low, high = min(low, least), max(high, most)
        return {
            "value": unit * value + 0.0,
            "stderr": unit * stderr,
            "low": unit * low,
            "high": unit * high,
            "classical_stderr": unit * math.sqrt(errors @ errors / spare / strength),
            "first_stage_f": robust_f,
            "classical_first_stage_f": _ratio(strength / count, unmoved @ unmoved / first_spare),
        }

    @property
    def draws(self) -> int:
        return len(self.amounts) if self.clusters is None else int(self.clusters.max()) + 1

    @cached_property
    def leverage(self) -> tuple[float, float]:
        """The most that one draw settles its own fitted value, and the error's degrees of freedom.

        The robust error rests on the residuals of the draws in which the instruments differ most.
        """
        moved = self.instruments @ self.amounts @ self.instruments
        moved /= math.sqrt(moved @ moved)
        own, level, both = self._by_draw(np.array([moved**2, self.roots**2, moved * self.roots]))
        most = ((own + level) / 2 + np.hypot((own - level) / 2, both)).max()
        return float(most), max(1 / float(np.square(own).sum()) - 1, 1)

    def _by_draw(self, scores: Floats) -> Floats:
        if self.clusters is None:
            return scores
        return np.array([np.bincount(self.clusters, each) for each in np.atleast_2d(scores)])

    def _variance(self, scores: Floats, spare_rows: int) -> float:
        """The sandwich's filling, with the usual corrections for few rows and few clusters."""
        by_draw = self._by_draw(scores)
        rows, draws = len(self.amounts), by_draw.shape[-1]
        return float(np.square(by_draw).sum() * draws / (draws - 1) * (rows - 1) / spare_rows)


def _require_draws(stages: _Stages, instruments: Sequence[str], cluster: str | None) -> None:
    most, freedom = stages.leverage
    draw = "row" if cluster is None else f"cluster of {cluster!r}"
    if most > _MOST_LEVERAGE:
        raise LiftwoodError(
            f"What {quoted(instruments)} can tell rests on a single {draw}, so nothing shows how "
            "results vary. Check for an extreme value or weight, or add rows in which it differs."
        )
    if freedom < _FEW_DRAWS and (cluster is None or stages.draws >= _FEW_CLUSTERS):
        warn(
            f"What {quoted(instruments)} can tell rests on what amounts to {freedom + 1:.0f} "
            f"{'rows' if cluster is None else 'clusters'}, so the interval and F are rough."
        )


def _ratio(signal: float, noise: float) -> float:
    return math.inf if noise < _UNRELATED * signal else float(signal / noise)


def _counted_rows(table: pl.DataFrame, weight: str | None) -> tuple[pl.DataFrame, Floats]:
    if table.is_empty():
        raise LiftwoodError("The data has no rows. Check the file, and any filter on it.")
    if weight is None:
        return table, np.ones(table.height)
    weights = finite_numbers(table[weight], "weight")
    if weights.min() < 0 or not weights.any():
        raise LiftwoodError(
            f"The weight column {weight!r} runs from {weights.min():g} to {weights.max():g}. "
            "Weights must be 0 or more, and not all 0."
        )
    return table.filter(pl.Series(weights > 0)), weights[weights > 0] / weights.max()


def _amounts(column: pl.Series, control: object) -> Floats:
    if control is None and not is_text(column):
        return finite_numbers(column, "treatment")
    arms = read_arms(column, control)
    if len(arms.names) > 2:
        raise LiftwoodError(
            f"The treatment column {column.name!r} has the arms {quoted(arms.names)}, but "
            "two-stage least squares takes one amount or two arms. Keep the rows of two arms."
        )
    return arms.codes.astype(np.float64)


def _clusters(column: pl.Series) -> Codes:
    require_complete(column, "cluster")
    codes = group_codes(column)
    count = int(codes.max()) + 1
    if count < 3:
        raise LiftwoodError(
            f"The rows come from {count} cluster(s) of {column.name!r}, so nothing shows how "
            "results vary. Check cluster=: an interval needs many independent groups."
        )
    if count < _FEW_CLUSTERS:
        warn(f"The rows come from {count} clusters of {column.name!r}, so the interval is rough.")
    return codes
