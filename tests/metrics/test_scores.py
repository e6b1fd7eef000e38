from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest

from liftwood import metrics
from liftwood.errors import LiftwoodError, LiftwoodWarning
from liftwood.experiment import Experiment

AREAS = [metrics.qini, metrics.auuc]
EVERY_METRIC = [*AREAS, partial(metrics.uplift_at, share=0.3)]


def assert_same(found, expected):
    assert found.to_dict() == pytest.approx(expected.to_dict(), rel=1e-9)


def test_the_worked_example(build, example):
    assert metrics.auuc(build(example), "score").value == pytest.approx(0.044604, abs=5e-7)
    assert metrics.qini(build(example), "score").value == pytest.approx(0.071759, abs=5e-7)


def test_every_form_of_score_gives_the_same(build, example):
    experiment, score = build(example), example["score"]
    frame = pl.DataFrame({"id": -score, "uplift_1": score})
    steps = range(10, 0, -1)
    forms = [
        *(score, score.tolist(), score.astype(np.float32), score.astype(">f8"), score[:, None]),
        *(np.repeat(score, 2)[::2], pl.Series(score), pd.Series(score, index=steps)),
        *(frame, frame.lazy(), frame.to_pandas(), frame.to_arrow()),
        *(np.array(steps) + offset for offset in (2**62, -(2**62))),
        np.array([2**63 - 5 + step for step in steps], dtype=np.uint64),
        pl.Series([2**100 + step for step in steps], dtype=pl.Int128),
        pl.Series([Decimal(10**20 + step) for step in steps]),
    ]
    expected = metrics.qini(experiment, "score")
    assert [metrics.qini(experiment, form) for form in forms] == [expected] * len(forms)
    lazy = Experiment(pl.LazyFrame(example), treatment="w", outcome="y")
    assert metrics.qini(lazy, "score") == expected


@pytest.mark.parametrize("area", AREAS)
@pytest.mark.parametrize("constant", [[0.3, 0.3], [0.0, -0.0], [True, True]])
def test_a_constant_score_gives_exactly_zero(build, campaign, area, constant):
    experiment = build(campaign, weight=campaign["score"] + 1, goal="min")
    assert area(experiment, constant * 2000) == metrics.Estimate(0, 0, 0, 0)


@pytest.mark.parametrize("metric", EVERY_METRIC)
def test_row_order_does_not_matter_among_ties(build, campaign, metric):
    frame = pl.DataFrame(campaign).with_columns(pl.col("score").round())
    assert_same(metric(build(frame.sort("w", "y")), "score"), metric(build(frame), "score"))


def test_a_flipped_goal_keeps_areas_and_curves_but_effects_keep_their_sign(build, campaign):
    score = campaign["score"]
    less, more = build(campaign, goal="min"), build(campaign | {"y": -campaign["y"]})
    for area in AREAS:
        assert area(less, score) == area(more, -score)
        assert area(less, score).low > 0
    assert metrics.qini_curve(less, score).equals(metrics.qini_curve(more, -score))
    top = metrics.uplift_at(less, score, 0.3)
    assert top.value == -metrics.uplift_at(more, -score, 0.3).value
    assert top.high < 0


@pytest.mark.parametrize("area", AREAS)
@pytest.mark.parametrize("shift", [-0.5, 0, 0.5])
def test_the_average_effect_does_not_change_the_area(build, campaign, area, shift):
    shifted = build(campaign | {"y": campaign["y"] + shift * campaign["w"]})
    expected = area(build(campaign), "score").value
    assert area(shifted, "score").value == pytest.approx(expected, abs=0.003)
    assert area(shifted, -campaign["score"]).high < 0 < area(shifted, "score").low


@pytest.mark.parametrize("metric", EVERY_METRIC)
def test_weights_count_but_their_scale_does_not(build, campaign, metric):
    weight = np.exp(campaign["score"])
    weighted = metric(build(campaign, weight=weight), "score")
    assert_same(metric(build(campaign, weight=weight * 1e200), "score"), weighted)
    assert weighted.value != pytest.approx(metric(build(campaign), "score").value, rel=0.01)


@pytest.mark.parametrize("metric", [*EVERY_METRIC, lambda e, _: metrics.policy_value(e, 1)])
@pytest.mark.parametrize("role", ["cluster", "id"])
def test_copies_of_a_row_in_its_own_group_add_no_evidence(build, campaign, metric, role):
    frame = pl.DataFrame(campaign).with_row_index("person")
    once = metric(build(frame), "score")
    thrice = metric(build(pl.concat([frame] * 3), **{role: "person"}), "score")
    assert (thrice.value, thrice.stderr) == pytest.approx((once.value, once.stderr), rel=0.01)


def test_too_few_clusters_are_reported(build, campaign):
    with pytest.warns(LiftwoodWarning, match="'0', '1' come from fewer than 10 clusters of 'c'"):
        metrics.qini(build(campaign | {"c": np.arange(4000) % 4}, cluster="c"), "score")
    with pytest.raises(LiftwoodError, match="one cluster"):
        metrics.qini(build(campaign | {"c": np.zeros(4000)}, cluster="c"), "score")


def test_an_arm_is_judged_on_its_own_rows_and_its_own_column(build, campaign):
    frame = pl.DataFrame(campaign).with_columns(w=np.array(["none", "a", "b"])[np.arange(4000) % 3])
    experiment = build(frame, control="none")
    predictions = frame.select(uplift_a=-pl.col("score"), uplift_b="score")
    alone = metrics.qini(build(frame.filter(pl.col("w") != "a"), control="none"), "score")
    assert metrics.qini(experiment, predictions, "b").value == pytest.approx(alone.value)
    for arm in (None, "none"):
        with pytest.raises(LiftwoodError, match="arm=, from 'a', 'b'"):
            metrics.qini(experiment, predictions, arm)
    with pytest.raises(LiftwoodError, match="'c'"):
        metrics.qini(experiment, predictions, "c")


def test_the_level_sets_the_width(build, campaign):
    for level, quantile in [(0.95, 1.959964), (0.8, 1.281552)]:
        found = metrics.qini(build(campaign), "score", level=level)
        assert found.high - found.value == pytest.approx(quantile * found.stderr)
        assert found.value - found.low == pytest.approx(quantile * found.stderr)


@pytest.mark.parametrize(
    ("score", "message"),
    [
        (np.array([np.nan] * 3 + [1] * 7), "3 of 10 rows"),
        (pl.Series([None, np.nan] + [1.0] * 8), "2 of 10 rows"),
        ([None] * 10, "10 of 10 rows"),
        (np.ones(9), "9 values.* 10 rows"),
        (np.ones((10, 2)), r"\(10, 2\)"),
        (0.5, "one value for each row"),
        (None, "one value for each row"),
        (["high"] * 10, "must hold numbers"),
        ("scores", "'scores'"),
        (pl.DataFrame({"uplift_2": np.ones(10)}), "'uplift_1'"),
    ],
)
def test_unusable_scores_are_refused(build, example, score, message):
    with pytest.raises(LiftwoodError, match=message):
        metrics.qini(build(example), score)


def test_other_bad_arguments_are_refused(build, example):
    with pytest.raises(LiftwoodError, match="level"):
        metrics.qini(build(example), "score", level=95)
    for share in (0, 30):
        with pytest.raises(LiftwoodError, match="share must be"):
            metrics.uplift_at(build(example), "score", share)
    with pytest.raises(LiftwoodError, match="must be an Experiment"):
        metrics.qini(pl.DataFrame(example), "score")
    with pytest.raises(LiftwoodError, match="larger units"):
        metrics.qini(build(example | {"y": example["y"] * 1e300}), "score")
