"""Probabilities of each arm: checked, completed and clipped."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood.arguments import number
from liftwood.errors import LiftwoodError, quoted, warn
from liftwood.experiment.arms import Arms
from liftwood.experiment.columns import Floats, as_series, finite_numbers, read_only
from liftwood.tables import spell_value

Propensity: TypeAlias = str | Mapping[Any, Any] | None

SUM_TOLERANCE = 0.0101  # Lets three arms be written as 0.33 each.
_SHARE_TOLERANCE = 0.1
_FLOOR = 0.01
_FLOOR_AS_SHARE_OF_USUAL = 0.1  # An arm that is rare everywhere has no overlap problem.


class Chances(NamedTuple):
    #: Arms x rows, or arms x 1 if every row has the same chances.
    unclipped: Floats
    #: Arms x 1.
    floors: Floats


def propensity_columns(propensity: object) -> list[str]:
    if isinstance(propensity, Mapping):
        return [source for source in propensity.values() if isinstance(source, str)]
    if propensity is None or (
        isinstance(propensity, str) and propensity in ("constant", "estimate")
    ):
        return []
    found = repr(propensity) if isinstance(propensity, str | Real) else type(propensity).__name__
    raise LiftwoodError(
        f"propensity={found} is not supported. Give None (randomised with constant shares, "
        "which fit tests), 'constant' (the same, untested), 'estimate', or each treated arm's "
        "probability as {arm: probability or column name}."
    )


def rule_by_row(propensity: Propensity) -> Propensity:
    """In plain values. None for constant chances, and for arrays, which fit no other rows."""
    if not isinstance(propensity, Mapping):
        return propensity if propensity == "estimate" else None
    is_plain = all(isinstance(source, str | Real) for source in propensity.values())
    if not is_plain or not propensity_columns(propensity):
        return None
    return {
        spell_value(arm): source if isinstance(source, str) else float(source)
        for arm, source in propensity.items()
    }


def read_propensities(stated: Mapping[Any, Any], table: pl.DataFrame, arms: Arms) -> Chances:
    chances = _complete(_by_arm(stated, table, arms), arms)
    own = np.empty(table.height)
    for code, chance in enumerate(chances):
        np.copyto(own, chance, where=arms.codes == code)
    if impossible := np.count_nonzero(own <= 0):
        raise LiftwoodError(
            f"By {_described(stated)}, {impossible:,} rows had no chance of the arm that they "
            f"got in {arms.column!r}. Check that each probability belongs to the arm it is "
            "given for, and that the treated arms leave a share for the control."
        )
    _report_contradiction(chances, arms, _described(stated))
    return with_floors(np.array(np.broadcast_arrays(*chances)), arms, _described(stated))


def _described(stated: Mapping[Any, Any]) -> str:
    columns = propensity_columns(stated)
    return f"the propensities in {quoted(columns)}" if columns else "the given propensities"


def _by_arm(stated: Mapping[Any, Any], table: pl.DataFrame, arms: Arms) -> dict[int, Floats]:
    """An array for each arm, of one element where the probability is the same for all rows."""
    chances: dict[int, Floats] = {}
    for arm, source in stated.items():
        code, argument = arms.index(arm), f"propensity[{arm!r}]"
        if code in chances:
            raise LiftwoodError(f"propensity names the arm {arms.names[code]!r} twice. Keep one.")
        if source is None or isinstance(source, Real):
            chances[code] = np.array([number(argument, source, 0, 1, "()")])
        elif isinstance(source, str):
            chances[code] = _probabilities(table[source])
        else:
            chances[code] = _probabilities(as_series(source, argument, table.height))
    return chances


def _probabilities(column: pl.Series) -> Floats:
    values = finite_numbers(column, "propensity")
    least, most = values.min(), values.max()
    if least < 0 or most > 1:
        raise LiftwoodError(
            f"The propensity column {column.name!r} runs from {least:g} to {most:g}. "
            "It must hold probabilities from 0 to 1, not percentages, odds or weights."
        )
    return values[:1] if least == most else values


def _complete(chances: dict[int, Floats], arms: Arms) -> list[Floats]:
    if absent := [name for code, name in enumerate(arms.names) if code and code not in chances]:
        raise LiftwoodError(
            f"propensity gives no probability for {quoted(absent)} of {arms.column!r}. "
            f"Only the control, {arms.names[0]!r}, may be left out."
        )
    total = sum((chances[code] for code in sorted(chances)), start=np.zeros(1))
    if 0 not in chances:
        chances[0] = np.maximum(1 - total, 0)
        total = total + chances[0]
    worst = total[np.abs(total - 1).argmax()]
    if abs(worst - 1) > SUM_TOLERANCE:
        raise LiftwoodError(
            f"The propensities of {quoted(arms.names)} must add up to 1 in every row, but add "
            f"up to {worst:.4g}. Give the probability of each arm, not of the arm a row got."
        )
    return [chances[code] / total for code in range(len(arms.names))]


def _report_contradiction(chances: list[Floats], arms: Arms, described: str) -> None:
    """Catches probabilities that were given for the wrong arm."""
    rows = len(arms.codes)
    tolerance = _SHARE_TOLERANCE + 3 / rows**0.5  # The second term is six standard errors.
    for name, chance, count in zip(arms.names[1:], chances[1:], arms.counts[1:], strict=True):
        if abs(count / rows - chance.mean()) > tolerance:
            warn(
                f"The arm {name!r} has {count / rows:.1%} of the rows, but {described} lead one "
                f"to expect {chance.mean():.1%}. Check that they are given for the right arm, "
                "and that they describe these rows, after any sampling."
            )
            return


def floors_of(chances: Floats) -> Floats:
    usual: Floats = chances.mean(axis=1, keepdims=True)
    return np.minimum(_FLOOR, _FLOOR_AS_SHARE_OF_USUAL * usual)


def with_floors(chances: Floats, arms: Arms, described: str) -> Chances:
    """With a warning that says how many chances lie below their arm's floor."""
    floors = floors_of(chances)
    poor = chances < floors
    if poor.any():
        by_arm = zip(arms.names, floors.ravel(), poor.sum(axis=1), strict=True)
        unlikely = [f"below {floor:.2g} for {name!r}" for name, floor, is_poor in by_arm if is_poor]
        rows, got = poor.any(axis=0).sum(), own_chances(poor, arms.codes).sum()
        warn(
            f"Overlap is poor in {rows:,} of {len(arms.codes):,} rows: {described} are "
            f"{' or '.join(unlikely)}. {got:,} of them got such an arm, "
            "and their propensity is clipped to that floor. Effects for rows like these rest on "
            "little evidence; consider leaving them out."
        )
    return Chances(read_only(chances), floors)


def own_chances(chances: NDArray[Any], codes: NDArray[np.uint8]) -> NDArray[Any]:
    """Each row's entry for the arm that it got."""
    if chances.shape[1] == 1:
        return chances.ravel().take(codes)
    return np.take_along_axis(chances, codes[None], axis=0).ravel()
