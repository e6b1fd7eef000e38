"""The metrics, the SKEW split and the simulator."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as theirs

from liftwood import LiftwoodError
from liftwood.embeddings import auc, mse_lift, ndcg, nll_lift, simulate, skew_split


def test_metrics_match_scikit_learn_with_tied_scores():
    random = np.random.default_rng(0)
    chances = random.integers(1, 6, size=(40, 12)) / 6
    hits = (random.random(chances.shape) < chances).astype(int)
    hits[0] = 0
    order = random.permutation(hits.size)
    rewards, scores, users = (it.ravel()[order] for it in (hits, chances, np.arange(40).repeat(12)))
    assert auc(rewards, scores) == pytest.approx(theirs.roc_auc_score(rewards, scores))
    assert mse_lift(rewards, scores) == pytest.approx(theirs.r2_score(rewards, scores))
    assert nll_lift(rewards, scores) == pytest.approx(theirs.d2_log_loss_score(rewards, scores))
    for k in (1, 5, 50):
        expected = theirs.ndcg_score(hits[1:], chances[1:], k=k)
        assert ndcg(rewards, scores, users, k) == pytest.approx(expected)


def test_evaluate_gives_the_metrics_of_the_predictions(small, model):
    found, pair = model.evaluate(small.test, k=3), (small.test["reward"], model.predict(small.test))
    expected = {"mse_lift": mse_lift(*pair), "nll_lift": nll_lift(*pair), "auc": auc(*pair)}
    expected |= {"ndcg": ndcg(*pair, small.test["user"], 3), "rows": 300, "k": 3}
    assert found.to_dict() == pytest.approx(expected)
    assert f"{found.auc:.4f}" in str(found)


@pytest.mark.parametrize(
    ("metric", "values", "message"),
    [
        (auc, ([1, 1], [0, 1]), "rewards that differ"),
        (auc, ([1, 5], [0, 1]), "0 and 1"),
        (auc, ([0, 1], [0, np.nan]), "prediction"),
        (mse_lift, ([0, 1], [0]), "predictions"),
        (mse_lift, ([], []), "at least one row"),
        (nll_lift, ([0, 1], [0, 2]), "needs probabilities"),
        (ndcg, ([-1, 1], [0, 1], [7, 7]), "never negative"),
    ],
)
def test_metrics_refuse(metric, values, message):
    with pytest.raises(LiftwoodError, match=message):
        metric(*values)


def test_the_skew_split_evens_out_items_and_loses_no_event():
    counts = np.array([40_000, 20_000, 10_000, 10_000, 1_000])
    events = pl.DataFrame({"film": np.arange(5).repeat(counts)}).with_row_index()
    split = skew_split(events, item="film")
    assert pl.concat(split).sort("index").equals(events)
    assert [len(it) / len(events) for it in split] == pytest.approx([0.6, 0.1, 0.1, 0.2], abs=0.01)
    # The rarest item gives 90% of its events, and the others share the rest of the 30% equally.
    pooled = np.bincount(pl.concat([split.uniform, split.test])["film"])
    assert pooled == pytest.approx([(0.3 * 81_000 - 900) / 4] * 4 + [900], rel=0.04)
    assert skew_split(events, item="film").test.equals(split.test)
    assert not skew_split(events, item="film", random_state=1).test.equals(split.test)
    with pytest.raises(LiftwoodError, match="must add up"):
        skew_split(events, item="film", test_share=0.85)


@pytest.mark.parametrize("ratings", [False, True])
def test_uniform_rewards_follow_the_truth_and_logged_ones_stray(ratings):
    world = simulate(50, 20, 40_000, 40_000, 0, ratings=ratings, distortion=1)
    truth = world.expected_rewards(world.uniform)
    assert np.polyfit(truth, world.uniform["reward"], 1) == pytest.approx([1, 0], abs=0.03)
    assert world.logged["reward"].mean() > world.expected_rewards(world.logged).mean() + 0.05
    assert np.bincount(world.uniform["item"]) == pytest.approx([2000] * 20, rel=0.1)


def test_skew_and_targeting_shape_the_log():
    plain, targeted = (simulate(50, 20, 40_000, 0, 0, targeting=it) for it in (0, 3))
    shares = 1 / np.arange(1, 21)
    found = np.sort(np.bincount(plain.logged["item"]))[::-1] / 40_000
    assert found == pytest.approx(shares / shares.sum(), abs=0.01)
    means = [world.expected_rewards(world.logged).mean() for world in (plain, targeted)]
    assert means[1] > means[0] + 0.05
