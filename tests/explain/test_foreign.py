"""Another library's estimator gets the rows as it was fitted on them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

import liftwood as lw
from liftwood.explain import importance, partial_dependence, what_if

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "the plan": pd.Categorical(RNG.choice(["z", "a"], 1500), categories=["z", "a"]),
        "tier": pd.Categorical(RNG.choice([10, 20, 30], 1500)),
        "hiss": RNG.normal(size=1500),
    }
)
Y = RNG.random(1500) < 0.1 + 0.5 * (ROWS["tier"] == 20) + 0.2 * (ROWS["the plan"] == "a")
FEW = ROWS[ROWS["tier"] != 20].head(40)
ENCODER = make_column_transformer((OneHotEncoder(), ["the plan", "tier"]), remainder="passthrough")
MODELS = {
    "xgboost": XGBClassifier(n_estimators=10, max_depth=2, enable_categorical=True, n_jobs=1),
    "lightgbm": LGBMClassifier(n_estimators=20, num_leaves=4, verbose=-1, n_jobs=1),
    "histogram": HistGradientBoostingClassifier(max_iter=20, max_depth=2),
    "pipeline": make_pipeline(ENCODER, LogisticRegression()),
}


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    with threadpool_limits(1):
        yield MODELS[request.param].fit(ROWS, Y)


def chances(model, tier):
    changed = FEW.assign(tier=pd.Categorical([tier] * len(FEW), dtype=ROWS["tier"].dtype))
    return model.predict_proba(changed)[:, 1]


def test_views_keep_a_category_of_numbers(model):
    found = partial_dependence(model, FEW, "tier", values=[10, 20]).frame["mean"]
    np.testing.assert_allclose(found, [chances(model, it).mean() for it in (10, 20)], atol=1e-6)
    assert importance(model, ROWS, y=Y, repeats=1).features[:2] == ["tier", "the plan"]
    with pytest.raises(lw.LiftwoodError, match="never saw the level '40'"):
        partial_dependence(model, FEW, "tier", values=[40])


@pytest.mark.parametrize("form", [lambda rows: rows, pl.from_pandas], ids=["pandas", "polars"])
def test_advice_keeps_it_too(model, form):
    advice = what_if(model, form(FEW), {"tier": [20]}, reference=ROWS)
    expected = chances(model, 20) - model.predict_proba(FEW)[:, 1]
    np.testing.assert_allclose(advice["gain"], expected, atol=1e-6)


def test_a_level_that_only_the_encoder_knows_does_not_become_a_gap():
    model = MODELS["histogram"].fit(ROWS, Y)
    lacking = FEW.assign(tier=FEW["tier"].cat.remove_unused_categories())
    expected = chances(model, 20) - model.predict_proba(FEW)[:, 1]
    np.testing.assert_allclose(what_if(model, lacking, {"tier": [20]})["gain"], expected)


def test_lightgbm_gets_its_categories_from_any_rows():
    model, rows = MODELS["lightgbm"].fit(ROWS, Y), lw.scan(FEW)
    found = partial_dependence(model, rows, "tier", values=[20]).frame["mean"].item()
    assert found == pytest.approx(chances(model, 20).mean())
    with pytest.raises(lw.LiftwoodError, match="fitted on 2 pandas categories"):
        partial_dependence(model, rows.with_columns(tier=10), "hiss")


def test_a_column_named_by_an_integer():
    rows = pd.DataFrame(RNG.normal(size=(50, 2)))
    curve = partial_dependence(LinearRegression().fit(rows, 3 * rows[1]), rows, 1, values=[2])
    assert curve.frame["mean"].item() == pytest.approx(6)
