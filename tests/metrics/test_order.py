"""AUTOC, curves and deciles against plain twins, and their errors against finite differences."""

import numpy as np
import polars as pl
import pytest

from liftwood import metrics
from liftwood.experiment import Experiment
from liftwood.metrics import slices
from liftwood.metrics.bands import Profile, modified_uplift_curve
from liftwood.metrics.calibration import calibration
from liftwood.metrics.intervals import Intervals
from liftwood.metrics.order import autoc_mean
from liftwood.metrics.robust import robust_scores


def rows(count=3000, levels=None):
    random = np.random.default_rng(0)
    x, arm = random.random(count), random.integers(3, size=count)
    y = x + (arm == 1) * x + (arm == 2) * (0.6 - x) + random.normal(0, 0.5, count)
    score = np.floor(x * levels) / levels if levels else x
    shop = random.integers(count // 4, size=count)
    return pl.DataFrame({"score": score, "arm": arm, "y": y, "k": random.random(count), "s": shop})


def experiment(data, **options):
    return Experiment(data, treatment="arm", outcome="y", control=0, **options)


def profile(found):
    return Profile(found, robust_scores(found), found.frame["score"].to_numpy(), 1)


def test_autoc_of_a_worked_example():
    treated = np.array([1, 1, 0, 1, 0, 1, 0, 1, 1, 0])
    effects = np.array([1, 1, 0, 1, 1, 0, 0, 1, 0, 0]) * (treated - 0.6) / 0.24
    found = autoc_mean(np.arange(10, 0, -1), 1, effects, np.ones(10))
    assert found.value == pytest.approx(0.420205, abs=1e-6)


@pytest.mark.parametrize("levels", [1, 3, 40, 10**6])
def test_autoc_is_the_mean_excess_of_the_best_k_rows_with_ties_averaged(levels):
    data = rows(300, levels)
    ranked = data.with_columns(pl.col("y").mean().over("score")).sort("score", descending=True)
    plain = np.mean(ranked["y"].cum_sum().to_numpy() / np.arange(1, 301)) - data["y"].mean()
    found = autoc_mean(data["score"].to_numpy(), 1, data["y"].to_numpy(), np.ones(300))
    assert found.value == pytest.approx(plain, abs=1e-9)


@pytest.mark.parametrize("levels", [3, None])
def test_a_rows_influence_on_autoc_is_the_slope_in_its_weight(levels):
    score, _, y, weights, _ = (column.to_numpy() for column in rows(levels=levels))
    found = autoc_mean(score, 1, y, weights)
    for row in range(0, 3000, 300):
        heavier = weights * np.where(np.arange(3000) == row, 1.0001, 1)
        slope = (autoc_mean(score, 1, y, heavier).value - found.value) / 0.0001
        assert found.influences[row] == pytest.approx(slope, abs=2e-6, rel=0.02)


def test_autoc_follows_the_goal_and_ignores_a_shift_and_the_order_of_rows():
    data = rows(levels=5)
    found = metrics.autoc(experiment(data), "score", 1)
    assert found.low < 0.22 < found.high
    for other in (
        experiment(data.with_columns(-pl.col("y", "score")), goal="min"),
        experiment(data.with_columns(pl.col("y") + 1000).reverse()),
    ):
        assert metrics.autoc(other, "score", 1).to_dict() == pytest.approx(found.to_dict())
    assert metrics.autoc(experiment(data), np.ones(3000), 1) == metrics.Estimate(0, 0, 0, 0)


@pytest.mark.parametrize("levels", [1, 3, None])
@pytest.mark.parametrize("options", [{}, {"weight": "k", "cluster": "s"}, {"goal": "min"}])
def test_bands_and_deciles_agree_with_the_metrics(levels, options):
    found = experiment(rows(levels=levels), **options)
    intervals, ranked = Intervals(found, 0.95), profile(found)
    uplift, qini = (ranked.curve(intervals, qini=qini) for qini in (False, True))
    for percent in (10, 50, 100):
        top, at = metrics.uplift_at(found, "score", percent / 100, 1), percent - 101
        assert uplift.value[at] == pytest.approx(found.sign * top.value * percent / 100)
        width = (uplift.high[at] - uplift.low[at]) / uplift.share[at]
        assert width == pytest.approx(top.high - top.low, rel=0.02)
    exact = metrics.qini_curve(found, "score", 1)
    assert qini.value == pytest.approx(np.interp(qini.share, *exact), abs=0.003)
    assert (qini.share[0], qini.low[0], qini.high[0]) == (0, 0, 0)
    first = metrics.uplift_at(found, "score", 0.1, 1).to_dict()
    assert ranked.deciles(intervals)[0].observed.to_dict() == pytest.approx(first, rel=0.01)


def test_deciles_are_plain_differences_of_means():
    data = rows(levels=None).filter(pl.col("arm") < 2).head(1000)
    data = data.with_columns(arm=pl.col("score").rank().cast(int) % 2)
    tenths = data.sort("score", descending=True).iter_slices(100)
    found = experiment(data)
    for decile, tenth in zip(profile(found).deciles(Intervals(found, 0.95)), tenths, strict=True):
        control, treated = (tenth.filter(arm=arm)["y"].mean() for arm in (0, 1))
        assert decile.observed.value == pytest.approx(treated - control)
        assert decile.predicted == pytest.approx(tenth["score"].mean())


def test_pooling_many_clusters_leaves_the_band_as_it_is(monkeypatch):
    found = experiment(rows(20_000), cluster="s")
    pooled = profile(found).curve(Intervals(found, 0.95), qini=True)
    monkeypatch.setattr(slices, "_MOST_POOLS", 10**6)
    exact = profile(found).curve(Intervals(found, 0.95), qini=True)
    assert pooled.high != exact.high
    widths = [np.subtract(curve.high, curve.low) for curve in (pooled, exact)]
    assert widths[0] == pytest.approx(widths[1], rel=0.04)


def test_the_modified_curve_is_the_value_of_treating_only_the_best_share():
    found = experiment(rows())
    x, scores = found.frame["score"].to_numpy(), robust_scores(found)
    effects = np.column_stack([x - 0.5, 0.3 - x])
    intervals = Intervals(found, 0.95)
    curve = modified_uplift_curve(found, scores, effects, intervals)
    for percent in (0, 25, 60, 100):
        is_top = (-effects.max(axis=1)).argsort().argsort() < 30 * percent
        mean = scores.mean(scores.under(metrics.best_arms(effects, 1) * is_top))
        expected = intervals.from_influences(*mean)
        assert curve.value[percent] == pytest.approx(expected.value)
        assert curve.high[percent] == pytest.approx(expected.high, abs=expected.stderr / 5)


def test_calibration_shows_predictions_that_are_twice_too_large():
    found = experiment(rows(20_000))
    scores, intervals, x = robust_scores(found), Intervals(found, 0.999), found.frame["score"]
    doubled = calibration(scores, 2 * x.to_numpy(), 1, intervals)
    for estimate in (doubled.average, doubled.slope):
        assert 0.35 < estimate.low < 0.5 < estimate.high < 0.65
    assert doubled.p_value < 1e-9
    assert calibration(scores, -x.to_numpy(), 1, intervals).p_value > 0.99
    assert calibration(scores, np.full(20_000, 0.1), 1, intervals).slope is None
    assert calibration(scores, np.zeros(20_000), 1, intervals).average is None


def test_few_clusters_get_students_quantile():
    shop = pl.int_range(3000) // 100
    found = experiment(rows().with_columns(s=shop, arm=shop % 2), cluster="s")
    assert Intervals(found, 0.95).margins(np.array([29 / 30])) == pytest.approx(2.14479, abs=1e-4)


def test_a_decile_of_few_clusters_gets_students_interval_for_those():
    shop = np.arange(2000) // 10
    noise = np.random.default_rng(0).normal(size=200)[shop]
    data = pl.DataFrame({"shop": shop, "score": shop / 200, "arm": shop % 2, "y": noise})
    found = Experiment(data, treatment="arm", outcome="y", cluster="shop")
    ranked = Profile(found, robust_scores(found), data["score"].to_numpy(), 1)
    best = ranked.deciles(Intervals(found, 0.95))[0].observed
    # Ten clusters of each arm, or eleven if rounding lets the cut touch the next.
    assert 2.22 < (best.high - best.value) / best.stderr < 2.27
