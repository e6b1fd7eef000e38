"""Each argument changes the result, or is refused."""

import numpy as np
import polars as pl
import pytest

import liftwood as lw
from liftwood.models.grown import CRITERIA

DIVERGENCES = {"kl", "chi2", "euclidean"}
#: Another value than the default, and the criteria that take the argument.
CHANGES = {
    "n_estimators": (4, CRITERIA),
    "max_depth": (1, CRITERIA),
    "min_samples_leaf": (300, CRITERIA),
    "max_features": (1, CRITERIA),
    "max_samples": (0.3, CRITERIA),
    "single_feature_chance": (0.7, CRITERIA),
    "max_bins": (3, CRITERIA),
    "honest": (True, set(CRITERIA) - {"causal"}),
    "min_child_share": (0.45, CRITERIA),
    "random_state": (1, CRITERIA),
    "min_samples_treatment": (150, DIVERGENCES | {"significance", "causal"}),
    "min_split": (150, {"cts"}),
    "n_reg": (50, {"cts"}),
    "control_weight": (1.0, DIVERGENCES),
    "normalize": (False, DIVERGENCES),
    "honest_share": (0.3, {"causal"}),
}


def effects(experiment, **settings):
    sizes = {"n_estimators": 3, "max_depth": 8, "min_samples_leaf": 100, "max_features": "sqrt"}
    forest = lw.UpliftForest(**sizes | settings)
    return forest.fit(experiment).predict_array(experiment)


def test_every_argument_is_covered():
    elsewhere = {"criterion", "bootstrap", "n_jobs", "progress"}
    assert lw.UpliftForest().get_params().keys() == CHANGES.keys() | elsewhere
    assert lw.UpliftTree().get_params().keys() < lw.UpliftForest().get_params().keys()


def test_each_argument_changes_the_result_or_is_refused(criterion, campaign):
    usual = effects(campaign, criterion=criterion)
    changes = CHANGES | {"bootstrap": (criterion != "cts", CRITERIA)}
    if criterion == "causal":
        del changes["honest"], changes["bootstrap"]  # It has no choice: see the wrong values.
    for name, (value, criteria) in changes.items():
        settings = {"criterion": criterion, name: value}
        if criterion in criteria:
            assert not np.allclose(effects(campaign, **settings), usual), name
        else:
            with pytest.raises(lw.LiftwoodError, match=f"{name} does nothing"):
                effects(campaign, **settings)


def test_each_criterion_is_its_own(campaign):
    found = {effects(campaign, criterion=name, bootstrap=False).tobytes() for name in CRITERIA}
    assert len(found) == len(CRITERIA)


def test_honest_share_is_the_share_of_rows_in_the_leaves(campaign):
    tree = lw.UpliftTree(honest=True, honest_share=0.25).fit(campaign)
    assert tree.rules()["rows"].sum() == pytest.approx(len(campaign) / 4, abs=2)


@pytest.mark.parametrize(("given", "count"), [("sqrt", 4), ("log2", 4), (0.5, 6), (None, 11)])
def test_ways_to_give_max_features(given, count, campaign):
    assert np.array_equal(
        effects(campaign, max_features=given), effects(campaign, max_features=count)
    )


def test_depth_counts_splits_and_leaves_keep_their_size(campaign):
    for depth in (0, 1, 2):
        tree = lw.UpliftTree("significance", depth, min_samples_leaf=5).fit(campaign)
        assert max(rule.count(" and ") for rule in tree.rules()["rule"]) < max(depth, 1)
        assert tree.leaf_counts_ == [2**depth]
    sizes = lw.UpliftTree("euclidean", None, min_samples_leaf=70).fit(campaign).rules()["rows"]
    assert 70 <= sizes.min() < 80


@pytest.mark.parametrize(
    "wrong",
    [
        {"criterion": "gini"},
        {"n_estimators": 0},
        {"max_depth": -1},
        {"max_depth": 2.5},
        {"min_samples_leaf": 0.1},
        {"max_features": 0},
        {"max_features": 1.5},
        {"max_features": "half"},
        {"max_samples": 0},
        {"max_bins": 256},
        {"n_reg": float("nan"), "criterion": "cts"},
        {"control_weight": 2, "criterion": "kl"},
        {"honest": False, "criterion": "causal"},
        {"bootstrap": True, "criterion": "causal"},
        {"max_samples": 0.6, "criterion": "causal"},
        {"honest": "yes"},
        {"honest_share": 1, "honest": True},
        {"bootstrap": True, "honest": True},
        {"min_child_share": 0.5},
        {"single_feature_chance": -0.1},
        {"random_state": None},
        {"n_jobs": 0},
        {"progress": "on"},
    ],
    ids=str,
)
def test_a_wrong_value_is_refused_by_name(wrong, campaign):
    with pytest.raises(lw.LiftwoodError, match=next(iter(wrong))):
        lw.UpliftForest(**wrong).fit(campaign)


def test_control_weight_needs_several_treated_arms(trial, rng):
    with pytest.raises(lw.LiftwoodError, match="control_weight does nothing with one treated arm"):
        lw.UpliftTree("kl", control_weight=0.3).fit(trial(rng.random((300, 2)), 0.1))


@pytest.mark.parametrize("criterion", ["kl", "chi2"])
@pytest.mark.parametrize(("values", "fix"), [((0, 0, 19.9, 5), "euclidean"), ((1, 2), "positive=")])
def test_other_outcomes_are_never_turned_into_0_and_1(criterion, values, fix, rng):
    x, y, arm = rng.random((300, 2)), rng.choice(values, 300), rng.integers(0, 2, 300)
    with pytest.raises(lw.LiftwoodError, match=f"outcome of 0 and 1.*{fix}"):
        lw.UpliftForest(criterion).fit(x, y, treatment=arm)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pl.Series("note", [f"person {n}" for n in range(300)]), "'note'"),
        (pl.Series("arm", [2] + [0, 1] * 149 + [0]), "'2'.* one row"),
        (pl.Series("arm", [0] * 300), "one arm only"),
        (pl.Series("y", [None] * 3 + [1] * 297), "3"),
    ],
    ids=["an id", "an arm of one row", "one arm", "null outcomes"],
)
def test_what_cannot_be_learnt_from_is_refused(column, message, trial, rng):
    rows = trial(rng.random((300, 2)), 0.1).frame.with_columns(column)
    with pytest.raises(lw.LiftwoodError, match=message):
        lw.UpliftTree().fit(rows, treatment="arm", control=0, outcome="y", exclude=[])


def test_an_experiment_too_small_to_split_says_so(trial, rng):
    experiment = trial(rng.random((150, 2)), 0.2)
    with pytest.warns(lw.LiftwoodWarning, match="min_samples_leaf, which is 100"):
        tree = lw.UpliftTree("euclidean", min_samples_leaf=100).fit(experiment)
    control, treated = experiment.frame.group_by("arm").mean().sort("arm")["y"]
    assert tree.predict_array(experiment) == pytest.approx(treated - control)


def test_predict_array_refuses_an_arm_that_has_no_effect(campaign):
    tree = lw.UpliftTree().fit(campaign)
    for arm in ("control", "coupon"):
        with pytest.raises(lw.LiftwoodError, match="'discount', 'free_shipping'"):
            tree.predict_array(campaign, arm)


def test_an_array_with_a_column_too_many_is_refused():
    x = np.random.default_rng(0).random((400, 2))
    model = lw.TLearner().fit(x, x[:, 0], treatment=np.arange(400) % 2)
    with pytest.raises(lw.LiftwoodError, match="has 3 columns"):
        model.predict(np.column_stack([np.arange(400), x]))
