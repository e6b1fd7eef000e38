"""Policies on fitted models: arguments, inputs, reasons and files."""

import pickle

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.linear_model import LinearRegression

import liftwood as lw

COST = {"discount": 0.5, "free_shipping": 0.3}


@pytest.fixture(scope="module")
def rows(campaign):
    return campaign[1].frame.head(2_000)


def test_with_no_budget_each_row_gets_its_most_profitable_arm(model, rows):
    outcomes = model.predict_outcomes(rows).to_numpy()
    earned = outcomes * (10 - np.array([0, 1.5, 0])) - [0, 0.5, 0.3]
    policy = lw.Policy(model, value=10, cost=COST, conversion_cost={"discount": 1.5})
    found = policy.assign(rows, keep="customer_id")
    assert found.columns[:2] == ["customer_id", "arm"]
    assert found["arm"].to_list() == [model.arms_[code] for code in earned.argmax(axis=1)]
    np.testing.assert_allclose(found["expected_profit"], earned.max(axis=1) - earned[:, 0], 0, 1e-9)
    paid = 1.5 * outcomes[:, 1] * (found["arm"] == "discount").to_numpy()
    np.testing.assert_allclose(found["expected_conversion_cost"], paid)


@pytest.mark.parametrize(
    ("prices", "message"),
    [
        ({"cost": {"discount": 1}}, "nothing for 'free_shipping'"),
        ({"cost": COST | {"voucher": 1}}, "'voucher', which the model does not know"),
        ({"conversion_cost": {"voucher": 1}}, "'voucher'"),
        ({"cost": COST | {"discount": -1}}, "at least 0"),
        ({"cost": COST | {"discount": None}}, "must be a number"),
        ({"cost": float("nan")}, "must be a number"),
        ({"cost": [1, 2]}, "not list"),
        ({"value": -4}, "above 0"),
        ({"value": 0}, "above 0"),
    ],
)
def test_bad_prices_are_refused(model, prices, message):
    with pytest.raises(lw.LiftwoodError, match=message):
        lw.Policy(model, **{"value": 4, "cost": COST} | prices)


@pytest.mark.parametrize(
    ("prices", "terms", "message"),
    [
        ({}, {"budget": -1}, "budget must be"),
        ({}, {"budget": 1, "budget_per_row": 1}, "not both"),
        ({}, {"explore": 1.5}, "explore must be"),
        ({}, {"reasons": 99}, "reasons must be"),
        ({}, {"keep": "arm"}, "a column that assign writes"),
        ({}, {"keep": "nothing"}, "keep column 'nothing'"),
        ({"cost": "postage"}, {}, "'postage' is not in the data"),
        ({"cost": "age"}, {}, "'age' is missing"),
        ({"cost": "channel"}, {}, "must hold numbers"),
        ({"cost": "true_uplift_discount"}, {}, "0 or more"),
        ({"value": "true_uplift_discount"}, {}, "above 0"),
        ({"cost": COST | {"control": 0.2}}, {"budget_per_row": 0.1}, "cheapest arm"),
    ],
)
@pytest.mark.parametrize("form", [pl.DataFrame.clone, pl.DataFrame.lazy])
def test_bad_terms_are_refused(model, rows, prices, terms, message, form):
    policy = lw.Policy(model, **{"value": 4, "cost": COST} | prices)
    with pytest.raises(lw.LiftwoodError, match=message):
        policy.assign(form(rows.with_columns(arm=1)), **terms).lazy().collect()


def test_what_is_not_a_fitted_uplift_model_is_refused():
    for model, message in [(lw.UpliftForest(), "not fitted"), ("model.lw", "liftwood.load")]:
        with pytest.raises(lw.LiftwoodError, match=message):
            lw.Policy(model, value=1, cost=0)


def test_lowering_an_outcome_mirrors_raising_its_negative(campaign):
    roles = {"treatment": "offer", "control": "control", "features": campaign[0].features}
    table, found = campaign[0].frame.head(4_000).with_columns(lost=-pl.col("purchased")), []
    table = table.with_columns(pl.col("purchased", "lost") * 2.0)
    for outcome, goal, value in [("purchased", "max", 5), ("lost", "min", -5)]:
        train, test = lw.Experiment(table, outcome=outcome, goal=goal, **roles).split(
            test_share=0.5
        )
        model = lw.UpliftTree(max_depth=3).fit(train)
        policy = lw.Policy(model, value=value, cost=COST)
        found.append((policy.assign(test, budget=100), policy.evaluate(test, 0.05).profit.value))
    assert_frame_equal(found[0][0], found[1][0])
    assert found[0][1] == pytest.approx(found[1][1], rel=0.02)
    with pytest.raises(lw.LiftwoodError, match="below 0"):
        lw.Policy(model, value=5, cost=COST)
    with pytest.raises(lw.LiftwoodError, match="goal='max'"):
        lw.Policy(model, value=-5, cost=COST, conversion_cost=1)


def test_other_learners_work_and_say_what_they_cannot_do(campaign, rows, tmp_path):
    table = campaign[0].frame.head(3_000)
    roles = {"treatment": "offer", "control": "control", "outcome": "purchased"}
    experiment = lw.Experiment(table, features=["discount_share"], **roles)
    model = lw.RLearner(learner=LinearRegression()).fit(experiment)
    policy = lw.Policy(model, value=10, cost=0.5)
    best = np.column_stack([np.full(rows.height, 0.05), model.predict_array(rows)]).argmax(axis=1)
    assert policy.assign(rows.lazy()).collect()["arm"].to_list() == [model.arms_[k] for k in best]
    for call, message in [
        (lambda: lw.Policy(model, value=10, cost=0, conversion_cost=1), "only effects"),
        (lambda: policy.assign(rows, reasons=1), "own trees"),
        (lambda: policy.save(tmp_path / "policy.lw"), "Pickle"),
    ]:
        with pytest.raises(lw.LiftwoodError, match=message):
            call()


@pytest.mark.parametrize(
    "terms", [{}, {"budget": 5, "explore": 0.1, "reasons": 2, "details": True}]
)
def test_no_rows_give_the_same_columns(policy, rows, terms):
    expected = policy.assign(rows.head(20), keep="age", **terms).clear()
    assert_frame_equal(policy.assign(rows.clear(), keep="age", **terms), expected)
    assert_frame_equal(policy.assign(rows.clear().lazy(), keep="age", **terms).collect(), expected)


def test_odd_names_unseen_levels_and_kept_prices(model, rows, tmp_path):
    odd = rows.with_columns(
        pl.lit(0.25).alias("^c.*$"), pl.lit("007").alias("*"), channel=pl.lit("?")
    )
    policy = lw.Policy(model, value=10, cost="^c.*$")
    with pytest.warns(lw.LiftwoodWarning, match="2,000 in 'channel'"):
        expected = policy.assign(odd, budget=50, keep=["*", "^c.*$"])
    odd.write_csv(tmp_path / "odd.csv", float_precision=4)
    assert_frame_equal(
        policy.assign(tmp_path / "odd.csv", budget=50, keep=["*", "^c.*$"]).collect(), expected
    )


def test_reasons_are_the_largest_shap_values_of_the_lead_in_money(model, policy, rows):
    found = policy.assign(rows, reasons=3)
    parts = {"control": 0.0} | {
        arm: 10 * lw.explain.shap(model, rows, arm=arm).drop("base").to_numpy() for arm in COST
    }
    profits = np.column_stack([np.zeros(rows.height), 10 * model.predict_array(rows) - [0.5, 0.3]])
    assert found["runner_up"].to_list() == [model.arms_[k] for k in profits.argsort(axis=1)[:, 1]]
    for row, line in enumerate(found.head(200).iter_rows(named=True)):
        lead = (parts[line["arm"]] - parts[line["runner_up"]])[row]
        for rank, at in enumerate(np.argsort(-lead)[:3], start=1):
            name, size = line[f"reason_{rank}"], line[f"reason_{rank}_profit"]
            if lead[at] > 1e-6:
                assert (name, size) == (model.features_[at], pytest.approx(lead[at], abs=1e-5))
            else:
                assert size is None or size < 1e-5
    assert found.filter(arm="discount")["reason_1"].mode()[0] in (
        "discount_share",
        "days_since_purchase",
    )


def test_reasons_allow_for_conversion_costs(campaign, rows):
    roles = {"treatment": "offer", "control": "control", "outcome": "purchased"}
    experiment = lw.Experiment(campaign[0].frame, features=["discount_share"], **roles)
    model = lw.UpliftTree(criterion="cts", max_depth=3).fit(experiment)
    policy = lw.Policy(
        model, value=10, cost={"discount": 0, "free_shipping": 99}, conversion_cost=2
    )
    found = policy.assign(rows, reasons=1).filter(pl.col("reason_1").is_not_null(), arm="discount")
    # With one feature, its part is all of the profit but a constant.
    assert found["expected_profit"].n_unique() > 1
    assert np.ptp((found["expected_profit"] - found["reason_1_profit"]).to_numpy()) < 1e-5


def test_a_row_that_chance_moved_has_no_reasons(policy, rows):
    found = policy.assign(rows, explore=0.3, reasons=1)
    is_moved = found["arm"] != policy.assign(rows)["arm"]
    assert found["runner_up"].is_null().to_list() == is_moved.to_list()
    assert found.filter(is_moved)["reason_1"].is_null().all()
    assert is_moved.mean() == pytest.approx(0.2, abs=0.03)


def test_a_policy_is_saved_with_its_model(model, campaign, rows, tmp_path):
    policy = lw.Policy(model, value="tenure_months", cost=COST, conversion_cost={"discount": 9})
    policy.save(tmp_path / "policy.lw")
    for copy in (lw.load(tmp_path / "policy.lw"), pickle.loads(pickle.dumps(policy))):
        assert_frame_equal(copy.assign(rows, budget=300), policy.assign(rows, budget=300))
        with pytest.raises(lw.LiftwoodError, match="fitted on"):
            copy.evaluate(campaign[0])


def test_score_files_holds_one_budget_over_all_files(policy, rows, tmp_path):
    ranked = rows.sort("true_uplift_discount")
    for at, part in enumerate(ranked.iter_slices(500)):
        part.write_parquet(tmp_path / f"part-{at}.parquet")
    output = tmp_path / "arms.arrow"
    assert (
        lw.score_files(policy, tmp_path / "part-*.parquet", output, "age", budget=90).rows == 2_000
    )
    assert_frame_equal(pl.read_ipc(output), policy.assign(ranked, budget=90, keep="age"))
