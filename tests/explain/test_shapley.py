import itertools
import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from sklearn.linear_model import Ridge

import liftwood as lw
from liftwood import explain
from liftwood.explain.contributions import contributions

MODELS = {
    "causal forest": lambda: lw.UpliftForest(n_estimators=10),
    "kl forest": lambda: lw.UpliftForest("kl", n_estimators=10),
    "honest cts forest": lambda: lw.UpliftForest("cts", n_estimators=10, honest=True),
    "tree": lw.UpliftTree,
    "s": lw.SLearner,
    "t": lw.TLearner,
    "x": lw.XLearner,
    "r": lw.RLearner,
    "dr": lw.DRLearner,
    "transformed": lw.TransformedOutcome,
    "auto": lw.AutoUplift,
}
CURVED = {"causal forest", "s", "t", "auto"}


def sums(frame):
    return frame.to_numpy().sum(axis=1)


def mixed_table(seed, features, rows=240):
    """Numbers and categories, all with gaps, and a signal in which they interact."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, 6, (features, rows))
    signal = rng.normal(size=(features, 6))[np.arange(features)[:, None], codes]
    columns = {
        f"f{at}": pl.Series(list("abcde") if at % 2 else np.arange(5.0)).append(
            pl.Series([None], dtype=pl.String if at % 2 else pl.Float64)
        )[codes[at]]
        for at in range(features)
    }
    return pl.DataFrame(columns), signal.prod(axis=0) + signal.sum(axis=0), rng


@given(
    seed=st.integers(0, 10**6),
    features=st.integers(1, 5),
    depth=st.integers(1, 7),
    kind=st.sampled_from(["boosting", "forest", "honest forest"]),
)
@pytest.mark.filterwarnings("ignore:No split was found")
def test_values_and_interactions_equal_brute_force(by_definition, seed, features, depth, kind):
    table, signal, rng = mixed_table(seed, features)
    if kind == "boosting":
        model = lw.BoostedRegressor(3, 0.5, 20, False, max_depth=depth, min_samples_leaf=2)
        model.fit(table, signal)
    else:
        arm = rng.integers(0, 2, table.height)
        model = lw.UpliftForest("euclidean", 2, depth, 4, honest=kind == "honest forest")
        model.fit(table, arm * signal, treatment=arm, propensity="constant")
    row = table[seed % table.height]
    index = by_definition(model, row, int(kind != "boosting"), kind != "boosting")
    singles = [index(feature) for feature in range(features)]
    assert explain.shap(model, row).row(0) == pytest.approx([index(), *singles], abs=1e-11)
    pairs = {pair: index(*pair) for pair in itertools.combinations(range(features), 2)}
    mains = [
        single - sum(value for pair, value in pairs.items() if feature in pair) / 2
        for feature, single in enumerate(singles)
    ]
    expected = [index(), *mains, *pairs.values()]
    assert explain.interactions(model, row).row(0) == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize("name", MODELS)
def test_every_model_adds_up_to_its_prediction(name, halves, customers):
    model = MODELS[name]().fit(halves[0])
    for arm in model.arms_[1:]:
        found = explain.shap(model, customers, arm)
        assert found.columns == ["base", *model.features_]
        assert sums(found) == pytest.approx(model.predict_array(customers, arm), abs=1e-10)
    assert explain.is_exact(model, "free_shipping") == (name not in CURVED)
    if name in ("r", "transformed"):
        with pytest.raises(lw.LiftwoodError, match="effects only"):
            explain.shap(model, customers, "discount", output="outcome")
        return
    for arm, outcomes in zip(model.arms_, model.predict_outcomes(customers), strict=True):
        found = explain.shap(model, customers, arm, output="outcome")
        assert sums(found) == pytest.approx(outcomes.to_numpy(), abs=1e-10)


def test_a_classifier_is_explained_as_a_probability_or_exactly_in_log_odds():
    table, signal, _ = mixed_table(0, 4, 1000)
    model = lw.BoostedClassifier(30).fit(table, signal > 0)
    chances = model.predict_proba(table)[:, 1]
    assert sums(explain.shap(model, table)) == pytest.approx(chances, abs=1e-10)
    log_odds = sums(explain.interactions(model, table, output="log_odds"))
    assert log_odds == pytest.approx(np.log(chances / (1 - chances)), abs=1e-9)
    assert explain.is_exact(model, output="log_odds")
    with pytest.raises(lw.LiftwoodError, match="linear in its trees"):
        explain.interactions(model, table)
    with pytest.raises(lw.LiftwoodError, match="has no arms"):
        explain.shap(model, table, arm=1)


def test_very_deep_trees_on_large_amounts_keep_the_sum():
    rng = np.random.default_rng(0)
    flags = (rng.random((3000, 120)) < 0.02).astype(np.float64)
    model = lw.BoostedRegressor(2, 1.0, 400, False, min_samples_leaf=1)
    model.fit(flags, 1e8 + 1e6 * flags @ rng.normal(size=120))
    found = explain.shap(model, flags[:100])
    assert np.abs(sums(found) - model.predict(flags[:100])).max() < 1e-5


def test_known_additive_effects_are_recovered():
    rng = np.random.default_rng(0)
    x, arm = rng.normal(size=(6000, 4)), rng.integers(0, 2, 6000)
    truth = np.column_stack([x[:, 0], 0.5 * np.sign(x[:, 1]), np.zeros((6000, 2))])
    y = 2 * x[:, 2] + arm * (3 + truth.sum(axis=1)) + 0.3 * rng.normal(size=6000)
    found = explain.shap(lw.DRLearner().fit(x, y, treatment=arm), x)
    assert found["base"][0] == pytest.approx(3, abs=0.1)
    assert np.abs(found.drop("base").to_numpy() - truth).mean(axis=0).max() < 0.1


def test_each_row_may_weigh_the_outputs_in_its_own_way(forest, customers):
    columns = forest.schema_.encode(customers).columns
    weights = np.random.default_rng(0).normal(size=(3, customers.height))
    predictor = forest.fitted_.predictor
    each = [contributions(predictor, columns, unit, 1) for unit in np.eye(3)]
    expected = sum(part * weight for part, weight in zip(each, weights, strict=True))
    assert contributions(predictor, columns, weights, 2) == pytest.approx(expected, abs=1e-12)


def test_every_form_of_input_and_of_the_model_gives_the_same_bits(forest, customers, tmp_path):
    def explained(model, data):
        return explain.shap(model, data, "discount", keep="customer_id")

    expected = explained(forest, customers)
    customers.write_parquet(tmp_path / "rows.parquet")
    forest.save(tmp_path / "model.lw")
    for lazy in (customers.lazy(), tmp_path / "rows.parquet"):
        found = explained(forest, lazy)
        assert isinstance(found, pl.LazyFrame)
        assert found.collect().equals(expected)
    assert explained(forest, customers[:, ::-1]).equals(expected)
    assert explained(forest, customers[77]).equals(expected[77])
    assert explained(forest, customers.clear()).schema == expected.schema
    assert explained(lw.load(tmp_path / "model.lw"), customers).equals(expected)
    alone = pickle.loads(pickle.dumps(forest)).set_params(n_jobs=1)
    assert explained(alone, customers).equals(expected)
    assert_frame_equal(explained(forest, customers.to_pandas()), expected)


def test_the_goal_leaves_the_sign_alone():
    table, signal, rng = mixed_table(1, 3, 600)
    arm = rng.integers(0, 2, 600)
    found = [
        explain.shap(lw.UpliftTree().fit(table, arm * signal, treatment=arm, goal=goal), table)
        for goal in ("max", "min")
    ]
    assert found[0].equals(found[1])


def test_odd_names_are_kept_and_a_feature_named_base_can_be_renamed():
    table, signal, _ = mixed_table(2, 3)
    table.columns = ["base", "^a$", "*"]
    model = lw.BoostedRegressor(5).fit(table, signal)
    with pytest.raises(lw.LiftwoodError, match="would be named 'base'"):
        explain.shap(model, table)
    found = explain.shap(model, table.lazy(), groups={"camp": "base"}).collect()
    assert found.columns == ["base", "camp", "^a$", "*"]
    assert sums(found) == pytest.approx(model.predict(table))


def test_unseen_levels_are_counted(forest, customers):
    with pytest.warns(lw.LiftwoodWarning, match="300 in 'channel'"):
        explain.shap(forest, customers.with_columns(channel=pl.lit("phone")), "discount")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Say which of 'discount', 'free_shipping'"),
        ({"arm": "control"}, "not a treated arm"),
        ({"arm": "discount", "output": "log_odds"}, "output must be one of"),
        ({"arm": "discount", "keep": "age"}, "keep column 'age'"),
    ],
)
def test_bad_arguments_are_refused(forest, customers, options, message):
    with pytest.raises(lw.LiftwoodError, match=message):
        explain.shap(forest, customers, **options)


def test_other_models_are_refused_naming_one_that_works(halves, customers):
    for model in (lw.TLearner(Ridge()).fit(halves[0]), Ridge()):
        with pytest.raises(lw.LiftwoodError, match=r"not made of them\. AutoUplift"):
            explain.shap(model, customers, "discount")
    with pytest.raises(lw.LiftwoodError, match="not fitted"):
        explain.shap(lw.UpliftTree(), customers)
