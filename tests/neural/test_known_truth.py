import numpy as np
import polars as pl
import pytest

import liftwood as lw
from liftwood.neural import CEVAE, DragonNet, TARNet


def error(found, truth):
    return np.sqrt(np.mean((np.asarray(found) - np.asarray(truth)) ** 2))


@pytest.fixture(scope="module")
def observed(confounded, experiment_of):
    return experiment_of(confounded(), propensity="estimate")


@pytest.mark.parametrize(
    ("model", "most"),
    [
        (TARNet(), 0.2),
        (TARNet(balance=0.1), 0.2),
        (TARNet(balance=0.1, distance="mmd"), 0.2),
        (DragonNet(), 0.2),
        (CEVAE(), 0.4),
    ],
    ids=repr,
)
def test_effects_are_recovered_under_confounding(model, most, observed, confounded):
    """The best constant effect has an error of 1, and the naive difference one of 2."""
    fresh = confounded(seed=1)
    model.set_params(n_networks=2).fit(observed)
    assert error(model.predict_array(fresh), fresh["effect"]) < most
    untreated = 2 * fresh["x0"] + (2 * fresh["x2"]).sin()
    assert error(model.predict_outcomes(fresh)["outcome_0"], untreated) < 2 * most


def test_dragonnet_learns_the_propensities_and_the_average_effect(observed):
    model, table = DragonNet(n_networks=2).fit(observed), observed.frame
    chances = model.predict_propensities(table, keep="chance")
    assert error(chances["propensity_1"], chances["chance"]) < 0.05
    assert (chances["propensity_0"] + chances["propensity_1"]).to_numpy() == pytest.approx(1)
    assert model.average_effect_ == {"1": pytest.approx(table["effect"].mean(), abs=0.08)}


def test_the_targeted_average_solves_the_doubly_robust_equation(observed):
    model, table = DragonNet(n_networks=1, max_epochs=1).fit(observed), observed.frame
    q0, q1 = model.predict_outcomes(table).to_numpy().T
    g0, g1 = model.predict_propensities(table).to_numpy().T
    w, y, kept = table["arm"].to_numpy(), table["y"].to_numpy(), np.minimum(g0, g1) >= 0.01
    clever, residuals = w / g1 - (1 - w) / g0, y - np.where(w, q1, q0)
    (epsilon,) = np.linalg.lstsq(clever[kept, None], residuals[kept])[0]
    expected = np.mean((q1 + epsilon / g1 - (q0 - epsilon / g0))[kept])
    assert model.average_effect_["1"] == pytest.approx(expected, abs=1e-5)
    assert abs(expected - np.mean((q1 - q0)[kept])) > 1e-3


def test_dragonnet_gives_no_average_where_the_arms_do_not_overlap(confounded, experiment_of):
    table = confounded().with_columns(x0=pl.col("arm") * 1.0)
    model = DragonNet(n_networks=1, propensity_weight=50).fit(experiment_of(table))
    with pytest.raises(lw.LiftwoodError, match="all but settle who got '1'"):
        _ = model.average_effect_


@pytest.mark.parametrize("distance", ["mmd", "wasserstein"])
def test_the_balance_penalty_draws_the_arms_together(distance, observed):
    def gap(balance):
        model = TARNet(balance=balance, distance=distance, n_networks=1, max_epochs=8)
        networks = model.fit(observed)._networks
        x = networks.design.matrix(model.schema_.encode(observed.frame).columns)
        shared = networks.architecture.represent(
            np, networks._weights[0], np.pad(x, [(0, 0), (0, 12)])
        )
        treated = observed.arm_codes == 1
        return np.linalg.norm(shared[treated].mean(axis=0) - shared[~treated].mean(axis=0))

    assert gap(3.0) < gap(1e-6) / 2


def test_cevae_sees_through_noisy_proxies_better_than_adjusting_for_them(experiment_of):
    rng = np.random.default_rng(0)
    hidden = rng.standard_normal(4000)
    arm = (rng.random(4000) < 1 / (1 + np.exp(-1.5 * hidden))).astype(int)
    table = pl.DataFrame({f"x{at}": rng.normal(hidden, 1.5) for at in range(5)})
    table = table.with_columns(arm=arm, y=rng.normal(arm + 2 * hidden, 0.5))
    experiment = experiment_of(table, propensity="estimate")
    adjusted, latent = (
        model.fit(experiment).predict_array(table).mean()
        for model in (TARNet(n_networks=1), CEVAE(latent_size=1, n_networks=1, patience=30))
    )
    assert adjusted > 1.7
    assert latent == pytest.approx(1, abs=0.35)


def test_cevae_does_not_take_a_large_effect_for_confounding(confounded, experiment_of):
    table = confounded().with_columns(y=pl.col("y") + 10 * pl.col("arm"))
    model = CEVAE().fit(experiment_of(table, propensity="estimate"))
    assert model.predict_array(table).mean() == pytest.approx(10 + table["effect"].mean(), abs=0.15)


def test_dragonnet_gives_no_propensities_once_given_ones_have_balanced_the_arms(
    confounded, experiment_of
):
    table = confounded(300).filter(pl.col("chance").is_between(0.1, 0.9))
    model = DragonNet(n_networks=1, max_epochs=1)
    with pytest.raises(lw.LiftwoodError, match="Use the given ones"):
        model.fit(experiment_of(table, propensity={1: "chance"})).predict_propensities(table)


def test_given_propensities_adjust_for_what_the_features_lack(confounded, experiment_of):
    table = confounded(4000).filter(pl.col("chance").is_between(0.1, 0.9))
    given = experiment_of(table, features=["x1", "x2"], propensity={1: "chance"})
    effects = TARNet(n_networks=2).fit(given).predict_array(table)
    assert effects.mean() == pytest.approx(1, abs=0.2)


def test_outliers_and_large_integers_hide_no_effect(confounded, experiment_of):
    table = confounded()
    wild = pl.when(pl.int_range(pl.len()) % 200 == 0).then(1e15).otherwise("x0")
    table = table.with_columns(x0=wild, x1=(pl.col("x1") * 20).cast(pl.Int64) + 2**62)
    effects = TARNet(n_networks=2).fit(experiment_of(table)).predict_array(table)
    assert error(effects, table["effect"]) < 0.25


def test_a_skewed_outcome_keeps_its_average_effect(confounded, experiment_of):
    rng, table = np.random.default_rng(0), confounded()
    arm = rng.integers(0, 2, len(table))
    spend = (rng.random(len(table)) < 0.05 + 0.05 * arm) * rng.lognormal(3, 1.5, len(table))
    table = table.with_columns(arm=arm, y=spend)
    outcomes = TARNet(n_networks=2).fit(experiment_of(table)).predict_outcomes(table).to_numpy()
    for code in (0, 1):
        assert outcomes[arm == code, code].mean() == pytest.approx(spend[arm == code].mean(), 1e-4)


def test_a_campaign_goes_from_fit_to_policy(tmp_path):
    train, test = lw.datasets.make_campaign(20_000).split(test_share=0.3)
    model = TARNet(n_networks=2).fit(train)
    truth = test.frame.select("^true_uplift.*$").to_numpy()
    assert error(model.predict_array(test), truth) < 0.8 * error(truth.mean(axis=0), truth)
    rates = model.predict_outcomes(test).to_numpy()
    assert 0 < rates.min() < rates.max() < 1
    assert lw.evaluate(model, test).rows == len(test)
    offers = lw.Policy(model, value=1.0, cost=0.0).assign(test.frame)
    assert offers["arm"].cast(pl.String).equals(model.recommend(test)["arm"])
    lw.score_files(model, test.frame, tmp_path / "scores.parquet")
    assert pl.read_parquet(tmp_path / "scores.parquet").equals(model.predict(test))
    assert not lw.detect_drift(model, test.frame).drifted


def test_ihdp_is_fitted_well_where_outcomes_are_large(public_data, experiment_of):
    table = pl.read_parquet(public_data / "ihdp.parquet").filter(replication=9)
    table = table.rename({"treatment": "arm"})
    model = DragonNet(n_networks=2).fit(experiment_of(table, propensity="estimate"))
    truth = (table["mu1"] - table["mu0"]).to_numpy()
    assert error(model.predict_array(table), truth) < truth.std() / 4
