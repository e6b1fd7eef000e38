"""Budgets, on predictions that the tests choose."""

from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import liftwood as lw
from liftwood.policy.budget import BLOCK_ROWS


def random_rows(size, seed=0, decimals=9):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "id": np.arange(size),
            "uplift_a": random.normal(0.1, 0.1, size).round(decimals),
            "uplift_b": random.normal(0.05, 0.1, size).round(decimals),
            "base": random.uniform(0.2, 0.5, size).round(decimals),
            "postage": random.exponential(0.2, size).round(decimals),
            "worth": random.uniform(0, 8, size).round(decimals),
        }
    )


def fixed_cost(arms, costs):
    counts = arms["arm"].value_counts().rows()
    return sum(Fraction(str(costs.get(arm, 0))) * count for arm, count in counts)


@given(st.integers(1, 60), st.integers(0, 999), st.sampled_from([1, 9]), st.floats(0, 0.4))
def test_it_equals_a_linear_programme_up_to_one_row(bench, size, seed, decimals, per_row):
    rows = random_rows(size, seed, decimals)
    base, effects = rows["base"].to_numpy(), rows.select(zero=0.0, a="uplift_a", b="uplift_b")
    effects = effects.to_numpy().T
    spends = np.array([0.1 * base, rows["postage"], 0.05 + np.maximum(base + effects[2], 0) / 2])
    profits = rows["worth"].to_numpy() * effects - (spends - spends[0])
    budget = spends.min(axis=0).sum() + per_row * size + 1e-9
    prices = {"cost": {"a": "postage", "b": 0.05}, "conversion_cost": {"control": 0.1, "b": 0.5}}
    found = lw.Policy(bench.Given(), value="worth", **prices).assign(rows, budget=budget)

    chosen = np.array([found["arm"] == arm for arm in bench.ARMS])
    best = bench.linear_programme(profits, spends, budget)
    np.testing.assert_allclose(found["expected_cost"], (chosen * spends).sum(axis=0))
    np.testing.assert_allclose(found["expected_profit"], (chosen * profits).sum(axis=0), atol=1e-12)
    assert (chosen * spends).sum() <= budget
    assert ((best - chosen) * profits).sum() <= np.ptp(profits, axis=0).max() + 1e-9
    if decimals == 9:
        assert (np.abs(best - chosen).max(axis=0) > 1e-6).sum() <= 1


def test_a_conversion_cost_is_also_paid_to_those_who_would_have_converted(bench):
    rows = pl.DataFrame({"uplift_a": [0.1, 0.1], "base": [0.05, 0.5]})
    policy = lw.Policy(bench.Given(["control", "a"]), value=10, cost=0, conversion_cost=2)
    found = policy.assign(rows)
    assert found["arm"].to_list() == ["a", "control"]
    assert found.row(0)[1:] == pytest.approx((0.7, 0.3, 0.3))


@pytest.mark.parametrize(
    ("cost", "budget", "rows"), [(0.1, 0.3, 3), (0.2, 100, 500), (0.07, 0.069, 0), (3e11, 6e11, 2)]
)
def test_tied_rows_fill_a_budget_exactly_and_evenly(bench, cost, budget, rows):
    alike = pl.DataFrame({"uplift_a": np.full(1000, cost)})
    policy = lw.Policy(bench.Given(["control", "a"]), value=2, cost=cost)
    treated = np.flatnonzero(policy.assign(alike, budget=budget)["arm"] == "a")
    assert len(treated) == rows
    assert abs((treated < 500).sum() - rows / 2) <= 1


def test_free_arms_need_no_budget_and_a_tie_goes_to_the_control(bench):
    rows = pl.DataFrame({"uplift_a": [1.0, 0.0, -1.0, 0.5], "uplift_b": [9.0, 0.0, 1.0, 1.5]})
    policy = lw.Policy(bench.Given(), value=1, cost={"a": 0, "b": 1})
    assert policy.assign(rows, budget=0)["arm"].to_list() == ["a", "control", "control", "a"]
    assert policy.assign(rows)["arm"].to_list() == ["b", "control", "control", "a"]


@pytest.mark.parametrize("decimals", [1, 9])
@pytest.mark.parametrize("explore", [0, 0.1])
def test_a_stream_in_any_batches_equals_the_frame(bench, tmp_path, decimals, explore):
    rows = random_rows(2 * BLOCK_ROWS + 777, decimals=decimals)
    rows.write_parquet(tmp_path / "rows.parquet", row_group_size=9_001)
    policy = lw.Policy(bench.Given(), value=4, cost=bench.COST)
    terms = {"budget_per_row": 0.05, "keep": "id", "explore": explore}
    whole = policy.assign(rows, **terms)
    lazy = policy.assign(tmp_path / "rows.parquet", **terms)
    assert_frame_equal(lazy.collect(), whole)
    assert 0 <= Fraction("0.05") * rows.height - fixed_cost(whole, bench.COST) < 2.5
    for query in (
        lambda frame: frame.head(BLOCK_ROWS + 5).filter(pl.col("arm") == "a").select("id"),
        lambda frame: frame.filter(pl.col("id") > BLOCK_ROWS).tail(3),
        lambda frame: frame.select(pl.len()),
    ):
        assert_frame_equal(query(lazy).collect(), query(whole))


def test_millions_of_steps_are_bucketed_at_no_loss(bench):
    random, size = np.random.default_rng(0), 2_200_000
    rows = pl.DataFrame({"uplift_a": 1 + random.random(size)})
    policy = lw.Policy(bench.Given(["control", "a"]), value=1, cost=0.5)
    treated = policy.assign(rows.lazy(), budget=250_000).collect()["arm"] == "a"
    assert treated.sum() == 500_000
    best = rows["uplift_a"].top_k(500_000).sum()
    assert best - rows["uplift_a"].filter(treated).sum() < 0.01


def test_the_budget_holds_when_a_query_gives_its_rows_in_another_order(bench):
    rows, seeds = random_rows(5_000, decimals=1), iter(range(99))
    shuffling = rows.lazy().map_batches(
        lambda whole: whole.sample(fraction=1, shuffle=True, seed=next(seeds))
    )
    policy = lw.Policy(bench.Given(), value=4, cost={"a": "postage", "b": 0.1})
    query = policy.assign(shuffling, budget=100, details=True)
    for _ in range(3):
        assert 98 < query.collect()["expected_cost"].sum() <= 100 + 1e-9
    assert next(seeds) == 4  # One read to find the cut-off, and one for each run.


@pytest.mark.parametrize("change", [pl.col("uplift_a") + 1, None])
def test_rows_that_changed_since_the_cut_off_are_refused(bench, change):
    rows = random_rows(1_000)
    versions = iter([rows, rows.head(500) if change is None else rows.with_columns(change)])
    changing = rows.lazy().map_batches(lambda _: next(versions))
    query = lw.Policy(bench.Given(), value=4, cost=0.1).assign(changing, budget_per_row=0.02)
    with pytest.raises(lw.LiftwoodError, match="Call assign again"):
        query.collect()


def test_exploring_has_the_written_chances_and_never_overspends(bench):
    rows, draws = random_rows(30), 1_500
    policy = lw.Policy(bench.Given(), value=4, cost={"a": "postage", "b": 0.1}, conversion_cost=0.1)
    runs = [
        policy.assign(rows, budget=3, explore=0.3, details=True, random_state=seed)
        for seed in range(draws)
    ]
    assert max(run["expected_cost"].sum() for run in runs) <= 3
    for arm in bench.ARMS:
        written = runs[0][f"propensity_{arm}"]
        assert all(run[written.name].equals(written) for run in runs)
        assert set(written.round(9)) == {0.1, 0.8}
        seen, chances = np.mean([run["arm"] == arm for run in runs], axis=0), written.to_numpy()
        assert (np.abs(seen - chances) < 4.5 * np.sqrt(chances * (1 - chances) / draws)).all()


def test_explored_output_is_the_next_experiment(bench):
    rows = random_rows(60_000)
    policy = lw.Policy(bench.Given(), value=4, cost=0.1, conversion_cost=0.1)
    sent = policy.assign(rows, budget_per_row=0.06, explore=0.2, keep=["uplift_a", "uplift_b"])
    # Those who get "a" would have done better anyway, so plain means are misled.
    outcome = 3 * pl.col("uplift_a") + 0.5 * (pl.col("arm") == "a")
    experiment = lw.Experiment(
        sent.with_columns(y=outcome),
        treatment="arm",
        control="control",
        outcome="y",
        exclude=[],
        propensity={arm: f"propensity_{arm}" for arm in bench.ARMS},
    )
    assert experiment.features == ["uplift_a", "uplift_b"]
    treated, control = (lw.metrics.policy_value(experiment, arm).value for arm in ("a", "control"))
    assert treated - control == pytest.approx(0.5, abs=0.02)
    assert experiment.frame.filter(arm="a")["y"].mean() - control > 0.7


def test_new_predictions_get_new_draws_under_the_same_seed(bench):
    policy = lw.Policy(bench.Given(), value=4, cost=0.1)
    first, second = (policy.assign(random_rows(3_000, seed), explore=1)["arm"] for seed in (1, 2))
    assert (first == second).mean() == pytest.approx(1 / 3, abs=0.04)


def test_exploration_that_does_not_fit_names_a_share_that_does(bench):
    rows, policy = random_rows(1_000), lw.Policy(bench.Given(), value=4, cost=0.3)
    with pytest.raises(lw.LiftwoodError, match=r"lower explore to 0\.048\."):
        policy.assign(rows, budget=10, explore=0.1)
    assert fixed_cost(policy.assign(rows, budget=10, explore=0.048), {"a": 0.3, "b": 0.3}) <= 10
    assert policy.assign(rows.head(1), budget=0.3, explore=1).height == 1
