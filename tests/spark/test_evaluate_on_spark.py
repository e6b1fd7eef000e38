import json

import numpy as np
import polars as pl
import pytest

import liftwood as lw


def assert_close(found, expected, errors=0.03):
    """To a small part of the error, which is itself pooled over the shards."""
    assert found.value == pytest.approx(expected.value, abs=0.02 * expected.stderr)
    assert found.stderr == pytest.approx(expected.stderr, rel=errors)
    assert found.high - found.low == pytest.approx(expected.high - expected.low, rel=errors)


def assert_like_local(result, model, experiment, errors=0.03):
    scores, level = model.predict(experiment), {"level": result.level}
    for arm in experiment.arms[1:]:
        assert_close(result.qini[arm], lw.metrics.qini(experiment, scores, arm, **level), errors)
        assert_close(result.auuc[arm], lw.metrics.auuc(experiment, scores, arm, **level), errors)
    chosen = model.recommend(experiment)
    assert_close(result.policy_value, lw.metrics.policy_value(experiment, chosen, **level), errors)
    for arm in experiment.arms:
        assert_close(
            result.arm_value[arm], lw.metrics.policy_value(experiment, arm, **level), errors
        )
        share = np.average(chosen["arm"] == arm, weights=experiment.weights)
        assert result.recommended_share[arm] == pytest.approx(share)


def test_the_figures_are_the_local_ones(local_forest, held_out, on_spark, small_sample):
    result = lw.spark.evaluate(local_forest, on_spark(held_out.frame), id="customer_id", shards=3)
    assert_like_local(result, local_forest, held_out)
    local = lw.evaluate(local_forest, held_out, adjust=False)
    assert_close(result.average_effect["discount"], local.average_effect["discount"])
    assert result.policy_gain.value == pytest.approx(
        result.policy_value.value - result.arm_value["control"].value
    )
    assert result.uplift_curves["discount"].row(-1) == pytest.approx(
        (1, result.average_effect["discount"].value)
    )
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["rows"] == 16_000
    assert "discount against control" in str(result)


def test_ties_weights_propensities_clusters_and_a_goal_to_lower(on_spark):
    def simulate(seed, rows=12_000):
        rng, town = np.random.default_rng(seed), np.arange(rows) // 10
        x, shock = rng.standard_normal((2, rows // 10))[:, town]
        chance = rng.uniform(0.2, 0.8, rows // 10)[town]
        arm = (rng.random(rows // 10)[town] < chance).astype(int)
        y = shock - arm * x + rng.standard_normal(rows)
        columns = {"x": x, "arm": arm, "y": y, "p": chance, "w": rng.gamma(4, size=rows)}
        return pl.DataFrame(columns | {"town": town})

    design = {"propensity": {1: "p"}, "weight": "w", "cluster": "town"}
    roles = {"treatment": "arm", "outcome": "y", "features": "x", "goal": "min"}
    train, test = (lw.Experiment(simulate(seed), **roles | design) for seed in (0, 1))
    tree = lw.UpliftTree("euclidean").fit(train)
    result = lw.spark.evaluate(tree, on_spark(test.frame), shards=3, level=0.9)
    assert_like_local(result, tree, test, errors=0.06)
    exact = lw.metrics.qini(test, tree.predict(test)).value
    assert result.qini["1"].value == pytest.approx(exact, rel=1e-9)
    assert exact > 0


@pytest.mark.filterwarnings("ignore:Overlap is poor")
def test_estimated_propensities(on_spark):
    train, test = (lw.datasets.make_nie_wager("A", 6_000, seed) for seed in (0, 1))
    tree = lw.UpliftTree().fit(train)
    result = lw.spark.evaluate(tree, on_spark(test.frame), propensity="estimate")
    effect, truth = result.average_effect["1"], test.frame["true_uplift_1"].mean()
    naive = np.diff(test.frame.group_by("treatment").mean().sort("treatment")["y"])[0]
    assert abs(effect.value - truth) < 3 * effect.stderr < abs(naive - truth)


def test_a_local_model_knows_its_training_rows(local_forest, campaign, on_spark, small_sample):
    with pytest.raises(lw.LiftwoodError, match="its training rows"):
        lw.spark.evaluate(local_forest, on_spark(campaign.frame))
    sorted_rows = on_spark(campaign.frame.sort("offer").slice(4_000))
    with pytest.raises(lw.LiftwoodError, match="training ids"):
        lw.spark.evaluate(local_forest, sorted_rows, id="customer_id")


def test_another_question_is_refused(local_forest, held_out, on_spark):
    rows = on_spark(held_out.frame.head(500))
    for message, model, options in [
        ("fitted with goal='max'", local_forest, {"goal": "min"}),
        ("level must be", local_forest, {"level": 95}),
        ("not fitted", lw.UpliftForest(), {}),
        ("not a BoostedRegressor", lw.BoostedRegressor(), {}),
    ]:
        with pytest.raises(lw.LiftwoodError, match=message):
            lw.spark.evaluate(model, rows, **options)
