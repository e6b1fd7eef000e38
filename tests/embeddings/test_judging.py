from datetime import date
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

import liftwood as lw
from liftwood.embeddings import CausE, simulate
from liftwood.embeddings.traces import Trace

pytestmark = pytest.mark.filterwarnings("ignore:.*unseen in training")
WORLD = simulate(300, 100, 20_000, 2_000, 5_000)


def quick(*tables, **keywords):
    return CausE(factors=2, epochs=2).fit(*tables, **keywords)


@pytest.mark.parametrize(
    "seen",
    [
        WORLD.uniform.reverse(),
        WORLD.uniform.head(1000),
        WORLD.logged.sample(fraction=0.2, shuffle=True, seed=0),
        pl.concat([WORLD.test.head(1000), WORLD.uniform]),
    ],
    ids=["whole", "head", "sample", "parent"],
)
def test_training_events_are_refused_as_test_events(seen, tmp_path):
    quick(WORLD.logged, WORLD.uniform).save(tmp_path / "model.lw")
    with pytest.raises(lw.LiftwoodError, match="fitted or stopped on"):
        lw.load(tmp_path / "model.lw").evaluate(seen)
    with pytest.raises(lw.LiftwoodError, match="fitted or stopped on"):
        quick(WORLD.logged, WORLD.uniform, validation=seen)


@pytest.mark.parametrize("pairs", [50, 2_000, 100_000])
@pytest.mark.parametrize("rate", [0.001, 0.5, 0.99])
def test_fresh_events_pass_however_often_they_repeat_old_ones(pairs, rate):
    random = np.random.default_rng(0)

    def events(places):
        users, items = np.divmod(places.astype(np.uint32), 10)
        return users, items, 1.0 * (random.random(len(places)) < rate)

    for old in (np.arange(pairs), random.integers(pairs, size=20_000)):
        trace = Trace.of(*events(old))
        for rows in (200, 5_000, 100_000):
            assert not trace.overlaps(*events(random.integers(pairs, size=rows)))


def test_a_part_of_a_large_log_is_noticed_from_a_small_map_that_hides_each_event():
    users, items = np.divmod(np.arange(1_000_000, dtype=np.uint32), 1000)
    trace = Trace.of(users, items, np.ones(len(users)))
    assert trace.overlaps(users[:1000], items[:1000], np.ones(1000))
    assert len(trace.bits) < 70_000
    assert trace.flags.mean() == pytest.approx(0.5, abs=0.01)


def test_metrics_apply_only_where_the_rewards_suit_them():
    def coded(table, low, high):
        return table.with_columns(reward=pl.when(reward=1).then(high).otherwise(low))

    model = quick(coded(WORLD.logged, 1, 5), coded(WORLD.uniform, 1, 5))
    stars, likes = model.evaluate(coded(WORLD.test, 1, 5)), model.evaluate(WORLD.test)
    assert stars.auc == likes.auc > 0.6
    assert stars.mse_lift > 0
    assert likes.mse_lift is None


@pytest.mark.parametrize(
    "ids",
    [(0.5, 1.5), (date(2020, 1, 1), date(2020, 1, 2)), (b"a", b"b"), (Decimal(1), Decimal(2))],
)
def test_a_single_id_of_any_type_gets_its_items(ids):
    rows = pl.DataFrame({"user": ids * 2, "item": [1, 1, 2, 2], "reward": [0, 1, 1, 0]})
    model = quick(rows, rows)
    assert model.recommend(ids[1]).equals(model.recommend([ids[1]]))
    assert model.recommend(dict.fromkeys(ids).keys()).equals(model.recommend())
    with pytest.raises(lw.LiftwoodError):
        model.recommend(2**200)
