from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import liftwood as lw


def assert_same_bits(scored, expected, key):
    assert_frame_equal(lw.scan(scored.toArrow()).sort(key), expected.sort(key), check_exact=True)


@pytest.fixture(scope="module")
def odd():
    """Every type, with nulls, under names that Spark or polars would read as syntax."""
    rng, rows = np.random.default_rng(0), 4_000
    draws = rng.integers(0, 1_000, (12, rows))

    def moments(start, unit, numbers):
        return [start + timedelta(**{unit: int(number)}) for number in numbers]

    features = pl.DataFrame(
        {
            "a.b": np.where(draws[0] < 50, np.nan, draws[0] / 7),
            "A.B": (draws[1] / 7).astype(np.float32),
            "`tick": draws[2] + 2**60,
            "^x$": (draws[3] // 10).astype(np.int8),
            "c0": pl.Series(draws[4] / 100).cast(pl.Decimal(12, 2)),
            "whole decimal": pl.Series(draws[5]).cast(pl.Decimal(30, 0)),
            "*": draws[6] > 500,
            "größe": [f"ü{number // 100}" for number in draws[7]],
            "day": moments(date(2020, 1, 1), "days", draws[8]),
            "clock": moments(datetime(2020, 1, 1), "microseconds", draws[9]),
            "instant": moments(datetime(2020, 1, 1, tzinfo=UTC), "minutes", draws[10]),
            "text number": (draws[11] / 4).astype(str),
        }
    )
    gaps = [pl.Series(rng.random(rows) < 0.05) for _ in features]
    features = features.select(
        pl.when(~gap).then(pl.nth(at)).name.keep() for at, gap in enumerate(gaps)
    )
    arm = rng.integers(0, 2, rows)
    outcome = arm * draws.sum(axis=0) / 1_000 + rng.standard_normal(rows)
    frame = features.hstack(pl.DataFrame({"arm": arm, "y": outcome, "i.d": np.arange(rows)}))
    experiment = lw.Experiment(frame, treatment="arm", outcome="y", exclude="i.d")
    return frame, lw.UpliftForest("euclidean", 40, min_samples_leaf=20).fit(experiment)


@pytest.fixture
def far_from_utc(session):
    session.conf.set("spark.sql.session.timeZone", "+05:30")
    yield
    session.conf.set("spark.sql.session.timeZone", "UTC")


@pytest.fixture(scope="module")
def customers(held_out, on_spark):
    frame = held_out.frame.head(4_000).with_columns(postage=pl.col("km_to_store").fill_null(5) / 90)
    return frame, on_spark(frame)


def test_every_type_and_name_gives_the_local_bits(odd, on_spark, far_from_utc):
    frame, model = odd
    assert model.feature_importances_.all()
    frame = frame.with_columns(
        tags=pl.concat_list("arm", "i.d"), größe=pl.col("größe").replace("ü3", "unseen")
    )
    keep = ["i.d", "tags", "c0", "instant", "A.B"]
    with pytest.warns(lw.LiftwoodWarning, match="not seen"):
        expected = model.predict(frame, keep)
    assert_same_bits(lw.spark.score(model, on_spark(frame).repartition(3), keep), expected, "i.d")


def test_a_timestamp_is_not_taken_for_a_clock_time_far_from_utc(odd, on_spark, far_from_utc):
    frame, model = odd
    zoned = frame.with_columns(pl.col("clock").dt.replace_time_zone("UTC"))
    with pytest.raises(lw.LiftwoodError, match=r"'clock'.*timestamp_ntz"):
        lw.spark.score(model, on_spark(zoned))


@pytest.mark.parametrize(
    ("method", "options"),
    [("predict_outcomes", {}), ("predict_interval", {"level": 0.8}), ("recommend", {})],
)
def test_other_methods(local_forest, customers, method, options):
    frame, rows = customers
    scored = lw.spark.score(local_forest, rows, "customer_id", method=method, **options)
    expected = getattr(local_forest, method)(frame, keep="customer_id", **options)
    assert_same_bits(scored, expected, "customer_id")


def test_models_with_other_heads_and_outside_learners(customers):
    from sklearn.tree import DecisionTreeRegressor

    (frame, rows), train = customers, lw.datasets.make_campaign(1_500)
    for model in (lw.XLearner(), lw.TLearner(DecisionTreeRegressor(max_depth=3))):
        scored = lw.spark.score(model.fit(train), rows, "customer_id")
        assert_same_bits(scored, model.predict(frame, "customer_id"), "customer_id")


def test_plain_boosting(customers, campaign):
    frame, rows = customers
    labels = np.where(frame["purchased"], "yes", "no")
    model = lw.BoostedClassifier(10).fit(frame.select(campaign.features), labels)
    expected = frame.select(
        "customer_id", prediction=model.predict(frame), probability=model.predict_proba(frame)[:, 1]
    )
    assert_same_bits(lw.spark.score(model, rows, "customer_id"), expected, "customer_id")


def test_a_policy_assigns_as_it_does_locally(local_forest, customers):
    frame, rows = customers
    cost = {"discount": 0.2, "free_shipping": "postage"}
    policy = lw.Policy(local_forest, value=4.0, cost=cost, conversion_cost={"discount": 0.3})
    expected = policy.assign(frame, keep="customer_id")
    assert expected["arm"].n_unique() == 3
    assert_same_bits(lw.spark.score(policy, rows, "customer_id"), expected, "customer_id")
    for terms in ({"budget": 10}, {"budget_per_row": 0.1}, {"explore": 0.1}):
        with pytest.raises(lw.LiftwoodError, match=r"policy\.assign"):
            lw.spark.score(policy, rows, **terms)
    with pytest.raises(lw.LiftwoodError, match="cost or value column 'postage'"):
        lw.spark.score(policy, rows.drop("postage"))


def test_no_rows_and_columns_of_nulls(local_forest, customers):
    from pyspark.sql.functions import lit

    frame, rows = customers
    empty = lw.spark.score(local_forest, rows.limit(0))
    assert (empty.columns, empty.collect()) == (["uplift_discount", "uplift_free_shipping"], [])
    blank = rows.withColumns({"age": lit(None).cast("date"), "region": lit(None)})
    expected = local_forest.predict(frame.with_columns(age=None, region=None), "customer_id")
    assert_same_bits(lw.spark.score(local_forest, blank, "customer_id"), expected, "customer_id")


def test_a_later_fit_does_not_change_a_waiting_query(customers):
    frame, rows = customers
    model = lw.UpliftTree("kl").fit(lw.datasets.make_campaign(3_000))
    scored, expected = (
        lw.spark.score(model, rows, "customer_id"),
        model.predict(frame, "customer_id"),
    )
    model.fit(lw.datasets.make_campaign(3_000, random_state=5))
    assert_same_bits(scored, expected, "customer_id")


def test_bad_input_is_refused_before_any_scoring(local_forest, customers):
    from pyspark.sql.functions import current_date, expr

    frame, rows = customers
    named_like_a_score = rows.withColumnRenamed("offer", "uplift_discount")
    for message, model, data, options in [
        ("not fitted", lw.UpliftForest(), rows, {}),
        ("not a str", "model.lw", rows, {}),
        ("Spark DataFrame, not a DataFrame from polars", local_forest, frame, {}),
        ("feature column 'age' is not", local_forest, rows.drop("age"), {}),
        ("keep column 'nobody' is not", local_forest, rows, {"keep": "nobody"}),
        ("named 'age'", local_forest, rows.select("*", "age"), {}),
        ("'age' as numbers", local_forest, rows.withColumn("age", current_date()), {}),
        ("cannot hand", local_forest, rows.withColumn("age", expr("interval 1 year")), {}),
        ("column of scores", local_forest, named_like_a_score, {"keep": "uplift_discount"}),
        ("method must be", local_forest, rows, {"method": "fit"}),
        ("no options, not 'budget'", local_forest, rows, {"budget": 5}),
        ("level must be", local_forest, rows, {"method": "predict_interval", "level": 2}),
    ]:
        with pytest.raises(lw.LiftwoodError, match=message):
            lw.spark.score(model, data, **options)
