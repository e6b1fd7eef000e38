"""Ordinary designs and outcomes on which the textbook form of a method goes wrong."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, PoissonRegressor

import liftwood as lw


def error(found, truth):
    return np.sqrt(np.mean((found - truth) ** 2))


@pytest.mark.parametrize("arms", [2, 3])
@pytest.mark.parametrize(
    "kind", [lw.AutoUplift, lw.UpliftForest, lw.UpliftTree, lw.RLearner, lw.TransformedOutcome]
)
def test_waves_with_their_own_chances_count_equally_though_no_feature_tells_them(kind, arms, rng):
    x, is_late = rng.normal(size=(20_000, 2)), rng.random(20_000) < 0.5
    chances = np.where(is_late[:, None], [0.05, 0.15, 0.8], [0.45, 0.45, 0.1])[:, :arms]
    chances /= chances.sum(axis=1, keepdims=True)
    arm = (rng.random((len(x), 1)) > chances.cumsum(axis=1)).sum(axis=1)
    y = 2 * (arm == 1) * is_late + rng.normal(size=len(x)) / 4
    given = {code: chances[:, code] for code in range(1, arms)}
    model = kind().fit(x, y, treatment=arm, control=0, propensity=given)
    assert model.predict_array(x, arm=1).mean() == pytest.approx(1, abs=0.08)


def spending(seed, share):
    """Past spend is skewed, and both the outcome and its noise grow with it."""
    rng = np.random.default_rng(seed)
    x, arm = rng.normal(size=(5000, 5)), rng.integers(0, 2, 5000)
    x[:, 0] = rng.lognormal(3, 1.5, 5000)
    effect = 2 + share * x[:, 0]
    y = x[:, 0] * rng.gamma(2, 0.5, 5000) + effect * arm
    found = lw.AutoUplift().fit(x, y, treatment=arm).predict_array(x)
    return error(found, effect), error(y[arm == 1].mean() - y[arm == 0].mean(), effect)


@pytest.mark.parametrize("share", [0, 0.3])
def test_auto_beats_a_constant_whether_or_not_the_effect_grows_with_a_noisy_tail(share):
    auto, constant = np.square([spending(seed, share) for seed in range(20)]).mean(axis=0) ** 0.5
    assert auto < constant


def test_the_forest_is_not_thrown_by_rare_large_purchases(rng):
    x, arm = rng.normal(size=(20_000, 6)), rng.integers(0, 2, 20_000)
    y = (rng.random(len(x)) < 0.03) * rng.lognormal(3, 1.3, len(x))
    spread = [
        lw.UpliftForest(min_samples_leaf=leaf).fit(x, y, treatment=arm).predict_array(x).std()
        for leaf in ("auto", 24)
    ]
    assert spread[0] < 0.5 * spread[1]


def test_the_s_learner_keeps_a_faint_average_effect(rng):
    x, arm = rng.normal(size=(20_000, 20)), rng.integers(0, 2, 20_000)
    y = 0.1 * arm + rng.normal(size=len(x))
    found = lw.SLearner().fit(x, y, treatment=arm).predict_array(x).mean()
    assert found == pytest.approx(y[arm == 1].mean() - y[arm == 0].mean(), abs=0.01)


def test_intervals_are_refused_on_too_few_clusters_or_events(rng):
    x, arm, y = rng.normal(size=(1000, 2)), np.arange(1000) % 2, rng.normal(size=1000)
    by_cluster = lw.UpliftForest().fit(x, y, treatment=arm, cluster=np.arange(1000) % 8)
    with pytest.raises(lw.LiftwoodError, match="4 independent rows or clusters"):
        by_cluster.predict_interval(x)
    events = (y > 0) & ((arm == 0) | (np.cumsum((y > 0) * arm) <= 3))
    with pytest.raises(lw.LiftwoodError, match="'1' has 3 rows of its rarer outcome"):
        lw.UpliftForest().fit(x, events, treatment=arm).predict_interval(x)


def test_learners_that_cannot_give_effects_say_why():
    campaign = lw.datasets.make_campaign(1000)
    with pytest.raises(lw.LiftwoodError, match=r"negative targets.*effect_learner="):
        lw.XLearner(PoissonRegressor()).fit(campaign)
    with pytest.raises(lw.LiftwoodError, match="class_weight='balanced', which distorts"):
        lw.TLearner(LogisticRegression(class_weight="balanced")).fit(campaign)


def test_the_seed_of_a_boosted_learner_counts():
    campaign = lw.datasets.make_campaign(1000)
    one, other = (lw.TLearner(lw.BoostedRegressor(random_state=n)).fit(campaign) for n in (1, 2))
    assert error(one.predict_array(campaign), other.predict_array(campaign)) > 1e-3
