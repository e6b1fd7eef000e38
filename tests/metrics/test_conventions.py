import numpy as np
import pytest

from liftwood import metrics
from liftwood.errors import LiftwoodError

CONVENTIONS = ["scikit-uplift", "causalml"]


@pytest.mark.parametrize(
    ("metric", "convention", "expected"),
    [
        (metrics.qini, "scikit-uplift", 0.28),
        (metrics.auuc, "scikit-uplift", 0.225287),
        (metrics.qini, "causalml", 0.154545),
        (metrics.auuc, "causalml", 0.577818),
    ],
)
def test_the_libraries_numbers_whichever_way_the_goal_points(
    build, example, metric, convention, expected
):
    found = metric(build(example), "score", convention=convention)
    assert found.value == pytest.approx(expected, abs=5e-7)
    flipped = build(example | {"y": 1 - example["y"]}, goal="min")
    mirrored = metric(flipped, -example["score"], convention=convention)
    assert mirrored.value == pytest.approx(found.value)


@pytest.mark.parametrize("metric", [metrics.qini, metrics.auuc])
@pytest.mark.parametrize("convention", CONVENTIONS)
@pytest.mark.parametrize("goal", ["max", "min"])
def test_the_error_is_close_to_the_jackknifes(build, metric, convention, goal):
    random, groups = np.random.default_rng(1), 25
    score, w = random.random(5000), (random.random(5000) < 0.7) * 1
    y = (random.random(5000) < 0.1 + 0.7 * w * score**3) * 1
    columns = {"score": score, "w": w, "y": y, "group": np.arange(5000) % groups}
    found = metric(build(columns, goal=goal, cluster="group"), "score", convention=convention)
    without = [
        metric(build(kept, goal=goal), "score", convention=convention).value
        for group in range(groups)
        for kept in [{name: rows[columns["group"] != group] for name, rows in columns.items()}]
    ]
    assert found.stderr == pytest.approx(np.std(without) * np.sqrt(groups - 1), rel=0.04)


def test_ties_are_blocks_for_scikit_uplift_and_refused_for_causalml(build, example):
    assert metrics.qini(build(example), np.ones(10), convention="scikit-uplift").value == 0
    with pytest.raises(LiftwoodError, match="10 rows have only 9 different scores"):
        metrics.qini(build(example), np.minimum(example["score"], 0.9), convention="causalml")


@pytest.mark.parametrize("convention", CONVENTIONS)
def test_what_a_library_cannot_honour_is_refused(build, example, convention):
    varying = example["score"] / 2 + 0.2
    for experiment, message in [
        (build(example, weight=varying), "weights"),
        (build(example, propensity={1: varying}), "propensities"),
        (build(example | {"y": np.zeros(10)}), "divides by"),
    ]:
        with pytest.raises(LiftwoodError, match=message):
            metrics.qini(experiment, "score", convention=convention)


def test_revenue_and_unknown_conventions_are_refused(build, example):
    with pytest.raises(LiftwoodError, match="only outcomes of 0 and 1"):
        metrics.auuc(build(example | {"y": example["y"] + 1}), "score", None, "scikit-uplift")
    with pytest.raises(LiftwoodError, match="'scikit-uplift', 'causalml'"):
        metrics.auuc(build(example), "score", convention="sklift")
