import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import liftwood as lw


def error(model, rows):
    truth = rows.frame.select("^true_uplift.*$").to_numpy()
    return np.sqrt(np.mean((model.predict_array(rows).reshape(truth.shape) - truth) ** 2))


@pytest.fixture(scope="module")
def train(campaign, on_spark):
    return on_spark(campaign.frame)


def test_the_merged_forest_is_an_ordinary_model(
    train, roles, campaign, held_out, local_forest, small_sample, tmp_path
):
    forest = lw.UpliftForest(n_estimators=49)
    assert lw.spark.fit(forest, train, id="customer_id", shards=3, **roles) is forest
    assert (len(forest.leaf_counts_), forest.arms_) == (49, campaign.arms)
    assert error(forest, held_out) < 1.1 * error(local_forest, held_out)

    binning = forest.fitted_.predictor.binning
    bins = binning.matrix(campaign.frame, len(campaign), 1).T[: len(campaign.features)]
    counts = [np.bincount(feature, minlength=256) for feature in bins]
    assert np.array_equal(forest.fitted_.bin_counts, counts)

    forest.save(tmp_path / "forest.lw")
    loaded = lw.load(tmp_path / "forest.lw")
    assert loaded.predict_interval(held_out).equals(forest.predict_interval(held_out))
    assert lw.evaluate(loaded, held_out).qini["discount"].low > 0
    outcomes = loaded.predict_outcomes(held_out)["outcome_control"]
    control = campaign.frame.filter(offer="control")["purchased"]
    assert outcomes.mean() == pytest.approx(control.mean(), abs=0.01)
    with pytest.raises(lw.LiftwoodError, match="training ids"):
        lw.evaluate(loaded, campaign.split(test_share=0.5)[1])

    # With ids, neither the partitions nor the order of the rows matter.
    twin = lw.UpliftForest(n_estimators=49)
    lw.spark.fit(twin, train.repartition(3), id="customer_id", shards=3, **roles)
    assert np.array_equal(twin.predict_array(held_out), forest.predict_array(held_out))


def test_rows_without_ids_are_recognised(train, roles, campaign, held_out, on_spark, small_sample):
    forest = lw.spark.fit(lw.UpliftForest("kl", 8), train, shards=2, **roles)
    with pytest.raises(lw.LiftwoodError, match="fitted on some or all"):
        lw.evaluate(forest, lw.Experiment(campaign.frame, **roles))
    leaky = pl.concat([held_out.frame, campaign.frame.tail(1_500)])
    with pytest.raises(lw.LiftwoodError, match="training rows that it remembers"):
        lw.spark.evaluate(forest, on_spark(leaky), shards=2)


def test_roles_reach_every_shard(on_spark):
    """Few distinct rows, a text outcome to lower, weights, clusters and confounding."""
    rng, rows = np.random.default_rng(0), 30_000
    x, heavy = rng.integers(0, 2, (2, rows))
    chance = np.where(heavy, 0.7, 0.3)
    arm = rng.random(rows) < chance
    lost = rng.random(rows) < 0.3 + 0.4 * heavy - 0.4 * arm * x * heavy
    frame = pl.DataFrame(
        {
            "x.1": x,
            "arm": arm,
            "fate": np.where(lost, "left", "stayed"),
            "p": chance,
            "w": 1 + 2 * heavy,
            "town": rng.integers(0, 3_000, rows),
        }
    )
    forest = lw.spark.fit(
        lw.UpliftForest("euclidean", 8, honest=True),
        on_spark(frame),
        **{"treatment": "arm", "outcome": "fate", "positive": "left", "goal": "min"},
        **{"exclude": [], "propensity": {True: "p"}, "weight": "w", "cluster": "town"},
        shards=4,
    )
    both = pl.DataFrame({"x.1": [0, 1]})
    assert forest.predict_array(both) == pytest.approx([0, -0.3], abs=0.03)
    assert forest.recommend(both)["arm"][1] == "true"


@pytest.mark.filterwarnings("ignore:.*Overlap is poor")
def test_confounding_is_refused_unless_propensities_are_estimated(on_spark, small_sample):
    confounded = lw.datasets.make_nie_wager("C", 12_000)
    rows, forest = on_spark(confounded.frame), lw.UpliftForest(n_estimators=16)
    roles = {"treatment": "treatment", "outcome": "y", "features": ["x1", "x2", "x3"]}
    with pytest.raises(lw.LiftwoodError, match=r"sample of .* 12,000 rows.*not look randomised"):
        lw.spark.fit(forest, rows, **roles)
    with pytest.warns(lw.LiftwoodWarning, match="In shard 1 of 2: Overlap is poor") as caught:
        lw.spark.fit(forest, rows, propensity="estimate", shards=2, **roles)
    assert sum("Overlap" in str(each.message) for each in caught) == 1
    assert forest.predict_array(confounded).mean() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"control": "nobody"}, "control 'nobody' is not in.*'free_shipping'"),
        (
            {"purchased": "if(customer_id % 8000 = 0, double('nan'), purchased)"},
            {},
            r"outcome column 'purchased' is missing \(null or NaN\) in 3 of 24,000 rows",
        ),
        (
            {"w": "if(customer_id % 24000 = 1, -1, 1)"},
            {"weight": "w", "shards": 2},
            "In shard . of 2: The weight column 'w' is negative in 1 of",
        ),
        (
            {"age": "if(customer_id % 24000 = 1, 'old', string(age))"},
            {},
            "'age' as numbers, but here it has the text 'old'",
        ),
        (
            {"offer": "if(customer_id % 8000 = 0, 'rare', offer)"},
            {"shards": 2},
            "too few rows or clusters of 'rare'",
        ),
        (
            {"person": "customer_id % 100", "town": "customer_id % 7"},
            {"id": "person", "cluster": "town"},
            "in several clusters",
        ),
        ({"offer": "customer_id"}, {}, "at most 64 arms"),
    ],
)
def test_bad_rows_are_refused_wherever_they_lie(
    train, roles, small_sample, change, options, message
):
    from pyspark.sql.functions import expr

    rows = train.withColumns({name: expr(sql) for name, sql in change.items()})
    forest = lw.UpliftForest("kl", 2)
    with pytest.raises(lw.LiftwoodError, match=message):
        lw.spark.fit(forest, rows, **roles | options)
    assert not hasattr(forest, "arms_")


def test_bad_arguments_are_refused_before_the_rows_are_read(train, roles):
    from pyspark.sql.functions import array

    forest, estimated = lw.UpliftForest(n_estimators=6), {"propensity": "estimate"}
    for message, model, rows, options in [
        ("not a XLearner", lw.XLearner(), train, {}),
        ("not a UpliftTree", lw.UpliftTree(), train, {}),
        ("enough for 3 shards, not 4", forest, train, {"shards": 4}),
        ("shards must be", forest, train, {"shards": 0}),
        ("Say which columns", forest, train, {"features": None}),
        ("cannot be a feature too", forest, train, {"features": ["purchased"]}),
        ("outcome column 'sales' is not", forest, train, {"outcome": "sales"}),
        ("weight= must be the name", forest, train, {"weight": np.ones(3)}),
        ("propensity= must be the name", forest, train, {"propensity": {"discount": [0.3]}}),
        ("features alone", forest, train, estimated | {"confounders": "customer_id"}),
        ("goal must be", forest, train, {"goal": "up"}),
        ("'age' has type List", forest, train.withColumn("age", array("age")), {}),
        ("no rows", forest, train.limit(0), {}),
    ]:
        with pytest.raises(lw.LiftwoodError, match=message):
            lw.spark.fit(model, rows, **roles | options)


def test_the_example_of_the_docs_runs(session, tmp_path, monkeypatch):
    page = Path(__file__).parents[2] / "docs" / "spark.md"
    examples = re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(examples), names)
    assert names["result"].qini["discount"].low > 0
    assert {row.arm for row in names["offers"].collect()} == set(names["forest"].arms_)
