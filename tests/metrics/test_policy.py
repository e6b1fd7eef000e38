import numpy as np
import polars as pl
import pytest

from liftwood import metrics
from liftwood.errors import LiftwoodError


@pytest.mark.parametrize("goal", ["max", "min"])
def test_one_arm_for_everyone_is_that_arms_mean(build, campaign, goal):
    for arm in (0, "1", np.int8(1)):
        outcomes = campaign["y"][campaign["w"] == int(arm)]
        found = metrics.policy_value(build(campaign, goal=goal), arm)
        assert found.value == pytest.approx(outcomes.mean())
        assert found.stderr == pytest.approx(outcomes.std() / np.sqrt(len(outcomes)), rel=1e-3)


def test_every_form_of_policy_gives_the_same(build, campaign):
    codes = (campaign["score"] > 0) * 1
    names = pl.Series("arm", codes).cast(pl.String)
    experiment = build(campaign | {"offer": codes})
    forms = [codes * 1.0, codes.tolist(), names, names.cast(pl.Categorical), "offer"]
    forms += [names.to_frame(), names.cast(pl.Enum(["1", "0"])).to_frame().lazy()]
    expected = metrics.policy_value(experiment, codes)
    assert [metrics.policy_value(experiment, form) for form in forms] == [expected] * len(forms)
    assert expected.low > max(metrics.policy_value(experiment, arm).high for arm in (0, 1))


def test_a_constant_added_to_the_outcome_only_moves_the_value(build, campaign):
    before, after = (
        metrics.policy_value(build(campaign | {"y": y}), (campaign["score"] > 0) * 1)
        for y in (campaign["y"], campaign["y"] + 1000)
    )
    assert (after.value - 1000, after.stderr) == pytest.approx((before.value, before.stderr))


def test_unusable_policies_are_refused(build, example):
    experiment = build(example | {"1": example["w"]})
    for arms, message in [
        ("letter", "no arm 'letter'.*'0', '1'"),
        ([0] * 9 + [2], "no arm 2"),
        ([0] * 8 + [None] * 2, "2 of 10 rows"),
        ([0, 1], "2 values"),
        (pl.DataFrame(example), "'arm'"),
        (1 - example["w"], "No row got the arm"),
        ("1", "both an arm and a column"),
    ]:
        with pytest.raises(LiftwoodError, match=message):
            metrics.policy_value(experiment, arms)


def test_the_best_arm_follows_the_goal_and_ties_go_to_the_earlier_arm():
    effects = np.array([[1, 2], [2, 1], [-1, -2], [0, -0.0], [1, 1], [-1, 0]])
    assert metrics.best_arms(effects, 1).tolist() == [2, 1, 0, 0, 1, 0]
    assert metrics.best_arms(effects, -1).tolist() == [0, 0, 2, 0, 0, 1]
    assert metrics.best_arms(effects[:0], 1).dtype == np.uint8
