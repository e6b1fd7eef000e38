import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import liftwood as lw
from liftwood.drift.matching import match_once
from liftwood.engine import _core

ROW = pl.int_range(pl.len())
ROLES = {"treatment": "t", "outcome": "y"}


def trial(table, seed=0, chance=0.5):
    """The effect is 1 + x0, and x1 raises the outcome of every arm."""
    random = np.random.default_rng(seed + 100)
    treated = random.random(table.height) < chance
    noise = random.normal(scale=0.3, size=table.height)
    return table.with_columns(t=treated.astype(int)).with_columns(
        y=pl.col("t") * (1 + pl.col("x0")) + 2 * pl.col("x1") + noise
    )


@pytest.fixture(scope="module")
def shifted(normal):
    experiment = lw.Experiment(trial(normal(20_000, 0)), **ROLES, exclude=[])
    after = normal(20_000, 1).with_columns(pl.col("x0") + 0.7, pl.col("x2") - 0.4)
    return experiment, after, lw.detect_drift(experiment, after)


def test_weights_near_the_true_ratio_and_remove_the_bias(shifted):
    experiment, after, drift = shifted
    weights, rows = drift.weights(), experiment.frame
    truth = np.exp(0.7 * rows["x0"].to_numpy() - 0.4 * rows["x2"].to_numpy())
    assert np.corrcoef(np.log(weights), np.log(truth))[0, 1] > 0.98
    assert weights.mean() == pytest.approx(1)
    assert weights.effective_rows == pytest.approx(20_000 * np.exp(-0.65), rel=0.15)
    assert np.average(rows["x0"], weights=weights) == pytest.approx(0.7, abs=0.07)
    for weighted in (
        experiment.with_weights(weights),
        lw.Experiment(rows, **ROLES, exclude=[], weight=weights),
    ):
        np.testing.assert_allclose(weighted.weights, np.asarray(weights))
    assert not lw.detect_drift(weighted, after).drifted


def test_weights_are_an_ordinary_array(shifted):
    weights = shifted[2].weights()
    assert type(weights * 2) is type(weights[:5]) is np.ndarray
    assert isinstance(weights.sum(), float)
    assert pl.Series(weights).len() == pl.DataFrame({"w": weights}).height == 20_000
    assert f"count as {weights.effective_rows:,.0f}" in str(weights)


def test_trimming_caps_at_the_quantile(shifted):
    weights = shifted[2].weights(trim=0.95)
    assert np.mean(weights == weights.max()) == pytest.approx(0.05, abs=0.001)
    assert weights.effective_rows > shifted[2].weights().effective_rows


def test_rows_outside_the_sample_get_their_weights(shifted):
    experiment, after, drift = shifted
    weights = lw.detect_drift(experiment.frame.lazy(), after, max_rows=4000, exclude=["t", "y"])
    assert np.corrcoef(np.log(weights.weights()), np.log(drift.weights()))[0, 1] > 0.95


def test_a_rare_segment_that_became_common_gets_its_weight(normal):
    before = normal(20_000, 0).with_columns(c=pl.format("s{}", ROW % 125 == 0))
    after = normal(20_000, 1).with_columns(c=pl.format("s{}", ROW % 5 == 0))
    weights = lw.detect_drift(before, after).weights()
    assert np.average(before["c"] == "strue", weights=weights) == pytest.approx(0.2, abs=0.03)


def test_weights_stay_even_without_drift_and_keep_those_given(normal):
    before = trial(normal(5000, 0)).with_columns(w=1.0 + ROW % 2)
    experiment = lw.Experiment(before, **ROLES, exclude=[], weight="w")
    weights = lw.detect_drift(experiment, normal(5000, 1)).weights()
    assert np.std(weights / experiment.weights) < 0.05
    assert weights.uncovered_share < 0.01


def test_rows_without_counterparts_are_reported(normal):
    before = normal(5000, 0).with_columns(c=pl.lit("old"))
    after = normal(5000, 1).with_columns(
        c=pl.when(ROW % 10 < 3).then(pl.lit("new")).otherwise(pl.lit("old"))
    )
    with pytest.warns(lw.LiftwoodWarning, match="too few counterparts"):
        assert lw.detect_drift(before, after).weights().uncovered_share == pytest.approx(
            0.3, abs=0.04
        )
    with pytest.warns(lw.LiftwoodWarning, match="hardly meet on 'c'"):
        assert (
            lw.detect_drift(before, after.with_columns(c=pl.lit("new"))).weights().uncovered_share
            == 1
        )


def test_matching_balances_and_feeds_fit(shifted):
    experiment, after, drift = shifted
    split = drift.validation_split(0.1)
    train, validation = split
    assert (len(train), len(validation)) == (
        20_000 - split.in_validation.sum(),
        split.in_validation.sum(),
    )
    assert 1900 < len(validation) <= 2000
    balance = split.balance.row(0, named=True)
    assert (balance["feature"], round(balance["before"], 1)) == ("x0", 0.7)
    assert split.balance["after"].abs().max() < 0.1
    assert validation.frame["x0"].mean() == pytest.approx(after["x0"].mean(), abs=0.07)
    model = lw.UpliftTree().fit(train)
    assert lw.evaluate(model, validation).average_effect["1"].value == pytest.approx(1.7, abs=0.15)
    with pytest.raises(lw.LiftwoodError, match="fitted on"):
        lw.evaluate(lw.UpliftTree().fit(experiment), validation)


def test_matching_keeps_clusters_whole_and_frames_lazy(normal):
    before = trial(normal(4000, 0)).sort("x0").with_columns(school=ROW // 10)
    after = normal(4000, 1).with_columns(pl.col("x0") + 0.5)
    experiment = lw.Experiment(before, **ROLES, exclude=[], cluster="school")
    train, validation = lw.detect_drift(experiment, after).validation_split()
    assert set(train.frame["school"]).isdisjoint(validation.frame["school"])
    train, validation = lw.detect_drift(before.lazy(), after, features="x0").validation_split()
    assert pl.concat([train, validation]).collect().sort("x0").equals(before)


def test_without_drift_the_validation_rows_are_spread_out(normal):
    split = lw.detect_drift(normal(2000, 0), normal(2000, 1)).validation_split()
    assert split.unmatched_share < 0.05
    assert 900 < np.flatnonzero(split.in_validation).mean() < 1100


scores = st.lists(st.integers(-9, 9).map(float), max_size=12)


@given(scores, scores, st.sampled_from([0.0, 2.0, np.inf]))
def test_the_matcher_equals_a_plain_search(pool, targets, width):
    free, expected = sorted(pool), []
    for target in targets:
        near = [score for score in free if abs(score - target) <= width]
        expected.append(min(near, key=lambda score: abs(score - target), default=None))
        if near:
            free.remove(expected[-1])
    places = _core.match_once(np.sort(pool), np.array(targets), width).tolist()
    assert [sorted(pool)[at] if at < len(pool) else None for at in places] == expected
    rows = match_once(np.array(pool), np.array(targets), width, 0)
    assert len(set(rows[rows >= 0])) == np.count_nonzero(rows >= 0)
    assert all(
        abs(pool[at] - target) <= width for at, target in zip(rows, targets, strict=True) if at >= 0
    )


def test_dropping_shows_its_path(shifted):
    experiment, after, drift = shifted
    stable = drift.stable_features()
    assert stable == ["x1", "x3", "x4", "x5"]
    assert stable.path["dropped"].to_list() == [[], ["x0"], ["x2"]]
    assert stable.path["auc"].to_list() == pytest.approx([0.716, 0.611, 0.5], abs=0.015)
    assert drift.stable_features(max_auc=0.65).dropped == ["x0"]
    assert drift.stable_features(most_dropped=1).path.height == 2
    assert not lw.detect_drift(experiment.with_features(stable), after).drifted
    assert pickle.loads(pickle.dumps(stable)).dropped == ["x0", "x2"]


def test_one_feature_is_always_kept(normal):
    with pytest.warns(lw.LiftwoodWarning, match="Every feature has drifted"):
        assert len(lw.detect_drift(normal(1000, 0), normal(1000, 1) + 1).stable_features()) == 1


@pytest.mark.parametrize("model", [lw.TLearner, lw.XLearner, lw.UpliftForest, lw.AutoUplift])
def test_a_dropped_feature_still_adjusts_for_confounding(normal, model):
    before = normal(20_000, 0, 3)
    before = trial(before, chance=1 / (1 + np.exp(-0.7 * before["x1"].to_numpy())))
    after = normal(20_000, 1, 3).with_columns(pl.col("x1") + 1)
    roles = ROLES | {"propensity": "estimate"}
    whole = lw.Experiment(before, **roles, exclude=[])
    stable = lw.detect_drift(whole, after).stable_features()
    assert stable == ["x0", "x2"]

    def average(experiment):
        return model().fit(experiment).predict_array(after.drop("x1")).mean()

    assert average(lw.Experiment(before, **roles, features=list(stable))) > 2
    assert average(whole.with_features(stable)) == pytest.approx(1, abs=0.15)
    rebuilt = lw.Experiment(before, **roles, features=stable)
    assert rebuilt.confounders == ("x1",)
    assert average(rebuilt) == pytest.approx(1, abs=0.15)


def test_columns_that_new_rows_lack_never_become_confounders(normal):
    before = trial(normal(3000, 0)).with_columns(later=pl.col("y") * 2)
    after = normal(3000, 1).with_columns(pl.col("x1") + 1, t=ROW % 2)
    stable = lw.detect_drift(before, after).stable_features()
    experiment = lw.Experiment(before, **ROLES, features=stable, propensity="estimate")
    assert experiment.confounders == ("x1",)
    assert experiment.features == ["x0", "x2", "x3", "x4", "x5"]


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"confounders": "x1"}, "does nothing unless"),
        ({"confounders": "y", "propensity": "estimate"}, "is the outcome"),
        ({"confounders": "x0", "propensity": "estimate"}, "is the confounder"),
        ({"confounders": "z", "propensity": "estimate"}, "'z' is not in the data"),
    ],
)
def test_senseless_confounders_are_refused(normal, roles, message):
    with pytest.raises(lw.LiftwoodError, match=message):
        lw.Experiment(trial(normal(100, 0)), **ROLES, features="x0", **roles)


def test_with_features_only_narrows(shifted):
    with pytest.raises(lw.LiftwoodError, match="can only leave features out"):
        shifted[0].with_features(["x0", "y"])
