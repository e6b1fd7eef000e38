"""Runs every property on a model."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from liftwood import arguments
from liftwood.errors import LiftwoodError, LiftwoodWarning
from liftwood.experiment import Experiment
from liftwood.experiment.roles import Names
from liftwood.testing import fitting, inputs, lifecycle, results
from liftwood.testing.case import Case, require
from liftwood.testing.simulation import ARM_NAMES, Shape, simulate

# The plainest come first, since a fault in one of them also breaks those after it.
_CHECKS: tuple[Callable[[Case], None], ...] = (
    results.result_columns,
    results.finite_predictions,
    inputs.row_order,
    inputs.column_order,
    inputs.extra_columns,
    inputs.missing_columns,
    inputs.batch_independence,
    inputs.lazy_input,
    inputs.changed_types,
    inputs.missing_values,
    inputs.unseen_levels,
    results.predict_array,
    results.predict_one,
    results.outcome_differences,
    results.recommend,
    lifecycle.parameters,
    lifecycle.not_fitted,
    lifecycle.same_seed,
    lifecycle.thread_count,
    lifecycle.refit,
    lifecycle.pickling,
    lifecycle.save_and_load,
    lifecycle.training_rows,
    fitting.renamed_arms,
    fitting.flipped_goal,
    fitting.weight_scale,
    fitting.weights_used,
    fitting.propensities_used,
    fitting.confounding,
)
PROPERTIES = tuple(check.__name__ for check in _CHECKS)


def check_model(model: Any, experiment: Experiment | None = None, *, skip: Names = ()) -> None:
    """Raise an AssertionError that names the first property that the model lacks.

    Args:
        model: An unfitted model. Copies are fitted, made from its `get_params`.
        experiment: The rows to check it on. By default four built-in experiments, of which the
            model may refuse all but one with a `LiftwoodError`.
        skip: Names from `PROPERTIES` to leave out.
    """
    if experiment is not None and not isinstance(experiment, Experiment):
        raise LiftwoodError(f"check_model needs an Experiment, not a {type(experiment).__name__}.")
    skipped = [arguments.choice("skip", name, PROPERTIES) for name in arguments.names(skip)]
    candidates = _built_in() if experiment is None else (experiment,)
    refusals = []
    with warnings.catch_warnings():
        # The checks provoke these, for example with unseen levels and odd propensities.
        warnings.simplefilter("ignore", LiftwoodWarning)
        for candidate in candidates:
            with _naming("fit", model, candidate):
                try:
                    case = Case(model, candidate)
                except LiftwoodError as error:
                    refusals.append(error)
                    require(len(refusals) < len(candidates), f"no experiment was accepted: {error}")
                    continue
            for check in _CHECKS:
                if check.__name__ not in skipped:
                    with _naming(check.__name__, model, candidate):
                        check(case)


@cache
def _built_in() -> tuple[Experiment, ...]:
    """Large enough for an honest tree with leaves of 100 rows to split a few times."""
    kinds = [(True, 3, "max"), (True, 2, "min"), (False, 2, "max"), (False, 3, "min")]
    return tuple(
        simulate(Shape(rows=1500, arms=ARM_NAMES[:arms], binary=binary, goal=goal), seed)
        for seed, (binary, arms, goal) in enumerate(kinds)
    )


@contextmanager
def _naming(name: str, model: Any, experiment: Experiment) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        found = error if isinstance(error, AssertionError) else repr(error)
        raise AssertionError(
            f"{type(model).__name__} fails {name!r}: {found}\n{experiment!r}"
        ) from error
