"""The causal forest's estimates and intervals."""

import numpy as np
import polars as pl
import pytest

import liftwood as lw


def forest(trees=200, **settings):
    sizes = {"max_depth": 8, "min_samples_leaf": 20, "max_features": None}
    return lw.UpliftForest("causal", trees, **sizes | settings)


def intervals(model, x, **level):
    return model.predict_interval(x, **level).to_numpy().T


@pytest.fixture(scope="module")
def fitted(campaign):
    return forest(40).fit(campaign)


def test_a_strong_confounder_does_not_pass_for_an_effect(rng):
    x = rng.random((6000, 3))
    arm = rng.random(len(x)) < 0.1 + 0.8 * x[:, 0]
    y = rng.normal(10 * x[:, 0] ** 2, 0.5)
    effects = forest(100).fit(x, y, treatment=arm, propensity="estimate").predict_array(x)
    assert abs(effects.mean()) < 0.05
    assert np.abs(effects).mean() < 0.12


def test_the_trees_sums_are_averaged_and_then_divided(rng):
    x, arm = rng.integers(0, 2, (300, 1)), rng.random(300) < 0.3
    model = forest(10, min_samples_leaf=5, min_samples_treatment=2)
    model.fit(x, rng.normal(5 * arm * x[:, 0]), treatment=arm)
    trees = [model.fitted_.predictor.ensemble.nodes(tree) for tree in range(10)]
    for side, effect in enumerate(model.predict_array(np.array([[0], [1]]))):
        # Each arm's weight and weighted outcome.
        leaves = np.array([nodes[1 + side][1] for nodes in trees])
        pooled = leaves[:, 1::2].sum(axis=0) / leaves[:, ::2].sum(axis=0)
        by_tree = (leaves[:, 1::2] / leaves[:, ::2]).mean(axis=0)
        assert effect == pytest.approx(pooled[1] - pooled[0], abs=1e-9)
        assert effect != pytest.approx(by_tree[1] - by_tree[0], abs=1e-4)


def test_intervals_cover_the_truth_and_are_not_idly_wide(rng):
    points, errors, margins = rng.random((60, 2)), [], []
    points[:, 0] = np.tile([0.2, 0.8], 30)
    for _ in range(12):
        x, arm = rng.random((1500, 2)), rng.integers(0, 2, 1500)
        y = rng.normal(2 * x[:, 1] + arm * (x[:, 0] > 0.5))
        effect, low, high = intervals(forest().fit(x, y, treatment=arm), points)
        errors.append(effect - (points[:, 0] > 0.5))
        margins.append((high - low) / 2)
    assert np.mean(np.abs(errors) < margins) > 0.88
    assert np.mean(margins) < 2 * 1.96 * np.std(errors)


def test_levels_are_nested_around_the_prediction(fitted, campaign):
    wide, middle, narrow = (fitted.predict_interval(campaign, at) for at in (0.95, 0.8, 0.5))
    names = fitted.predict(campaign).columns
    assert wide.columns == [name + end for name in names for end in ("", "_low", "_high")]
    assert wide.select(names).equals(fitted.predict(campaign))
    for name in names:
        order = [wide[f"{name}_low"], narrow[f"{name}_low"], wide[name], narrow[f"{name}_high"]]
        steps = np.diff([*order, wide[f"{name}_high"]], axis=0)
        assert (steps > 0).all()
        # An allowance for bias moves one end. The rest is a normal quantile times an error.
        assert steps[0] == pytest.approx(steps[3])
        part = (middle[f"{name}_high"] - narrow[f"{name}_high"]).to_numpy() / steps[3]
        assert part == pytest.approx((1.281552 - 0.674490) / (1.959964 - 0.674490), rel=1e-5)


def test_intervals_are_the_same_lazily_in_parts_and_after_loading(fitted, campaign, tmp_path):
    rows = campaign.frame.with_row_index("row")
    expected = fitted.predict_interval(rows, keep="row")
    assert fitted.predict_interval(rows.lazy(), keep="row").collect().equals(expected)
    for part in (slice(0, 0), slice(5, 6), slice(7, 300)):
        assert fitted.predict_interval(rows[part], keep="row").equals(expected[part])
    fitted.save(tmp_path / "forest.lw")
    assert lw.load(tmp_path / "forest.lw").predict_interval(rows, keep="row").equals(expected)


def test_clusters_widen_intervals(rng):
    shop = np.arange(3000) // 30
    arm, x = shop % 2, rng.random((3000, 2))
    y = rng.normal(rng.normal(size=100)[shop], 0.3)

    def width(**roles):
        model = forest(min_samples_leaf=150).fit(x, y, treatment=arm, **roles)
        _, low, high = intervals(model, x)
        return np.mean(high - low)

    assert width(cluster=shop) > 2 * width()


@pytest.mark.parametrize("level", [0, 1, 95, float("nan"), "high"])
def test_a_wrong_level_is_refused(level, fitted, campaign):
    with pytest.raises(lw.LiftwoodError, match="level"):
        fitted.predict_interval(campaign, level)


@pytest.mark.parametrize(
    ("unfitted", "message"),
    [
        (forest(4), "spread between trees"),
        (lw.UpliftForest("kl", 20), "criterion='causal'"),
        (lw.UpliftTree("causal"), "UpliftForest"),
        (lw.TLearner(lw.BoostedRegressor(2)), "UpliftForest"),
    ],
    ids=["few trees", "kl", "a tree", "a meta-learner"],
)
def test_models_without_intervals_refuse(unfitted, message, campaign):
    with pytest.raises(lw.LiftwoodError, match=message):
        unfitted.fit(campaign).predict_interval(campaign)


def test_an_arm_named_like_an_interval_is_refused(rng):
    x, arm = rng.random((900, 2)), pl.Series(["none", "price", "price_low"] * 300)
    model = forest(10).fit(x, rng.normal(size=900), treatment=arm, control="none")
    with pytest.raises(lw.LiftwoodError, match="'price_low'"):
        model.predict_interval(x)
