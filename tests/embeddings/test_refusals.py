import numpy as np
import polars as pl
import pytest

from liftwood import LiftwoodError, LiftwoodWarning
from liftwood.embeddings import CausE


def spoiled(table, name, value):
    return table.with_columns(
        pl.when(pl.int_range(pl.len()) < 3).then(value).otherwise(name).alias(name)
    )


@pytest.mark.parametrize(
    ("name", "value"),
    [*(("reward", it) for it in (None, np.nan, np.inf)), ("user", None), ("item", np.nan)],
)
def test_missing_values_are_counted_and_their_table_named(small, name, value):
    with pytest.raises(LiftwoodError, match=f"log's {name}.* 3 of 1,500"):
        CausE().fit(spoiled(small.logged, name, value), small.uniform)
    with pytest.raises(LiftwoodError, match=f"uniform sample's {name}.* 3 of 400"):
        CausE().fit(small.logged, spoiled(small.uniform, name, value))


def test_tables_that_are_missing_empty_or_useless(small):
    log, sample = small.logged, small.uniform
    for tables, message in [
        ((log,), "uniform sample is missing.*sp2v"),
        ((log, sample.clear()), "uniform sample is empty.*sp2v"),
        ((log, pl.DataFrame()), "uniform sample is empty"),
        ((log.clear(), sample), "log is empty"),
        ((None, sample), "log is missing"),
        ((log, sample.drop("item")), "'item'"),
        ((log.with_columns(reward=pl.lit("yes")), sample), "reward"),
        ((log.with_columns(reward=1), sample.with_columns(reward=1)), "1 in every row.*bpr"),
    ]:
        with pytest.raises(LiftwoodError, match=message):
            CausE().fit(*tables)


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ({"method": "als"}, {}, "method.*sp2v"),
        ({"method": "sp2v", "tie": 1}, {}, "tie= does not apply"),
        ({"max_weight": 5}, {}, "max_weight= does not apply"),
        ({"factors": 10**6}, {}, "factors"),
        ({"tie": -1}, {}, "tie"),
        ({"learning_rate": 0}, {}, "learning_rate"),
        ({"n_iter_no_change": 3}, {}, "needs early_stopping"),
        ({"validation_fraction": 0.2}, {}, "only with early_stopping"),
        ({"early_stopping": True, "validation_fraction": 1e-5}, {}, "cannot hold out"),
        ({}, {"item": "user"}, "three different columns"),
        ({}, {"propensity": "reward"}, "propensity= applies only"),
        ({"method": "wsp2v"}, {"propensity": "reward"}, "above 0 and at most 1"),
    ],
)
def test_bad_arguments(small, arguments, keywords, message):
    with pytest.raises(LiftwoodError, match=message):
        CausE(**arguments).fit(small.logged, small.uniform, **keywords)


@pytest.mark.parametrize("arguments", [{"method": "bpr"}, {"reward_type": "binary"}])
def test_ratings_are_never_made_binary(small, arguments):
    stars = [it.with_columns(pl.col("reward") + 1) for it in (small.logged, small.uniform)]
    with pytest.raises(LiftwoodError, match="needs rewards of 0 and 1"):
        CausE(**arguments).fit(*stars)


@pytest.mark.parametrize("reward_type", ["binary", "rating"])
@pytest.mark.parametrize("learning_rate", [30, 1e6])
def test_a_diverging_fit_is_refused_and_the_last_one_kept(small, reward_type, learning_rate):
    model = CausE(epochs=5, l2=0.0, reward_type=reward_type).fit(small.logged, small.uniform)
    before = model.predict(small.test)
    with pytest.raises(LiftwoodError, match=r"diverged.*Lower learning_rate="):
        model.set_params(learning_rate=learning_rate).fit(small.logged, small.uniform)
    assert (model.predict(small.test) == before).all()


def test_training_rows_judge_nothing(small, model):
    with pytest.raises(LiftwoodError, match="test table is, includes or is part of a table"):
        model.evaluate(small.uniform.reverse())
    with pytest.raises(LiftwoodError, match="validation table is, includes"):
        CausE().fit(small.logged, small.uniform, validation=small.uniform)


def test_tables_that_disagree_get_a_warning(small):
    renamed = small.uniform.with_columns(user="u" + pl.col("user").cast(pl.String))
    with pytest.warns(LiftwoodWarning, match="no 'user' in common"):
        CausE(epochs=2).fit(small.logged, renamed)
    with pytest.warns(LiftwoodWarning, match="measure rewards alike"):
        CausE(epochs=2).fit(small.logged, small.uniform.with_columns(pl.col("reward") * 5))


def test_what_a_model_cannot_give(small, model):
    with pytest.raises(LiftwoodError, match="not fitted"):
        CausE().recommend()
    with pytest.raises(LiftwoodError, match=r"^k\b"):
        model.recommend(k=0)
    with pytest.raises(LiftwoodError, match="new user's id, put it in a list"):
        model.recommend("newcomer")
    with pytest.raises(LiftwoodError, match="gain needs"):
        CausE(method="banditnet", epochs=1).fit(small.logged).gain(small.test)
