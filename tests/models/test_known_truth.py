"""Simulations and public data in which the right answer is known."""

from contextlib import nullcontext

import numpy as np
import polars as pl
import pytest

import liftwood as lw


def stump(criterion="euclidean", **settings):
    return lw.UpliftTree(criterion, max_depth=1, **settings)


def test_a_forest_recovers_effects(growth, trial, rng):
    x = rng.random((20_000, 4))
    effect = np.where(x[:, 0] > 0.5, 0.25, -0.15)
    experiment = trial(x, effect, baseline=0.3 + 0.3 * x[:, 1])
    forest = lw.UpliftForest(
        n_estimators=30, max_depth=4, min_samples_leaf=300, max_features=3, **growth
    )
    forest.fit(experiment)
    assert np.abs(forest.predict_array(experiment) - effect).mean() < 0.04
    assert forest.importances()["feature"][0] == "column_0"


@pytest.mark.parametrize("goal", ["max", "min"])
def test_cts_finds_the_best_of_four_arms(goal, rng):
    x, arm = rng.random((12_000, 5)), rng.integers(0, 4, 12_000)
    y = rng.normal(x[np.arange(len(x)), arm], 0.3)
    forest = lw.UpliftForest("cts", 30, max_features=3).fit(
        x, y, treatment=arm, control=0, goal=goal
    )
    gains = (x[:, :4] - 0.5) * (1 if goal == "max" else -1)
    chosen = forest.recommend(x)["arm"].cast(pl.Int64).to_numpy()
    assert gains[np.arange(len(x)), chosen].mean() > 0.9 * gains.max(axis=1).mean()


def test_propensities_that_differ_by_row_remove_confounding(criterion, rng):
    hidden, x = rng.random(20_000), rng.random((20_000, 2))
    chance = 0.15 + 0.7 * hidden
    arm = rng.random(len(x)) < chance
    y = rng.random(len(x)) < 0.1 + 0.7 * hidden + 0.1 * arm

    def mean_effect(propensity):
        forest = lw.UpliftForest(criterion, 10).fit(x, y, treatment=arm, propensity=propensity)
        return forest.predict_array(x).mean()

    assert mean_effect(chance) == pytest.approx(0.1, abs=0.025)
    assert mean_effect("constant") > 0.24


def test_a_category_is_split_as_a_set(criterion, trial, rng):
    level = rng.choice(list("abcdefgh"), 8000)
    helped = np.isin(level, list("adeh"))
    experiment = trial({"level": level}, np.where(helped, 0.3, -0.3))
    assert np.array_equal(stump(criterion).fit(experiment).predict_array(experiment) > 0, helped)


def test_a_noise_category_of_200_levels_does_not_crowd_out_a_real_feature(criterion, trial, rng):
    real, noise = rng.random(6000), [f"shop {n}" for n in rng.integers(0, 200, 6000)]
    experiment = trial({"noise": noise, "real": real}, np.where(real > 0.5, 0.09, -0.09))
    assert stump(criterion).fit(experiment).importances().row(0) == ("real", 1.0)


def test_thousands_of_levels_are_pooled_and_the_common_ones_still_count(trial, rng):
    common = rng.random(20_000) < 0.3
    shop = [f"shop {n}" for n in np.where(common, -1, rng.integers(0, 3000, len(common)))]
    experiment = trial({"shop": shop}, np.where(common, 0.4, -0.1))
    effects = stump().fit(experiment).predict_array(experiment)
    assert effects[common].mean() > 0.35
    assert effects[~common].mean() < -0.05


@pytest.mark.parametrize("like", [0.1, 0.9])
def test_missing_values_go_with_the_rows_that_they_resemble(criterion, like, trial, rng):
    x, missing = rng.random(5000), rng.random(5000) < 0.2
    effect = np.where(np.where(missing, like, x) > 0.5, 0.3, -0.3)
    tree = stump(criterion).fit(trial({"x": np.where(missing, np.nan, x)}, effect))
    gap, same, other = tree.predict_array(pl.DataFrame({"x": [None, like, 1 - like]}))
    assert gap == same != other


@pytest.mark.parametrize(
    "values",
    [
        pl.Series([2**62, 2**62 + 1]),
        pl.Series([2**64 - 2, 2**64 - 1], dtype=pl.UInt64),
        pl.Series([17 * 10**17, 17 * 10**17 + 1]).cast(pl.Datetime("ns")),
        pl.Series([1e308, np.inf]),
        pl.Series([-np.inf, -1e308]),
        pl.Series([None, 3.0]),
    ],
    ids=["int64", "uint64", "nanoseconds", "infinity", "minus infinity", "missing"],
)
def test_neighbouring_and_extreme_values_are_told_apart(values, trial, rng):
    which = rng.integers(0, 2, 1000)
    tree = stump().fit(trial({"x": values.gather(which)}, 0.6 * which - 0.3))
    assert tree.predict_array(values.to_frame("x")) == pytest.approx([-0.3, 0.3], abs=0.12)


def test_a_control_without_conversions_does_not_hide_the_obvious_split(criterion, trial, rng):
    x = rng.integers(0, 10, (4000, 3))
    experiment = trial(x, 0.5 * (x[:, 1] > 4), baseline=0)
    effects = stump(criterion).fit(experiment).predict_array(experiment)
    assert np.array_equal(effects > 0.25, x[:, 1] > 4)


def test_honest_leaves_do_not_flatter_noise_and_adaptive_ones_do(trial, rng):
    def squared_z(honest, experiment):
        """Near 1 if the leaves' effects are plain noise around 0."""
        leaves = lw.UpliftTree("euclidean", 3, 40, honest=honest).fit(experiment).rules()
        return (leaves["uplift_1"] ** 2 * leaves["rows"]).mean()

    noise = [trial(rng.random((2000, 10)), 0, baseline=0.5) for _ in range(15)]
    assert np.mean([squared_z(True, each) for each in noise]) == pytest.approx(1, abs=0.4)
    assert np.mean([squared_z(False, each) for each in noise]) > 3


def test_an_arm_of_five_rows_neither_stunts_trees_nor_breaks_them(growth, rng):
    x, arm = rng.random((4000, 2)), rng.integers(0, 2, 4000)
    arm[:5] = 2
    effect = np.where(x[:, 0] > 0.5, 0.3, -0.3)
    y = rng.random(len(x)) < 0.4 + effect * (arm == 1)
    y[:5] = [1, 0, 0, 0, 0]
    inherits_means = pytest.warns(lw.LiftwoodWarning, match="'2' has fewer rows than a tree")
    with inherits_means if growth["criterion"] == "cts" else nullcontext():
        forest = lw.UpliftForest(n_estimators=20, max_depth=8, min_samples_leaf=100, **growth)
        forest.fit(x, y, treatment=arm, control=0)
    effects = forest.predict_array(x)
    assert np.isfinite(effects).all()
    assert np.corrcoef(effects[:, 0], effect)[0, 1] > 0.9


@pytest.mark.parametrize("criterion", ["causal", "cts", "euclidean", "significance"])
def test_effects_are_in_the_outcomes_own_units(criterion, rng):
    x, arm = rng.random((2000, 3)), rng.integers(0, 2, 2000)
    y = rng.normal(arm * (x[:, 0] - 0.5))

    def effects(outcomes):
        return lw.UpliftForest(criterion, 5).fit(x, outcomes, treatment=arm).predict_array(x)

    assert effects(1e6 + 250 * y) == pytest.approx(250 * effects(y), abs=1e-6)
    assert effects(1e-20 * y) * 1e20 == pytest.approx(effects(y), abs=1e-9)


def test_rows_of_weight_zero_add_nothing(criterion, rng):
    x, arm, y = rng.integers(0, 9, (2000, 3)), rng.integers(0, 2, 2000), rng.integers(0, 2, 2000)
    weight = rng.integers(0, 3, 2000)

    def effects(outcomes):
        tree = lw.UpliftTree(criterion).fit(x, outcomes, treatment=arm, weight=weight)
        return tree.predict_array(x)

    assert effects(np.where(weight == 0, 1 - y, y)) == pytest.approx(effects(y), abs=1e-12)


def test_a_constant_outcome_has_no_effect(criterion, trial, rng):
    experiment = trial(rng.random((500, 2)), 0, baseline=0)
    with pytest.warns(lw.LiftwoodWarning, match="the same in every row"):
        forest = lw.UpliftForest(criterion, 3).fit(experiment)
    assert not forest.predict_array(experiment).any()
    assert not forest.feature_importances_.any()


def hillstrom(folder, outcome, exclude):
    roles = {"treatment": "segment", "control": "No E-Mail", "outcome": outcome}
    return lw.Experiment(folder / "hillstrom.csv", exclude=exclude, **roles)


def test_hillstrom(criterion, public_data):
    experiment = hillstrom(public_data, "visit", ["conversion", "spend"])
    scores = lw.UpliftForest(criterion).fit(experiment).predict(experiment.frame, keep="womens")
    assert scores["uplift_Mens E-Mail"].mean() == pytest.approx(0.0766, abs=0.005)
    assert scores["uplift_Womens E-Mail"].mean() == pytest.approx(0.0452, abs=0.005)
    others, buyers = scores.group_by("womens").mean().sort("womens")["uplift_Womens E-Mail"]
    assert buyers > others + 0.02


def test_a_feature_measured_after_treatment_is_refused(public_data):
    with pytest.raises(lw.LiftwoodError, match="'visit' predicts"):
        lw.UpliftForest().fit(hillstrom(public_data, "spend", ["conversion"]))


def test_observational_data_is_refused_unless_the_user_insists(public_data):
    rows = pl.read_parquet(public_data / "ihdp.parquet").partition_by("replication")[0]
    roles = {"treatment": "treatment", "outcome": "y", "features": [f"x{n + 1}" for n in range(25)]}
    with pytest.raises(lw.LiftwoodError, match="propensity"):
        lw.UpliftForest().fit(rows, **roles)
    forest = lw.UpliftForest(min_samples_leaf=20)
    assert forest.fit(rows, propensity="constant", **roles).arms_ == ["0", "1"]
