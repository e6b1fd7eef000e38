import numpy as np
import polars as pl
import pytest

import liftwood as lw
from liftwood.explain import what_if

NOISE = ["car_colour", "bio_length", "plays_music"]


def test_advice_on_rides_is_frequent_right_and_free_of_noise(booking, actions):
    rows = lw.datasets.make_rides(2000, random_state=13)
    chance = lw.datasets.booking_chance
    gains = {
        (name, str(value).lower().removesuffix(".0")): chance(
            rows.with_columns(**{name: pl.lit(value)})
        )
        - chance(rows)
        for name, values in actions.items()
        for value in values
    }
    best, advice = np.max(list(gains.values()), axis=0), what_if(booking, rows, actions)
    first = advice.filter(rank=1)
    real = np.array([gains[it[1:]][it[0]] for it in first.select("row", "feature", "value").rows()])
    assert np.isin(np.flatnonzero(best >= 0.05), first["row"]).mean() > 0.8
    assert (real > 0).mean() > 0.98
    assert real.sum() > 0.9 * best[first["row"]].sum()
    assert not advice["feature"].is_in(NOISE).any()
    assert (advice["gain"] > 2 * advice["noise"]).all()
    naive = what_if(booking, rows, actions, caution=0).filter(pl.col("feature").is_in(NOISE))
    assert naive["row"].n_unique() > 0.1 * rows.height


@pytest.mark.parametrize("seed", range(3))
def test_a_model_that_learnt_noise_by_heart_advises_nobody(seed, rides, actions):
    rows, rng = rides.head(1500).drop("booked"), np.random.default_rng(seed)
    model = lw.BoostedClassifier(60, early_stopping=False).fit(rows, rng.random(1500) < 0.4)
    assert what_if(model, rows, actions, caution=0)["gain"].median() > 0.05
    assert what_if(model, rows, actions).is_empty()


def test_a_lever_that_does_nothing_on_average_is_advised_each_way():
    rng = np.random.default_rng(0)
    rows = pl.DataFrame({"side": rng.normal(size=10_000), "lever": rng.integers(0, 2, 10_000)})
    is_right = (rows["side"] > 0) == (rows["lever"] == 1)
    model = lw.BoostedClassifier().fit(rows, rng.random(10_000) < 0.3 + 0.3 * is_right.to_numpy())
    advised = what_if(model, rows, {"lever": [0, 1]})["row"]
    assert len(advised) > 0.8 * (~is_right).sum()
    assert is_right.gather(advised).mean() < 0.03


def test_a_feature_that_moves_the_outcome_but_not_the_effect_is_no_lever_for_uplift():
    rng = np.random.default_rng(0)
    arm, lever, other = rng.integers(0, 2, (3, 10_000))
    rows = pl.DataFrame({"lever": lever, "other": other, "age": rng.normal(size=10_000)})
    y = rng.random(10_000) < 0.2 + 0.3 * other + 0.25 * arm * lever
    model, actions = lw.TLearner().fit(rows, y, treatment=arm), {"lever": [1], "other": [0, 1]}
    assert set(what_if(model, rows, actions)["feature"]) == {"lever"}
    assert set(what_if(model, rows, actions, of="outcome", arm=0)["feature"]) == {"other"}
