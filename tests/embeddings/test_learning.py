"""Fits against known preferences."""

import numpy as np
import polars as pl
import pytest

from liftwood.embeddings import CausE, auc, simulate


def error(model, world):
    return np.sqrt(np.mean((model.predict(world.test) - world.expected_rewards(world.test)) ** 2))


def fit(world, **arguments):
    return CausE(**{"factors": 8, "epochs": 30} | arguments).fit(world.logged, world.uniform)


def test_the_defaults_undo_the_distortion_that_plain_factorisation_learns(world):
    model, truth = CausE().fit(world.logged, world.uniform), world.expected_rewards(world.test)
    assert model.predict(world.test).mean() == pytest.approx(truth.mean(), abs=0.015)
    assert error(model, world) < 0.6 * truth.std()
    assert error(model, world) < 0.8 * error(fit(world, method="sp2v"), world)
    assert error(model, world) < 0.8 * error(fit(world, factors=0), world)


@pytest.mark.parametrize(
    "arguments",
    [
        {"variant": "prod-C"},
        {"variant": "avg"},
        {"variant": "avg", "tie_norm": "l1"},
        {"tie_norm": "l1"},
        {"split_users": True},
        {"early_stopping": True},
        {"method": "sp2v"},
        {"method": "wsp2v"},
        {"method": "banditnet"},
    ],
    ids=str,
)
def test_every_method_finds_tastes_that_biases_cannot(arguments):
    world = simulate(150, 60, 15_000, 3_000, 6_000, factors=2, distortion=0)
    truth = world.expected_rewards(world.test)

    def match(model):
        return np.corrcoef(model.predict(world.test), truth)[0, 1]

    assert match(fit(world, **arguments)) > match(fit(world, factors=0)) + 0.05


def test_bpr_recommends_from_each_users_own_group():
    random = np.random.default_rng(0)
    users = random.integers(200, size=3000)
    clicks = pl.DataFrame({"user": users, "item": 4 * random.integers(25, size=3000) + users % 4})
    best = CausE(method="bpr").fit(clicks.with_columns(reward=1)).recommend(k=5, seen=clicks)
    assert (best["user"] % 4 == best["item"] % 4).mean() > 0.95
    assert "gain" not in best.columns


def test_ratings_are_predicted_in_their_own_units():
    world = simulate(150, 60, 15_000, 3_000, 3_000, factors=2, ratings=True)
    model = fit(world)
    assert error(model, world) < 0.5 * world.expected_rewards(world.test).std()
    cents = [it.with_columns(pl.col("reward") * 1e6 - 7) for it in (world.logged, world.uniform)]
    scaled = CausE(factors=8, epochs=30).fit(*cents).predict(world.test)
    np.testing.assert_allclose((scaled + 7) / 1e6, model.predict(world.test), atol=1e-3)


def test_pure_noise_gives_almost_constant_predictions(world):
    random = np.random.default_rng(0)
    noise = [
        table.with_columns(reward=random.random(len(table)) < 0.2)
        for table in (world.logged, world.uniform)
    ]
    predicted = CausE().fit(*noise).predict(world.test)
    assert predicted.mean() == pytest.approx(0.2, abs=0.02)
    assert predicted.std() < 0.075


@pytest.mark.parametrize("tie_norm", ["l1", "l2"])
def test_a_stronger_tie_brings_the_two_vectors_together(small, tie_norm):
    def gap(tie):
        models = [fit(small, tie=tie, tie_norm=tie_norm, variant=it) for it in ("prod-T", "prod-C")]
        return np.abs(np.subtract(*(it.predict(small.test) for it in models))).mean()

    assert gap(0.01) > gap(1) > gap(1e9) == 0


def test_propensity_weights_undo_a_selection_on_the_reward():
    random = np.random.default_rng(0)
    users, items = random.integers(20, size=(2, 60_000))
    rewards = random.random(60_000) < 0.2
    everything = pl.DataFrame({"user": users, "item": items, "reward": rewards})
    log = everything.with_columns(p=np.where(rewards, 0.8, 0.2))
    log = log.filter(random.random(60_000) < log["p"].to_numpy())

    def mean(propensity=None, **arguments):
        model = CausE(factors=2, epochs=10, **arguments).fit(log, propensity=propensity)
        return model.predict(everything).mean()

    assert mean(method="sp2v") == pytest.approx(0.5, abs=0.02)
    assert mean("p", method="wsp2v") == pytest.approx(0.2, abs=0.02)
    # The weights 1.6 and 0.4 become 1.2 and 0.8.
    assert mean("p", method="wsp2v", max_weight=1.2) == pytest.approx(0.4, abs=0.02)
    assert mean("p", method="wsp2v", max_weight=1) == pytest.approx(0.5, abs=0.02)
    log[0, "p"] = 1e-12
    assert mean("p", method="wsp2v") == pytest.approx(0.2, abs=0.02)


def test_early_stopping_keeps_the_best_epoch_of_a_fit_that_overfits(small):
    loose = {"l2": 0.0, "epochs": 200, "learning_rate": 0.5}
    model = CausE(**loose).fit(small.logged, small.uniform, validation=small.test)
    losses = model.training_.validation_losses
    assert model.training_.epochs == np.argmin(losses) + 1 < len(losses) < 200
    squares = (model.predict(small.test) - small.test["reward"].to_numpy()) ** 2
    assert squares.mean() == pytest.approx(min(losses))
    assert error(model, small) < 0.7 * error(CausE(**loose).fit(small.logged, small.uniform), small)


def test_early_stopping_holds_out_uniform_rows_only(small):
    found = fit(small, early_stopping=True, validation_fraction=0.25).training_
    assert (found.logged_rows, found.uniform_rows, found.validation_rows) == (1500, 300, 100)


@pytest.mark.parametrize("method", ["cause", "bpr"])
def test_threads_change_no_bit(method):
    world = simulate(400, 200, 280_000, 5_000, 500)
    one, three = (fit(world, method=method, epochs=2, n_jobs=jobs) for jobs in (1, 3))
    assert (one.predict(world.test) == three.predict(world.test)).all()
    assert one.recommend().equals(three.recommend())


@pytest.mark.parametrize(
    ("base", "change"),
    [
        *(({}, {name: 0.7}) for name in ("tie", "l2", "bias_l2", "learning_rate")),
        *(({}, {name: 3}) for name in ("factors", "epochs", "random_state")),
        ({}, {"variant": "avg"}),
        ({}, {"split_users": True}),
        ({}, {"reward_type": "rating"}),
        ({"tie": 1}, {"tie_norm": "l1"}),
        ({"method": "banditnet"}, {"baseline": 0.9}),
        ({"method": "banditnet"}, {"max_weight": 1}),
    ],
    ids=str,
)
def test_each_argument_changes_the_result(small, base, change):
    first, second = (fit(small, **it).predict(small.test) for it in (base, base | change))
    assert np.abs(first - second).max() > 1e-4


def test_coat(public_data):
    logged, uniform = (
        pl.read_csv(public_data / f"coat_{part}.csv").with_columns(reward=pl.col("rating") >= 4)
        for part in ("logged", "uniform")
    )
    found = []
    for seed in range(4):
        rows = uniform[np.random.default_rng(seed).permutation(len(uniform))]
        predicted = CausE().fit(logged, rows[:232]).predict(rows[464:])
        found.append(auc(rows[464:]["reward"], predicted))
    assert np.mean(found) > 0.765
