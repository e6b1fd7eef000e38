"""Profits on held-out rows, against known truth."""

import json
import re

import numpy as np
import polars as pl
import pytest

import liftwood as lw
from liftwood.evaluation.wording import handed_out

COST = {"discount": 0.5, "free_shipping": 0.3}


def true_profits(policy, rows, per_row=None):
    arms = policy.assign(rows, budget_per_row=per_row)["arm"]
    return sum((arms == a) * (10 * rows[f"true_uplift_{a}"] - cost) for a, cost in COST.items())


def is_near(estimate, truth):
    return abs(estimate.value - truth) <= 3 * estimate.stderr + 1e-12


@pytest.mark.parametrize(
    "name",
    [
        "no budget",
        "four tied scores",
        "clusters and those propensities",
        "a cost column and a conversion cost",
        "continuous, little noise",
    ],
)
def test_intervals_cover_the_truth(bench, name):
    # The margin is three standard errors of 200 experiments.
    np.testing.assert_allclose(bench.covered(bench.DESIGNS[name], 200), 0.95, atol=0.046)


@pytest.mark.parametrize("per_row", [None, 0.05])
def test_it_judges_the_arms_that_assign_gives(policy, campaign, per_row):
    test = campaign[1]
    found = policy.evaluate(test, budget_per_row=per_row)
    given = policy.assign(test, budget_per_row=per_row, details=True)
    assert is_near(found.profit, true_profits(policy, test.frame, per_row).mean())
    assert found.fixed_cost == pytest.approx(given["expected_cost"].mean(), abs=1e-4)
    assert found.predicted_profit == pytest.approx(given["expected_profit"].mean(), abs=1e-3)
    assert found.shares["discount"] == pytest.approx((given["arm"] == "discount").mean(), abs=1e-3)
    for arm, cost in COST.items():
        share = 1 if per_row is None else per_row / cost
        truth = share * (10 * test.frame[f"true_uplift_{arm}"].mean() - cost)
        assert is_near(found.single_offers[arm], truth)
    assert found.pays
    assert str(found).startswith("Personalising pays.")


def test_conversion_costs_are_reported_as_expected_and_as_observed(model, campaign):
    found = lw.Policy(model, value=10, cost=0.1, conversion_cost=1).evaluate(campaign[1], 0.1)
    assert found.fixed_cost + found.expected_conversion_cost == pytest.approx(0.1)
    assert found.conversion_cost.value == pytest.approx(found.expected_conversion_cost, rel=0.15)
    assert "conversions, expected" in str(found)


def test_verdicts_do_not_flatter(bench):
    random, judge = np.random.default_rng(0), bench.Design().policy.evaluate

    def altered(design, **columns):
        table = design.draw(random).frame.with_columns(**columns).sort("arm")
        return lw.Experiment(table, treatment="arm", control="control", outcome="y")

    constant = judge(altered(bench.Design(rows=30_000), uplift_a=0.0, uplift_b=0.2), 0.06)
    assert constant.against_random == lw.Estimate(0, 0, 0, 0)
    assert constant.profit.value == pytest.approx(0.09, abs=0.03)
    assert "do not show that personalising beats" in constant.verdict
    backwards = judge(altered(bench.Design(rows=30_000), uplift_a=1 - pl.col("x"), uplift_b=0), 0.1)
    assert "Personalising does not pay" in backwards.verdict
    assert "loses money" in judge(altered(bench.Design(slope=0, rows=30_000))).verdict
    assert "treats nobody" in judge(altered(bench.Design()), 0).verdict
    assert not constant.pays
    assert not backwards.pays


def test_verdicts_say_when_the_rows_are_too_few(policy, campaign):
    few = lw.datasets.make_campaign(45, random_state=3)
    for judge in (policy.evaluate, policy.budget_curve, policy.segments):
        assert judge(few).verdict.endswith("none of this can be relied on.")
        assert not judge(campaign[1]).is_thin


def test_shares_read_well_with_numbers_for_arms():
    assert handed_out({"0": 0.004, "1": 0.996}) == "'0' to under 1% and '1' to over 99%"
    assert handed_out({"0": 0.0, "1": 1.0}) == "'1' to 100%"


def test_training_rows_and_bad_arguments_are_refused(policy, campaign):
    train, test = campaign
    for judge in (policy.evaluate, policy.budget_curve, policy.segments):
        with pytest.raises(lw.LiftwoodError, match="fitted on"):
            judge(train)
        with pytest.raises(lw.LiftwoodError, match="must be an Experiment"):
            judge(test.frame)
        with pytest.raises(lw.LiftwoodError, match="at least 0"):
            judge(test, -1)


def test_an_arm_that_the_rows_lack_is_left_out(policy, campaign):
    rows = campaign[1].frame.filter(pl.col("offer") != "discount")
    test = lw.Experiment(rows, treatment="offer", control="control", outcome="purchased")
    with pytest.warns(lw.LiftwoodWarning, match="'discount'"):
        found = policy.evaluate(test)
    assert list(found.shares) == ["control", "free_shipping"]
    assert found.fixed_cost == pytest.approx(0.3 * found.shares["free_shipping"])


def test_a_forecast_follows_the_population(policy, campaign):
    people = lw.datasets.make_campaign(40_000, random_state=5).frame
    is_kept = np.random.default_rng(0).random(people.height) < 0.15
    drifted = people.filter(is_kept | (people["km_to_store"].fill_null(0) > 14).to_numpy())
    truth = true_profits(policy, drifted).mean()
    found = policy.evaluate(campaign[1], population=drifted.lazy())
    assert is_near(found.profit, truth)
    assert not is_near(policy.evaluate(campaign[1]).profit, truth)
    assert found.forecast.is_reliable
    assert found.forecast.population_rows == drifted.height


@pytest.mark.filterwarnings("ignore::liftwood.LiftwoodWarning")
@pytest.mark.parametrize("share", [0.4, 1])
def test_a_forecast_says_when_it_cannot_tell(policy, campaign, share):
    people = lw.datasets.make_campaign(5_000, random_state=5).frame
    strangers = people.with_columns(
        pl.col("tenure_months") + 500 * (pl.int_range(pl.len()) < share * pl.len())
    )
    found = policy.evaluate(campaign[1], population=strangers)
    assert "too poor to tell" in found.verdict
    assert not found.pays
    assert "interval" not in str(found)


def test_the_curve_agrees_with_evaluate(policy, campaign):
    test = campaign[1]
    curve = policy.budget_curve(test)
    points = curve.frame
    assert points.select("budget_per_row", "profit", "low", "high").row(0) == (0, 0, 0, 0)
    np.testing.assert_allclose(points["spend"], points["budget_per_row"], atol=1e-12)
    assert (np.diff(points["predicted_profit"], 2) <= 1e-12).all()
    assert curve.full_profit == policy.evaluate(test).profit
    found = policy.evaluate(test, points["budget_per_row"][5])
    assert (points["low"][5], points["high"][5]) == (found.profit.low, found.profit.high)
    assert points["best_single_offer"][5] == found.single_offers[found.best_offer].value
    assert 0.05 < curve.enough < curve.full_spend
    assert policy.budget_curve(test, [9, 0.01]).frame["spend"].to_list() == pytest.approx(
        [0.01, curve.full_spend]
    )


def rows_of(rule, frame):
    """Reads a rule as a person would."""

    def test(text):
        if (either := re.fullmatch(r"\((.*) or missing\)", text)) is not None:
            return test(either[1]).fill_null(True)
        if (among := re.fullmatch(r"(\w+) (not )?in (\{.*\})", text)) is not None:
            return frame[among[1]].is_in(list(eval(among[3]))) ^ bool(among[2])
        if (between := re.fullmatch(r"(\S+) < (\w+) <= (\S+)", text)) is not None:
            return test(f"{between[2]} > {between[1]}") & test(f"{between[2]} <= {between[3]}")
        return eval(text, frame.to_dict())

    return frame.filter(*map(test, rule.split(" and ")))


def test_segments_are_true_to_their_rules(policy, campaign):
    test = campaign[1]
    found = policy.segments(test, max_segments=6)
    frame = test.frame.with_columns(profit=true_profits(policy, test.frame))
    assert len(found.segments) == found.frame.height == 6
    assert found.frame["rows"].sum() == len(test)
    assert {segment.arm for segment in found.segments} == set(test.arms)
    for segment in found.segments:
        members = rows_of(segment.rule, frame)
        assert members.height == segment.rows >= 0.05 * len(test)
        assert is_near(segment.profit, members["profit"].mean())
        for arm, effect in segment.effects.items():
            assert is_near(effect, members[f"true_uplift_{arm}"].mean())
    whole = (found.frame["share"] * found.frame["profit"]).sum()
    assert whole == pytest.approx(policy.evaluate(test).profit.value)


def test_equal_predictions_make_one_segment(bench):
    table = bench.Design().draw(np.random.default_rng(0)).frame
    table = table.with_columns(uplift_a=0.1, uplift_b=0.1)
    test = lw.Experiment(table, treatment="arm", control="control", outcome="y", features=["x"])
    found = bench.Design().policy.segments(test)
    assert found.frame["rule"].to_list() == ["all rows"]
    assert found.verdict.startswith("No simple rule")


def test_results_are_plain_values_and_keep_names_as_text(bench):
    name, table = "<script>", bench.Design().draw(np.random.default_rng(0)).frame
    table = table.with_columns(pl.col("arm").replace("a", name)).rename(
        {"uplift_a": f"uplift_{name}"}
    )
    test = lw.Experiment(table, treatment="arm", control="control", outcome="y", features=["x"])
    policy = lw.Policy(bench.Given(["control", name, "b"]), value=4, cost=0.1)
    for result in (policy.evaluate(test), policy.budget_curve(test), policy.segments(test, 0.05)):
        assert (
            json.loads(json.dumps(result.to_dict(), allow_nan=False))["verdict"] == result.verdict
        )
        assert name not in result._repr_html_()
    assert "&lt;script&gt;" in result._repr_html_()
