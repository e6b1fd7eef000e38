import json
import pickle

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression

import liftwood as lw
from liftwood.effects import METHODS

ADJUSTED = [method for method in METHODS if method != "difference"]
ROLES = {"treatment": "arm", "outcome": "y", "control": "none"}
GIVEN = {"a": "p_a", "b": "p_b"}


@pytest.fixture(scope="module")
def observed(confounded):
    return lw.Experiment(confounded, **ROLES, features=["x", "z"], propensity="estimate")


def assert_near(estimate, truth, most_stderr=0.07):
    assert abs(estimate.value - truth) < 3 * estimate.stderr < 3 * most_stderr


def two_arms(rows=400, seed=0, **columns):
    random = np.random.default_rng(seed)
    x, t = random.normal(size=rows), random.integers(2, size=rows)
    y = x + t + (1 + t) * random.normal(size=rows)
    return pl.DataFrame({"x": x, "t": t, "y": y}).with_columns(**columns)


def experiment_of(table, **roles):
    return lw.Experiment(table, treatment="t", outcome="y", **roles)


@pytest.mark.parametrize("method", ADJUSTED)
def test_each_of_three_arms_is_compared_with_the_control_alone(confounded, observed, method):
    everyone, treated = (
        lw.average_effect(observed, method, on=on) for on in ("everyone", "treated")
    )
    overlap = 1 / (1 / confounded["p_a"] + 1 / (1 - confounded["p_a"] - confounded["p_b"]))
    assert list(everyone) == ["a", "b"]
    assert_near(everyone["a"], 1 + np.average(confounded["x"], weights=overlap) * (method == "dml"))
    assert_near(treated["a"], 1 + confounded.filter(arm="a")["x"].mean())
    assert_near(everyone["b"], 5)
    assert_near(treated["b"], 5)


def test_the_plain_difference_of_observational_data_is_called_what_it_is(confounded, observed):
    means = dict(confounded.group_by("arm").agg(pl.mean("y")).rows())
    for experiment in (observed, lw.Experiment(confounded, **ROLES, features="x")):
        with pytest.warns(lw.LiftwoodWarning, match="not randomised"):
            found = lw.average_effect(experiment, "difference")
        assert found["a"].value == pytest.approx(means["a"] - means["none"])


@pytest.mark.parametrize("method", ADJUSTED)
def test_observational_data_passed_as_an_experiment_is_refused(confounded, method):
    with pytest.raises(lw.LiftwoodError, match="do not look randomised"):
        lw.average_effect(lw.Experiment(confounded, **ROLES, features="x"), method)


@pytest.mark.parametrize("method", METHODS)
def test_given_propensities_are_enough_without_features(confounded, method):
    found = lw.average_effect(lw.Experiment(confounded, **ROLES, propensity=GIVEN), method)
    assert_near(found["b"], 5, most_stderr=0.12)


def test_a_model_of_the_outcome_is_enough_with_wrong_propensities(confounded):
    wrong = lw.Experiment(confounded, **ROLES, features=["x", "z"], propensity="constant")
    assert_near(lw.average_effect(wrong, learner=LinearRegression())["a"], 1)


def test_confounders_reach_the_models_of_the_outcome(confounded, observed):
    narrow = lw.Experiment(
        confounded, **ROLES, features="x", confounders="z", propensity="estimate"
    )
    assert lw.average_effect(narrow) == lw.average_effect(observed)


def test_the_difference_has_welchs_error():
    table = two_arms(60)
    found = lw.average_effect(experiment_of(table), "difference", level=0.9)["1"]
    treated, control = (table.filter(t=arm)["y"].to_numpy() for arm in (1, 0))
    assert found.value / found.stderr == pytest.approx(
        stats.ttest_ind(treated, control, equal_var=False).statistic
    )
    freedom = min(len(treated), len(control)) - 1
    assert (found.high - found.value) / found.stderr == pytest.approx(stats.t.ppf(0.95, freedom))


@pytest.mark.parametrize("method", METHODS)
def test_copies_of_a_row_in_one_cluster_add_no_precision(method):
    table = two_arms().with_row_index("person")
    once = lw.average_effect(experiment_of(table), method)["1"]
    copied = experiment_of(pl.concat([table] * 5), cluster="person")
    assert lw.average_effect(copied, method)["1"].to_dict() == pytest.approx(once.to_dict())


@pytest.mark.parametrize("on", ["everyone", "treated"])
@pytest.mark.parametrize("method", METHODS)
def test_a_weight_counts_as_that_many_rows(confounded, method, on):
    table = confounded.head(900).with_columns(w=pl.int_range(900) % 3)
    repeated = table[np.repeat(np.arange(900), table["w"])]
    weighted, plain = (
        lw.average_effect(lw.Experiment(rows, **ROLES, propensity=GIVEN, weight=w), method, on=on)
        for rows, w in ((table, "w"), (repeated, None))
    )
    assert weighted["a"].value == pytest.approx(plain["a"].value)


@pytest.mark.parametrize("method", METHODS)
def test_the_outcomes_origin_and_unit_carry_through(confounded, method):
    first, moved = (
        lw.average_effect(lw.Experiment(table, **ROLES, propensity=GIVEN), method)["a"]
        for table in (confounded, confounded.with_columns(y=1e6 - 3 * pl.col("y")))
    )
    assert (moved.value, moved.stderr) == pytest.approx((-3 * first.value, 3 * first.stderr))


@pytest.mark.parametrize("method", METHODS)
def test_a_constant_outcome_has_no_effect(method):
    found = lw.average_effect(experiment_of(two_arms(y=0.1), features="x"), method)["1"]
    assert (found.value, found.stderr) == (0, 0)


def test_an_arm_without_events_keeps_tmle_finite():
    table = two_arms(y=(pl.col("y") > 1) & (pl.col("t") == 1))
    with pytest.warns(lw.LiftwoodWarning, match="so rare in '0'"):
        found = lw.average_effect(experiment_of(table, features="x"), "tmle")["1"]
    assert_near(found, table.filter(t=1)["y"].mean())


def test_segments_have_their_own_effects(observed):
    found = lw.average_effect(observed, by="side")
    assert found == lw.average_effect(observed)
    assert_near(found.segments["left"]["a"], 0.5, most_stderr=0.1)
    assert_near(found.segments["right"]["a"], 1.5)
    assert found.to_frame()["segment"].to_list() == [None, None, "left", "left", "right", "right"]


@pytest.mark.parametrize(
    ("values", "names"),
    [
        (range(1, 401), ["1 to 100", "101 to 200", "201 to 300", "301 to 400"]),
        ([0] * 350 + list(range(1, 51)), ["0", "1 to 50"]),
        ([10.0, 2.0, float("nan"), None] * 100, ["2", "10", "(missing)"]),
        (["b10", " b2", "b2", ""] * 100, ["b2", "b10", "(missing)"]),
        (["(missing)", None] * 200, ["(missing)", "((missing))"]),
        ([True, False] * 200, ["false", "true"]),
        ([None] * 400, ["(missing)"]),
    ],
)
def test_every_row_is_in_one_named_segment(values, names):
    found = lw.average_effect(experiment_of(two_arms(s=pl.Series(values))), by="s")
    assert list(found.segments) == names
    assert found.to_frame().drop_nulls("segment")["rows"].sum() == 400


def test_a_segment_too_small_for_an_answer_says_so():
    found = lw.average_effect(experiment_of(two_arms(s=pl.int_range(400) < 4)), by="s")
    assert found.segments["true"] == {"1": None}
    assert "too few rows" in str(found)


def test_matching_balances_the_features(confounded):
    table = confounded.with_columns(gappy=pl.when(pl.col("z") > 0).then("x"))
    features = ["x", "z", "side", "gappy"]
    experiment = lw.Experiment(table, **ROLES, features=features, propensity="estimate")
    balance = lw.average_effect(experiment, "matching", on="treated").balance
    assert set(balance["feature"]) == {*features, "gappy is missing"}
    treated, control = (confounded.filter(arm=arm)["x"] for arm in ("a", "none"))
    spread = ((treated.var(ddof=0) + control.var(ddof=0)) / 2) ** 0.5
    before = balance.filter(arm="a", feature="x")["before"].item()
    assert before == pytest.approx((treated.mean() - control.mean()) / spread)
    assert balance["after"].abs().max() < 0.15 < before


def test_the_result_prints_pickles_plots_and_is_json(observed):
    found = lw.average_effect(observed, "tmle", by="side", balance=True)
    assert "targeted maximum likelihood" in str(found)
    assert "<table>" in found._repr_html_()
    assert str(pickle.loads(pickle.dumps(found))) == str(found)
    assert json.loads(json.dumps(found.to_dict()))["effects"]["b"]["low"] == found["b"].low
    assert found.plot().axes[0].get_yticklabels()[1].get_text() == "a: left"
    assert len(found.plot("balance").axes[0].get_yticklabels()) == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "ols"}, "method must be one of"),
        ({"on": "controls"}, "on must be one of"),
        ({"by": "y"}, "both the outcome and the by"),
        ({"by": "nope"}, "nope"),
        ({"by": "name"}, "400 different values"),
        ({"n_folds": 3}, "no model is fitted without features"),
        ({"balance": True}, "Say which columns"),
        ({"level": 95}, "level must be"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    experiment = experiment_of(two_arms(name=pl.format("n{}", pl.int_range(400))))
    with pytest.raises(lw.LiftwoodError, match=message):
        lw.average_effect(experiment, **options)


def test_an_arm_of_one_row_is_refused():
    with pytest.raises(lw.LiftwoodError, match="single row"):
        lw.average_effect(experiment_of(two_arms(t=pl.int_range(400) == 0)))


def test_intervals_cover_under_confounding():
    hits = dict.fromkeys(METHODS, 0)
    for seed in range(300):
        random = np.random.default_rng(seed)
        p = random.uniform(0.15, 0.85, 300)
        t = random.random(300) < p
        table = pl.DataFrame({"p": p, "t": t, "y": 2 * p + t + random.normal(size=300)})
        experiment = experiment_of(table, propensity={True: "p"})
        for method in METHODS:
            found = lw.average_effect(experiment, method)["true"]
            hits[method] += found.low <= 1 <= found.high
    assert all(0.91 <= count / 300 <= 0.985 for count in hits.values()), hits


def test_an_arm_may_be_looked_up_as_it_is_in_the_data():
    rows = pl.DataFrame({"arm": [False, True] * 30, "y": range(60)})
    found = lw.average_effect(lw.Experiment(rows, treatment="arm", outcome="y"))
    assert found[True] is found["true"]
    with pytest.raises(KeyError):
        found[False]


def test_a_learners_seed_is_added_to_the_calls():
    campaign = lw.datasets.make_campaign(2_000)

    def effects(own, learners):
        learner = lw.BoostedRegressor(5, random_state=learners)
        return dict(lw.average_effect(campaign, learner=learner, random_state=own))

    assert effects(0, 1) == effects(1, 0) != effects(0, 0)
