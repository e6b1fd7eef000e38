"""Properties of what a fitted model gives back."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import polars as pl

from liftwood.experiment import Experiment
from liftwood.testing.case import Case, numbers, require, require_refusal, unless_refused

_ROWS_ONE_BY_ONE = 40


def result_columns(case: Case) -> None:
    kept = pl.int_range(case.rows.height, eager=True).reverse().alias("kept column")
    names = [f"uplift_{arm}" for arm in case.treated]
    scores = case.fitted.predict(case.rows.with_columns(kept), keep=[kept.name])
    require(scores.columns == [kept.name, *names], f"predict gave the columns {scores.columns}")
    require(scores[kept.name].equals(kept), "a keep column was changed")
    clashing = case.rows.with_columns(kept.alias(names[0]))
    require_refusal(
        lambda: case.fitted.predict(clashing, keep=names[:1]), "a keep column named as a score"
    )


def finite_predictions(case: Case) -> None:
    floats = [column for column in case.rows if column.dtype.is_float()]
    extremes = [
        case.rows.with_columns(pl.lit(value, column.dtype).alias(column.name) for column in floats)
        for value in (np.inf, -np.inf)
    ]
    rows = pl.concat([case.rows, case.rows.clear(1), *extremes])
    wrong = np.count_nonzero(~np.isfinite(case.effects(rows=rows)))
    require(not wrong, f"{wrong:,} predictions are not finite, with nulls and infinities included")


def predict_array(case: Case) -> None:
    expected = case.expected[:, 0] if len(case.treated) == 1 else case.expected
    case.require_close(case.fitted.predict_array(case.rows), expected, "against predict")
    for arm, effects in zip(case.treated, case.expected.T, strict=True):
        case.require_close(case.fitted.predict_array(case.rows, arm=arm), effects, f"arm={arm!r}")


def predict_one(case: Case) -> None:
    rows = pl.concat([case.rows.head(_ROWS_ONE_BY_ONE), case.rows.clear(1)])
    names = [f"uplift_{arm}" for arm in case.treated]
    with ThreadPoolExecutor(2) as pool:
        scores = list(pool.map(case.fitted.predict_one, rows.iter_rows(named=True)))
    require(all(list(each) == names for each in scores), f"the keys are {list(scores[0])}")
    found = np.array([list(each.values()) for each in scores])
    case.require_close(found, case.effects(rows=rows), "against predict")
    incomplete = dict(list(rows.row(0, named=True).items())[:-1])
    require_refusal(
        lambda: case.fitted.predict_one(incomplete), "a missing feature", naming=rows.columns[-1]
    )


def outcome_differences(case: Case) -> None:
    scores = unless_refused(lambda: case.fitted.predict_outcomes(case.rows))
    if scores is not None:
        outcomes = numbers(scores, "outcome", case.experiment.arms)
        case.require_close(outcomes[:, 1:] - outcomes[:, :1], case.expected, "against the uplifts")


def recommend(case: Case) -> None:
    require_best_arms(case, case.fitted, case.experiment)


def require_best_arms(case: Case, model: Any, experiment: Experiment) -> None:
    gains = experiment.sign * np.pad(case.effects(model), ((0, 0), (1, 0)))
    chosen = [experiment.arms.index(arm) for arm in model.recommend(case.rows)["arm"]]
    found = gains[np.arange(len(gains)), chosen]
    case.require_close(found, gains.max(axis=1), f"against the best arm for {experiment.goal!r}")
