import sys

import numpy as np
import polars as pl
import pytest

import liftwood as lw
from liftwood.cli import main
from liftwood.neural import CEVAE, DragonNet, TARNet
from liftwood.neural.sample import Sample
from liftwood.tables import Schema
from liftwood.testing import check_model
from liftwood.testing.simulation import ARM_NAMES, Shape, simulate

SMALL = {"shared_layers": (16,), "head_layers": (8,), "n_networks": 2, "max_epochs": 3}


@pytest.fixture(scope="module")
def table(confounded):
    return confounded(600)


@pytest.fixture(scope="module")
def experiment(table, experiment_of):
    return experiment_of(table)


@pytest.mark.parametrize(
    ("kind", "arms", "binary"),
    [(TARNet, 3, True), (DragonNet, 3, False), (CEVAE, 3, True), (CEVAE, 2, False)],
)
def test_every_property_of_a_model_holds(kind, arms, binary):
    shape = Shape(rows=600, arms=ARM_NAMES[:arms], binary=binary, goal="min", weights=not binary)
    check_model(kind(**SMALL), simulate(shape, 0))


@pytest.mark.parametrize("kind", [TARNet, CEVAE])
def test_a_row_gets_the_same_bits_in_any_batch_and_on_any_thread(kind, experiment, confounded):
    model, rows = kind(**SMALL).fit(experiment), confounded(17_000, seed=1)
    whole = model.set_params(n_jobs=2).predict_array(rows)
    model.set_params(n_jobs=1)
    for part in (slice(7, 8), slice(5, 700), slice(8_100, None)):
        assert (model.predict_array(rows[part]) == whole[part]).all()


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        (TARNet, {"shared_layers": [8]}),
        (TARNet, {"head_layers": ()}),
        (TARNet, {"n_networks": 1}),
        (TARNet, {"validation_share": 0.4}),
        (TARNet, {"penalty": 0}),
        (TARNet, {"learning_rate": 0.001}),
        (TARNet, {"batch_size": 32}),
        (TARNet, {"max_epochs": 1}),
        (TARNet, {"random_state": 2**64 - 1}),
        (DragonNet, {"propensity_weight": 3}),
        (DragonNet, {"targeted_weight": 0}),
        (CEVAE, {"n_draws": 4}),
    ],
    ids=repr,
)
def test_each_argument_changes_the_model(kind, change, experiment):
    usual, changed = (kind(**SMALL | each).fit(experiment) for each in ({}, change))
    assert np.abs(usual.predict_array(experiment) - changed.predict_array(experiment)).max() > 1e-3


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (TARNet(shared_layers=64), "shared_layers must list"),
        (TARNet(shared_layers=()), "shared_layers must list"),
        (TARNet(head_layers=(8, 0)), "Each of head_layers"),
        (TARNet(shared_layers=(2048,) * 16), "limit is 50,000,000"),
        (TARNet(validation_share=0), "validation_share"),
        (TARNet(patience=0), "patience"),
        (TARNet(distance="mmd"), "does nothing while balance is 0"),
        (TARNet(balance=1, distance="energy"), "'mmd', 'wasserstein'"),
        (DragonNet(propensity_weight=0), "propensity_weight"),
        (CEVAE(n_draws=10), "multiple of 4"),
    ],
    ids=repr,
)
def test_bad_arguments_are_refused(model, message, experiment):
    with pytest.raises(lw.LiftwoodError, match=message):
        model.fit(experiment)


def test_training_stops_after_its_patience_and_keeps_the_best_epoch(table, experiment_of):
    noise = np.random.default_rng(0).standard_normal(len(table))
    experiment = experiment_of(table.with_columns(y=noise + table["x0"] / 3))
    settings = SMALL | {"penalty": 0, "learning_rate": 0.02, "patience": 6}
    model = TARNet(**settings | {"max_epochs": 300}).fit(experiment)
    best = model.history_["validation_loss"].arg_min()
    assert 0 < best < model.history_["epoch"].max() <= best + 6
    stopped = TARNet(**settings | {"max_epochs": best}).fit(experiment)
    assert stopped.predict(table).equals(model.predict(table))


def test_other_rows_and_rates_compile_nothing_new(experiment, confounded, experiment_of):
    from liftwood.neural.descent import compiled_loop

    DragonNet(**SMALL).fit(experiment)
    before = compiled_loop.cache_info().misses
    other = experiment_of(confounded(901).drop("x3"))
    DragonNet(**SMALL, learning_rate=0.01, penalty=3, targeted_weight=2).fit(other)
    assert compiled_loop.cache_info().misses == before


def test_rows_of_weight_zero_count_for_nothing(table, experiment_of):
    junk = table.head(50).with_columns(y=1e9, x0=pl.col("x0") * 100, w=0.0)
    both = pl.concat([junk, table.with_columns(w=1.0)])
    plain, weighted = experiment_of(table), experiment_of(both, weight="w")
    found, expected = (TARNet(**SMALL).fit(each).predict_array(table) for each in (weighted, plain))
    assert found == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("factor", [2.0**-600, 2.0**600, 0.0])
def test_effects_scale_with_the_outcome(factor, table, experiment, experiment_of):
    scaled = experiment_of(table.with_columns(pl.col("y") * factor))
    found, plain = (TARNet(**SMALL).fit(each).predict_array(table) for each in (scaled, experiment))
    np.testing.assert_allclose(found, factor * plain, rtol=1e-9)


def test_a_feature_that_never_varied_is_ignored_when_it_does(table, experiment_of):
    table = table.with_columns(x_number=3.0, x_word=pl.lit("a"))
    model = TARNet(**SMALL).fit(experiment_of(table))
    moved = table.with_columns(x_number=None, x_word=None)
    assert model.predict(moved).equals(model.predict(table))


@pytest.mark.parametrize("kind", [TARNet, DragonNet])
def test_an_arm_of_two_rows_without_events_gets_finite_scores(kind, table, experiment_of):
    arm = pl.int_range(pl.len()) < 2
    table = table.with_columns(arm=arm, y=(pl.col("y") > 0) & ~arm)
    outcomes = kind(**SMALL).fit(experiment_of(table)).predict_outcomes(table).to_numpy()
    assert 0 < outcomes[:, 1].mean() < outcomes[:, 0].mean() < 1


def test_validation_keeps_clusters_whole_and_takes_its_share_of_each_arm(confounded, experiment_of):
    table = confounded(3000).with_columns(shop=pl.int_range(pl.len()) // 5 * 2 + pl.col("arm"))
    experiment = experiment_of(table, cluster="shop")
    masks = Sample.of(experiment, Schema.infer(table, ["x0"])).held_out(4, 0.25, 0)
    assert (np.sum(masks, axis=0) == 1).all()
    for mask in masks:
        assert not set(table["shop"].filter(mask)) & set(table["shop"].filter(~mask))
        shares = np.bincount(experiment.arm_codes, mask) / experiment.arm_counts
        assert shares == pytest.approx(0.25, abs=0.03)
    with pytest.raises(lw.LiftwoodError, match="each arm lies in one cluster"):
        TARNet().fit(experiment_of(table.with_columns(shop="arm"), cluster="shop"))


@pytest.mark.parametrize("package", ["jax", "optax"])
def test_without_the_extra_the_error_says_what_to_install(package, experiment, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(lw.LiftwoodError, match=r"pip install 'liftwood\[neural\]'"):
        DragonNet().fit(experiment)


def test_the_64_bit_mode_of_jax_changes_no_bit(experiment):
    import jax

    from liftwood.neural.descent import compiled_loop

    usual, before = TARNet(**SMALL).fit(experiment), jax.config.jax_enable_x64
    compiled_loop.cache_clear()
    jax.config.update("jax_enable_x64", True)
    try:
        wide = TARNet(**SMALL).fit(experiment)
    finally:
        jax.config.update("jax_enable_x64", before)
    assert wide.predict(experiment).equals(usual.predict(experiment))


def test_the_command_line_fits_a_network_and_scores_with_it(table, tmp_path):
    rows, path, scores = (str(tmp_path / name) for name in ("rows.csv", "net.lw", "out.parquet"))
    table.select("x1", "x2", "arm", "y").write_csv(rows)
    roles = ["--treatment", "arm", "--outcome", "y", "--all-features"]
    assert main(["fit", rows, *roles, "--model", "dragonnet", "-o", path]) == 0
    assert main(["score", path, rows, "-o", scores]) == 0
    model = lw.load(path)
    assert type(model) is DragonNet
    assert model.evaluation_.rows == pytest.approx(180, abs=1)
    assert pl.read_parquet(scores).equals(model.predict(table))
