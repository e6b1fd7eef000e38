from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import liftwood as lw
from liftwood.explain import Action, what_if

RNG = np.random.default_rng(0)
GRID = pl.DataFrame({name: RNG.integers(0, 4, 4000) for name in "abc"})
ORIGIN = pl.DataFrame({"a": [0], "b": [0], "c": [0]})
ALL = {name: [0, 1, 2, 3] for name in "abc"}
A, B, C = map(pl.col, "abc")


def learnt(formula, rows=GRID):
    """A model that is exact on the grid."""
    y = rows.select(formula.cast(pl.Float64)).to_series()
    return lw.BoostedRegressor(3, 1.0, 64, False).fit(rows, y)


def told(model, actions, rows=ORIGIN, columns=("feature", "value", "gain"), **settings):
    advice = what_if(model, rows, actions, caution=0, **settings)
    return advice.select(columns).with_columns(pl.col(pl.Float64).round(4)).rows()


ADDITIVE = learnt(3 * A + 2 * B + C)


def test_the_best_changes_come_first_each_to_another_feature():
    assert told(ADDITIVE, ALL) == [("a", "3", 9), ("b", "3", 6)]
    assert told(ADDITIVE, ALL, top=1) == [("a", "3", 9)]
    assert told(ADDITIVE, ALL, top=9, columns=["rank", "joint_gain"]) == [(1, 9), (2, 15), (3, 18)]
    assert told(ADDITIVE, ALL, ORIGIN + 3) == []


def test_among_equal_gains_the_smallest_change_wins():
    model = learnt(A.is_in([1, 2]))
    rows = pl.concat([ORIGIN, ORIGIN + 3])
    assert told(model, {"a": [2, 1]}, rows) == [("a", "1", 1), ("a", "2", 1)]


def test_a_pair_is_scored_jointly():
    model = learnt(2 * A + B + A * B)
    assert told(model, ALL, columns=["gain", "joint_gain"]) == [(6, 6), (3, 18)]


def test_a_substitute_for_the_first_change_gives_way_to_one_that_adds():
    model = learnt(pl.max_horizontal(3 * A, 2 * B) - (A * B).sign() + C)
    rows = pl.DataFrame([(0, 3, 0), (0, 0, 0), (0, 0, 3), (3, 3, 3)], list("abc"), orient="row")
    found = told(
        model, {name: [3] for name in "abc"}, rows, ["row", "rank", "feature", "joint_gain"]
    )
    assert found == [
        (0, 1, "c", 3),
        (0, 2, "a", 5),
        (1, 1, "a", 9),
        (1, 2, "c", 12),
        (2, 1, "a", 9),
    ]


def test_costs_choose_the_value_and_the_order_but_stay_out_of_the_gain():
    actions = {
        "a": Action([1, 3], cost={1: 0, 3: 7}),
        "b": Action([3], cost=1),
        "c": Action([3], cost=4),
    }
    columns = ["feature", "value", "gain", "cost"]
    assert told(ADDITIVE, actions, top=3, columns=columns) == [("b", "3", 6, 1), ("a", "1", 3, 0)]
    assert told(ADDITIVE, actions, min_gain=4) == [("b", "3", 6)]


def test_steps_start_from_each_row_and_stay_in_bounds():
    rows = pl.DataFrame({"a": [0, 1, 2, None], "b": 0, "c": 0})
    found = told(ADDITIVE, {"a": Action(steps=[-1, 1, 2], high=2)}, rows, ["row", "value", "gain"])
    assert found == [(0, "2", 6), (1, "2", 3)]


def test_fractional_steps_land_on_round_numbers():
    model = learnt(A * 10, GRID.with_columns((A / 10).round(1)))
    found = told(model, {"a": Action(steps=[0.1], high=0.3)}, ORIGIN.with_columns(a=0.2))
    assert found == [("a", "0.3", 1)]


def test_when_and_where_limit_the_actions():
    actions = {"a": Action([3], when="next time"), "b": Action([3], where=pl.col("may"))}
    rows, columns = (
        pl.concat([ORIGIN] * 3).with_columns(may=pl.Series([True, False, None])),
        ["row", "when"],
    )
    assert told(ADDITIVE, actions, rows, columns, when="now") == [(0, "now")]
    assert told(ADDITIVE, actions, rows, ["when"], when="next time") == [("next time",)] * 3
    assert told(ADDITIVE, actions, rows[0], columns) == [(0, "next time"), (0, "now")]


@pytest.mark.parametrize("features", [["a", "c", "twice"], ["twice"]])
def test_derived_features_are_recomputed(features, check_by_predicting):
    derived = {"total": A + B, "twice": pl.col("total") * 2}

    def completed(rows):
        return rows.with_columns(twice=(A + B) * 2).select(features)

    model, rows, actions = (
        learnt(pl.col("twice") ** 2, completed(GRID)),
        GRID.head(30),
        {"a": [1, 3], "b": [2]},
    )
    advice = what_if(model, rows, actions, derived=derived)
    check_by_predicting(advice, lambda it: model.predict(completed(it)), rows, actions, False)
    assert set(advice["feature"]) == {"a", "b"}
    stale = rows.with_columns(twice=0).lazy()
    assert_frame_equal(what_if(model, stale, actions, derived=derived).collect(), advice)


@pytest.mark.parametrize(
    ("values", "dtype", "spelled"),
    [
        ([date(2024, 1, 1) + timedelta(day) for day in range(4)], pl.Date, "2024-01-04"),
        ([2**60 + step for step in range(4)], pl.Int64, str(2**60 + 3)),
        ([0.1, 0.2, 0.3, 0.4], pl.Float32, "0.4"),
        (list("wxyz"), pl.Enum(list("wxyz")), "z"),
        (list("wxyz"), pl.Categorical, "z"),
    ],
)
def test_any_type_of_feature_can_be_changed(values, dtype, spelled):
    rows = GRID.with_columns(a=pl.Series(values, dtype=dtype).gather(GRID["a"]))
    model = lw.BoostedRegressor(3, 1.0, 64, False).fit(rows, 3 * GRID["a"] + GRID["b"])
    row = rows.filter((GRID["a"] == 0) & (GRID["b"] == 0))[0]
    found = told(model, {"a": values, "b": [3]}, row, ["value", "joint_gain"])
    assert found == [(spelled, 9), ("3", 12)]


def test_numbers_that_arrive_as_text_with_a_decimal_comma_are_not_misread():
    text = pl.Series(["0,5", "1,125", "2,5", "3,5"])
    rows = GRID.with_columns(a=text.gather(GRID["a"]))
    model = lw.BoostedRegressor(3, 1.0, 64, False).fit(rows, 3 * GRID["a"] + GRID["b"])
    for start in ("0,5", 0.5):
        for action in ([1.125], ["1,125"], Action(steps=[0.625])):
            row, columns = ORIGIN.with_columns(a=pl.lit(start)), ["value", "joint_gain"]
            assert told(model, {"a": action, "b": [1]}, row, columns) == [("1.125", 3), ("1", 4)]


@pytest.mark.parametrize(
    ("actions", "settings", "message"),
    [
        ({"price": [1]}, {}, "does not read 'price'.*'price_ratio'"),
        ({"departure": ["dawn"]}, {}, "never saw the level 'dawn'.*'morning'"),
        ({"has_photo": [2]}, {}, "never saw the level '2'"),
        ({"stops": ["many"]}, {}, "'stops' as numbers"),
        ({"stops": [None]}, {}, "cannot be changed to None"),
        ({"stops": []}, {}, "1 to 1,000 values"),
        ({"stops": range(10**12)}, {}, "1 to 1,000 values"),
        ({"departure": "night"}, {}, "must be a list"),
        ({}, {}, "actions is empty"),
        (["stops"], {}, "must be a dict"),
        ({"stops": Action([1], steps=[1])}, {}, "either values or steps"),
        ({"departure": Action(steps=[1])}, {}, "Steps need numbers"),
        ({"stops": Action([1], low=0)}, {}, "without steps"),
        ({"stops": Action([1], cost=-1)}, {}, "cost of 'stops'"),
        ({"stops": Action([1, 2], cost={1: 0})}, {}, "must name '1', '2'"),
        ({"stops": Action([1], when="soon")}, {}, "next time"),
        ({"stops": Action([1], where=pl.col("rating"))}, {}, "true or false"),
        ({"stops": Action([1], where=pl.col("absent"))}, {}, "'absent' is not in the data"),
        ({"stops": [1]}, {"when": "next time"}, "No action has"),
        ({"stops": [1]}, {"top": 0}, "top must be"),
        ({"stops": [1]}, {"keep": "gain"}, "name of a column of advice"),
        ({"stops": [1]}, {"arm": "mail"}, "arm= does nothing"),
        ({"stops": [1]}, {"positive": "yes"}, "must name the class"),
        ({"stops": [1]}, {"derived": {"stops": pl.col("rating")}}, "is derived"),
        ({"stops": [1]}, {"derived": {"other": pl.col("stops")}}, "does not read"),
        ({"stops": [1]}, {"derived": {"rating": pl.col("stops").mean()}}, "reads other rows"),
    ],
)
def test_bad_requests_are_refused(actions, settings, message, booking, drivers):
    with pytest.raises(lw.LiftwoodError, match=message):
        what_if(booking, drivers, actions, **settings)


def test_a_flag_written_as_words_is_advised_in_those_words():
    rows = pl.DataFrame({"photo": ["Yes", "No"] * 200})
    model = lw.BoostedRegressor().fit(rows, [1.0, 0.0] * 200)
    assert what_if(model, rows.head(2), {"photo": ["Yes", "No"]})["row", "value"].rows() == [
        (1, "Yes")
    ]
