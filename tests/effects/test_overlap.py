import numpy as np
import polars as pl
import pytest

import liftwood as lw

pytestmark = pytest.mark.filterwarnings("ignore::liftwood.LiftwoodWarning")
ADJUSTED = ["aipw", "tmle", "dml", "matching"]


def experiment_with(chance_of, rows=3000, **roles):
    """The effect is 1, and the ineligible have a far higher outcome."""
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, rows)
    t = random.random(rows) < chance_of(x)
    y = 20 * (x < 0) + t + random.normal(size=rows)
    table = pl.DataFrame({"x": x, "p": chance_of(x), "t": t * 1, "y": y, "eligible": x >= 0})
    return lw.Experiment(table, treatment="t", outcome="y", **roles)


@pytest.fixture(scope="module", params=["given", "estimated"])
def half_ineligible(request):
    given, estimated = {"propensity": {1: "p"}}, {"propensity": "estimate", "features": "x"}
    return experiment_with(
        lambda x: 0.5 * (x >= 0), **(given if request.param == "given" else estimated)
    )


@pytest.mark.parametrize("method", ADJUSTED)
def test_rows_that_are_never_treated_leave_only_narrower_questions(half_ineligible, method):
    with pytest.raises(
        lw.LiftwoodError, match=r"Overlap is too poor.*on='treated' or on='overlap'"
    ):
        lw.average_effect(half_ineligible, method)
    for on in ("treated", "overlap"):
        found = lw.average_effect(half_ineligible, method, on=on)
        assert abs(found["1"].value - 1) < 3 * found["1"].stderr < 0.6
        assert found.answers[0].rows < 1600


@pytest.mark.parametrize("rows", [200, 5000])
@pytest.mark.parametrize("on", ["everyone", "treated", "overlap"])
def test_a_rule_that_decides_the_arm_leaves_no_answer(on, rows):
    ruled = experiment_with(lambda x: 1.0 * (x >= 0), rows, features="x", propensity="estimate")
    with pytest.raises(lw.LiftwoodError, match="Overlap is too poor"):
        lw.average_effect(ruled, on=on)


def test_an_arm_that_is_rare_everywhere_has_an_answer():
    rare = experiment_with(lambda x: 0.008 + 0 * x, 4000, features="x", propensity="estimate")
    found = lw.average_effect(rare)["1"]
    assert abs(found.value - 1) < 3 * found.stderr < 3


def test_small_chances_are_not_clipped_where_rows_are_many():
    large = experiment_with(lambda x: np.where(x < 0, 0.004, 0.5), 300_000, propensity={1: "p"})
    found = lw.average_effect(large)["1"]
    assert found.low < 1 < found.high < 2


def test_a_few_rows_without_overlap_are_counted():
    experiment = experiment_with(lambda x: 0.5 * (x > -0.9), features="x", propensity={1: "p"})
    with pytest.warns(lw.LiftwoodWarning, match=r"[45]\.\d% of the rows in question"):
        lw.average_effect(experiment)
