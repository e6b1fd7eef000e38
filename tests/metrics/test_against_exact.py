"""The engine against the definitions, in exact fractions."""

from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from liftwood import metrics
from liftwood.errors import LiftwoodError

SCORES = st.sampled_from([-np.inf, -1.0, -0.0, 0.0, 5e-324, 1.0, np.inf]) | st.floats(-2, 2)


@st.composite
def cases(draw):
    arms = [0, 1, *draw(st.lists(st.integers(0, 2), max_size=14))]

    def column(values):
        return draw(st.lists(values, min_size=len(arms), max_size=len(arms)))

    outcomes = draw(st.sampled_from([st.integers(0, 1), st.integers(-9, 9)]))
    columns = {"w": arms, "score": column(SCORES), "y": column(outcomes)}
    options = {"control": 0, "goal": draw(st.sampled_from(["max", "min"]))}
    if draw(st.booleans()):
        weights = column(st.integers(0, 4))
        options["weight"] = [k or int(arms.index(arms[i]) == i) for i, k in enumerate(weights)]
    if draw(st.booleans()):
        columns["p"] = column(st.sampled_from([0.125, 0.25, 0.5]))
        options["propensity"] = {1: "p"} | ({2: 0.25} if 2 in arms else {})
    return columns, options


def exact_weights(columns, options):
    arms = columns["w"]
    chances = [Fraction(arms.count(arm), len(arms)) for arm in arms]
    if "p" in columns:
        other = Fraction(2 in arms, 4)
        treated = map(Fraction, columns["p"])
        chances = [(1 - p - other, p, other)[arm] for arm, p in zip(arms, treated, strict=True)]
    weights = options.get("weight", [1] * len(arms))
    return [weight / chance for weight, chance in zip(weights, chances, strict=True)]


def exact_blocks(columns, options):
    """Lists of (arm, outcome, weight), best score first."""
    rows = zip(columns["w"], columns["y"], exact_weights(columns, options), strict=True)
    blocks = {}
    for score, row in zip(columns["score"], rows, strict=True):
        if row[0] < 2 and row[2]:
            blocks.setdefault(score, []).append(row)
    return [blocks[score] for score in sorted(blocks, reverse=options["goal"] == "max")]


def weight_of(rows, arms=(0, 1)):
    return sum(weight for arm, _, weight in rows if arm in arms)


def lift_of(rows):
    totals = [weight_of(rows, [arm]) for arm in (0, 1)]
    if not all(totals):
        return None
    return sum((2 * arm - 1) * outcome * weight / totals[arm] for arm, outcome, weight in rows)


@settings(max_examples=100)
@given(cases())
def test_curves_and_areas(build, case):
    experiment, blocks = build(case[0], **case[1]), exact_blocks(*case)
    everyone = [row for block in blocks for row in block]
    for curve, area, reach in [
        (metrics.qini_curve, metrics.qini, [1]),
        (metrics.uplift_curve, metrics.auuc, [0, 1]),
    ]:
        points, seen = [(0, 0)], []
        for block in blocks:
            seen += block
            if (lift := lift_of(seen)) is not None:
                gain = int(experiment.sign) * lift * weight_of(seen, reach)
                share = weight_of(seen) / weight_of(everyone)
                points.append((share, gain / weight_of(everyone, reach)))
        under = sum((q1 - q0) * (h0 + h1) / 2 for (q0, h0), (q1, h1) in pairwise(points))
        found = curve(experiment, "score", 1).select("share", "gain").to_numpy()
        np.testing.assert_allclose(found, np.array(points, dtype=float), atol=1e-12)
        expected = float(under - points[-1][1] / 2)
        assert area(experiment, "score", 1).value == pytest.approx(expected, abs=1e-12)


@settings(max_examples=100)
@given(cases(), st.integers(1, 10))
def test_uplift_at(build, case, tenths):
    experiment, blocks = build(case[0], **case[1]), exact_blocks(*case)
    left, top = Fraction(tenths, 10) * sum(map(weight_of, blocks)), []
    for block in blocks:
        part = min(1, left / weight_of(block))
        top += [(arm, outcome, weight * part) for arm, outcome, weight in block]
        left -= part * weight_of(block)
    if lift_of(top) is None:
        with pytest.raises(LiftwoodError, match="larger share"):
            metrics.uplift_at(experiment, "score", tenths / 10, 1)
    else:
        found = metrics.uplift_at(experiment, "score", tenths / 10, 1)
        assert found.value == pytest.approx(float(lift_of(top)), abs=1e-10)


@given(cases())
def test_policy_value(build, case):
    columns, options = case
    policy = [0, *(int(score > 0) for score in columns["score"][1:])]
    rows = zip(policy, columns["w"], columns["y"], exact_weights(*case), strict=True)
    matched = [(outcome, weight) for given, got, outcome, weight in rows if given == got]
    expected = sum(y * weight for y, weight in matched) / sum(weight for _, weight in matched)
    found = metrics.policy_value(build(columns, **options), policy)
    assert found.value == pytest.approx(float(expected), abs=1e-12)


def test_a_ranking_of_many_buckets_matches_running_sums(build):
    random, rows = np.random.default_rng(0), 150_000
    score, w, y = random.normal(size=rows), np.arange(rows) % 2, random.exponential(size=rows)
    experiment = build({"w": w, "y": y})
    order = np.argsort(-score)
    (n0, y0), (n1, y1) = (
        (np.cumsum(w[order] == arm), np.cumsum((y * (w == arm))[order])) for arm in (0, 1)
    )
    seen = (n0 > 0) & (n1 > 0)
    lift = y1[seen] / n1[seen] - y0[seen] / n0[seen]
    share, gain = np.append(0, (n0 + n1)[seen] / rows), np.append(0, lift * n1[seen] / n1[-1])
    np.testing.assert_allclose(metrics.qini_curve(experiment, score)["gain"], gain, atol=1e-10)
    area = np.trapezoid(gain, share) - gain[-1] / 2
    assert metrics.qini(experiment, score).value == pytest.approx(area, abs=1e-10)
    top = lift[(n0 + n1)[seen] == 105_000][0]
    assert metrics.uplift_at(experiment, score, 0.7).value == pytest.approx(top, abs=1e-10)
