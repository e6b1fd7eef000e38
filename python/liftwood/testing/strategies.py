"""Hypothesis strategies."""

from typing import TYPE_CHECKING

from liftwood import arguments
from liftwood.errors import LiftwoodError, missing_extra
from liftwood.experiment import Experiment
from liftwood.experiment.roles import Names
from liftwood.testing.simulation import ARM_NAMES, FEATURE_KINDS, LEAST_ARM_ROWS, Shape, simulate

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

_MOST_ROWS = 10_000_000


def experiments(
    *,
    rows: int | tuple[int, int] = (200, 600),
    arms: int | tuple[int, int] = (2, 4),
    binary: bool | None = None,
    goal: str | None = None,
    weights: bool | None = None,
    propensities: bool | None = None,
    gaps: bool | None = None,
    features: Names | None = None,
) -> "SearchStrategy[Experiment]":
    """Small valid experiments with real effects. An argument left at None is drawn.

    Args:
        rows: A count, or the least and the most.
        arms: The same, with the control counted.
        binary: Whether the outcome is 0/1, or else continuous.
        goal: "max" or "min".
        weights: Whether rows have weights.
        propensities: Whether the chance of each arm depends on a feature, and is stated.
        gaps: Whether features have nulls.
        features: The kinds of column, such as "float", "string" or "date". Each is named after
            its kind.
    """
    try:
        from hypothesis import strategies as st
    except ImportError as error:
        raise missing_extra("experiments()", "testing") from error

    def flags(name: str, value: bool | None) -> "SearchStrategy[bool]":
        return st.booleans() if value is None else st.just(arguments.flag(name, value))

    least_arms, most_arms = _bounds("arms", arms, 2, len(ARM_NAMES))
    names = st.lists(
        st.sampled_from(ARM_NAMES), min_size=least_arms, max_size=most_arms, unique=True
    )
    kinds = st.lists(st.sampled_from(list(FEATURE_KINDS)), min_size=1, unique=True)
    if features is not None:
        chosen = [arguments.choice("features", k, FEATURE_KINDS) for k in arguments.names(features)]
        if not chosen:
            raise LiftwoodError("features must name at least one kind of column.")
        kinds = st.just(chosen)
    goals = ("max", "min")
    shapes = st.builds(
        Shape,
        rows=st.integers(*_bounds("rows", rows, LEAST_ARM_ROWS * most_arms, _MOST_ROWS)),
        arms=names.map(tuple),
        binary=flags("binary", binary),
        goal=st.sampled_from(goals if goal is None else [arguments.choice("goal", goal, goals)]),
        features=kinds.map(tuple),
        gaps=flags("gaps", gaps),
        weights=flags("weights", weights),
        propensities=flags("propensities", propensities),
    )
    return st.builds(simulate, shapes, st.integers(0, 2**32 - 1))


def _bounds(name: str, value: int | tuple[int, int], low: int, high: int) -> tuple[int, int]:
    least, most = value if isinstance(value, tuple) else (value, value)
    least = arguments.whole_number(name, least, low, high)
    return least, arguments.whole_number(name, most, least, high)
