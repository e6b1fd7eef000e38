import numpy as np
import polars as pl
import pytest

import liftwood as lw
from liftwood.drift.marginals import drifted_features
from liftwood.tables import Feature, Schema

NUMBER = Schema((Feature("x", "float"),))
CATEGORY = Schema((Feature("c", "category", ("a", "b")),))


def counts(*leading):
    return np.pad(np.array([leading]), ((0, 0), (0, 256 - len(leading))))


def test_the_index_follows_its_formula():
    found = drifted_features(NUMBER, counts(500, 9500), counts(1500, 8500))
    assert found["psi"].item() == pytest.approx(0.1 * np.log(3) + 0.1 * np.log(0.95 / 0.85))
    assert found["null_change"].item() == pytest.approx(0.1)
    assert found["finding"].item() == "missing went from 5% to 15%"


def test_a_slight_change_in_a_billion_rows_is_no_drift():
    before, after = counts(0, 5 * 10**8, 5 * 10**8), counts(0, 49 * 10**7, 51 * 10**7)
    assert drifted_features(NUMBER, before, after).is_empty()


def test_a_large_change_in_a_few_rows_is_no_drift():
    assert drifted_features(NUMBER, counts(0, 500, 500), counts(0, 1, 5)).is_empty()


def test_no_rows_are_no_drift():
    assert drifted_features(NUMBER, counts(0, 500, 500), counts(0)).is_empty()


def test_unseen_levels_are_not_taken_for_missing_values():
    found = drifted_features(
        CATEGORY, counts(1000, 4500, 4500), counts(1500, 4250, 4250), {"c": 500}
    ).row(0, named=True)
    assert (found["null_change"], found["unseen_share"]) == (0, 0.05)
    assert found["finding"].startswith("new levels in 5% of the rows")


@pytest.mark.parametrize(("rows", "levels"), [(250, 300), (2_000, 1_500), (10_000, 8_000)])
def test_many_rare_levels_are_no_drift_against_a_model_unless_one_takes_over(rows, levels):
    random = np.random.default_rng(0)
    before, after = (
        pl.DataFrame({"shop": (levels * random.random(rows) ** 2).astype(int)}).cast(pl.String)
        for _ in range(2)
    )
    row = pl.int_range(pl.len())
    roles = {"treatment": "arm", "outcome": "y", "propensity": "constant"}
    table = before.with_columns(arm=row % 2, y=row % 3)
    model = lw.TLearner().fit(lw.Experiment(table, **roles, exclude=[], categorical="shop"))
    assert not lw.detect_drift(model, after).drifted
    rare = model.schema_.features[0].levels[100]
    grown = after.with_columns(
        pl.when(row % 4 == 0).then(pl.lit(rare)).otherwise("shop").alias("shop")
    )
    assert f"{rare!r} went from" in lw.detect_drift(model, grown).features["finding"].item()
