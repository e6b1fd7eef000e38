import numpy as np
import polars as pl
import pytest

from liftwood.errors import LiftwoodError, LiftwoodWarning
from liftwood.experiment import Experiment
from liftwood.metrics.intervals import Intervals
from liftwood.metrics.policy import policy_mean
from liftwood.metrics.robust import robust_scores


def rows(count=4000, confounded=False):
    random = np.random.default_rng(0)
    x = random.random(count)
    chance = 0.2 + 0.6 * x if confounded else np.full(count, 0.7)
    arm = random.random(count) < chance
    y = 4 * x + arm * x + random.normal(0, 0.3, count)
    return pl.DataFrame({"x": x, "arm": arm, "y": y, "p": chance, "k": random.random(count)})


def experiment(data, **options):
    return Experiment(data, treatment="arm", outcome="y", **{"features": ["x"]} | options)


def average_effect(found, **options):
    scores = robust_scores(found, **options)
    return Intervals(found, 0.999).from_influences(*scores.mean(scores.effects(1)))


@pytest.mark.parametrize("propensity", [None, {True: "p"}, "estimate"])
@pytest.mark.parametrize("weight", [None, "k"])
def test_features_narrow_the_interval_around_the_truth(propensity, weight):
    found = experiment(rows(confounded=bool(propensity)), propensity=propensity, weight=weight)
    adjusted, plain = average_effect(found), average_effect(found, adjust=False)
    assert adjusted.low < 0.5 < adjusted.high
    assert adjusted.stderr < plain.stderr / 3
    assert robust_scores(found) is robust_scores(found)


@pytest.mark.parametrize("options", [{}, {"weight": "k"}, {"propensity": {True: "p"}}])
def test_without_features_an_arms_mean_is_the_self_normalised_one(options):
    found = experiment(rows(confounded=True), features=None, **options)
    scores = robust_scores(found)
    assert not scores.is_adjusted
    ours, plain = scores.mean(scores.under(1)), policy_mean(found, 1)
    assert ours.value == pytest.approx(plain.value)
    assert ours.influences == pytest.approx(plain.influences, rel=0.05)


def test_few_rows_are_not_modelled():
    assert not robust_scores(experiment(rows(100))).is_adjusted


def test_a_feature_that_predicts_the_arm_is_refused():
    leaky = experiment(rows().with_columns(late=pl.col("y")), features=["x", "late"])
    with pytest.raises(LiftwoodError, match="'late' predicts the arm"):
        robust_scores(leaky)


def test_a_feature_that_cannot_be_read_is_not_adjusted_for():
    odd = experiment(rows().with_columns(items=pl.concat_list("x")), features=["x", "items"])
    with pytest.warns(LiftwoodWarning, match="not adjusted .*'items'"):
        assert not robust_scores(odd).is_adjusted


def test_no_row_is_predicted_from_its_own_cluster():
    random = np.random.default_rng(0)
    shop = np.repeat(np.arange(200), 30)
    data = pl.DataFrame({"shop": shop, "x": shop, "arm": shop % 2, "y": random.random(200)[shop]})
    found = experiment(data, cluster="shop", categorical=["x"])
    scores = robust_scores(found)
    assert scores.is_adjusted
    assert scores.residuals(1).std() > 0.95 * found.outcomes.std()
