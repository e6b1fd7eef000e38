import numpy as np
import polars as pl
import pytest

import liftwood as lw
from liftwood import explain

HISTORY = ["orders_last_year", "spend_last_year"]


def test_a_group_is_the_sum_of_its_members(forest, customers):
    apart = explain.shap(forest, customers, "discount")
    found = explain.shap(forest, customers, "discount", {"history": HISTORY})
    assert found.columns[:4] == ["base", "days_since_purchase", "history", "discount_share"]
    assert found["history"].to_numpy() == pytest.approx(apart[HISTORY].sum_horizontal().to_numpy())
    assert found.drop("history").equals(apart.drop(HISTORY))


def test_a_group_keeps_the_interactions_inside_it(forest, customers):
    apart = explain.interactions(forest, customers, "discount")
    found = explain.interactions(forest, customers, "discount", {"history": HISTORY})
    for name, parts in {
        "history": [*HISTORY, " & ".join(HISTORY)],
        "history & age": [f"{name} & age" for name in HISTORY],
    }.items():
        assert found[name].to_numpy() == pytest.approx(apart[parts].sum_horizontal().to_numpy())


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"a": ["age", "height"]}, "names 'height'"),
        ({"a": ["age"], "b": ["age", "region"]}, "in both 'a' and 'b'"),
        ({"age": ["region"]}, "name of a feature outside it"),
        ({"a": []}, "is empty"),
        ([["age", "region"]], "give each group a name"),
        ("auto", "must be 'correlated'"),
    ],
)
def test_bad_groups_are_refused(forest, customers, groups, message):
    with pytest.raises(lw.LiftwoodError, match=message):
        explain.shap(forest, customers, "discount", groups)


@pytest.fixture(scope="module")
def related():
    rng = np.random.default_rng(0)
    size, town, other = rng.normal(size=600), rng.integers(0, 12, 600), rng.integers(0, 100, 600)
    return pl.DataFrame(
        {
            "size": size,
            "town": [f"t{it}" for it in town],
            "smallness": np.where(rng.random(600) < 0.1, np.nan, np.exp(-3 * size)),
            "county": [f"c{it // 3}" for it in town],
            "altitude": (town // 3 % 2) + 0.1 * rng.normal(size=600),
            "noise": rng.normal(size=600),
            "many levels": [f"m{it}" for it in other],
            "constant": np.ones(600),
        }
    )


def test_numbers_and_categories_that_move_together_are_found(related):
    assert explain.correlated_groups(related) == {
        "size + smallness": ["size", "smallness"],
        "town + county + altitude": ["town", "county", "altitude"],
    }
    assert explain.correlated_groups(related.lazy(), threshold=0.25) == explain.correlated_groups(
        related
    )
    assert explain.correlated_groups(related, ["size", "noise"]) == {}
    with pytest.raises(lw.LiftwoodError, match="at least 30 rows"):
        explain.correlated_groups(related.head(5))


def test_a_chain_of_correlations_does_not_join_its_ends():
    a, c = np.random.default_rng(1).normal(size=(2, 5000))
    table = pl.DataFrame({"a": a, "b": 1.1 * a + c, "c": c})
    assert explain.correlated_groups(table, threshold=0.5) == {"a + b": ["a", "b"]}


def test_a_group_recovers_the_credit_that_collinear_features_split(related):
    model = lw.BoostedRegressor(60).fit(related, related["size"].clip(-2, 2))
    found = explain.shap(model, related, groups="correlated")
    assert np.corrcoef(found["size + smallness"], related["size"])[0, 1] > 0.98
    assert "size" not in found.columns
