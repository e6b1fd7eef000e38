import json

import numpy as np
import polars as pl
import pytest

import liftwood as lw
from liftwood import explain

BUYING = {"buying": ["orders_last_year", "spend_last_year"]}


def test_a_summary_ranks_the_mean_sizes_of_its_sampled_rows(forest, customers):
    found = explain.summary(forest, customers.lazy(), "discount", BUYING, max_rows=100)
    expected = explain.shap(forest, customers[found.positions], "discount", BUYING)
    assert found.contributions.equals(expected.drop("base"))
    sizes = expected.drop("base").select(pl.all().abs().mean()).row(0, named=True)
    assert dict(found.frame["feature", "mean_abs"].rows()) == pytest.approx(sizes)
    assert found.frame["mean_abs"].is_sorted(descending=True)
    assert "100 of 300 rows" in str(found).replace("\n", " ")
    assert json.loads(json.dumps(found.to_dict()))["groups"] == BUYING


def test_a_summary_follows_an_experiments_weights(forest, customers):
    roles = {"treatment": "offer", "control": "control", "outcome": "purchased"}
    weights = np.arange(300) % 3
    weighted = lw.Experiment(customers.with_columns(w=weights), weight="w", **roles)
    repeated = customers[np.repeat(np.arange(300), weights)]
    one, other = (explain.summary(forest, it, "discount").frame for it in (weighted, repeated))
    assert one["mean_abs"].to_list() == pytest.approx(other["mean_abs"].to_list())


def test_a_waterfall_leads_from_the_base_to_the_rows_prediction(forest, customers):
    found = explain.waterfall(forest, customers.lazy(), "discount", row=7)
    expected = explain.shap(forest, customers, "discount").row(7, named=True)
    assert dict(found.frame["feature", "contribution"].rows()) | {"base": found.base} == expected
    assert found.prediction == pytest.approx(forest.predict_array(customers, "discount")[7])
    assert dict(found.frame["feature", "value"].rows())["channel"] == customers["channel"][7]
    short = found.steps(2)
    assert [step[0] for step in short[2:]] == ["9 others"]
    assert found.base + sum(step[2] for step in short) == pytest.approx(found.prediction)


def test_rows_that_are_not_there_are_refused(forest, customers):
    with pytest.raises(lw.LiftwoodError, match="no row 300: the data has 300"):
        explain.waterfall(forest, customers, "discount", row=300)
    with pytest.raises(lw.LiftwoodError, match="no rows to explain"):
        explain.summary(forest, customers.clear(), "discount")


@pytest.mark.filterwarnings("ignore")  # The shap package's own.
def test_the_shap_package_draws_an_explanation(forest, customers):
    import matplotlib.pyplot as plt
    import shap

    rows = customers.head(40)
    found = explain.to_shap(forest, rows, "discount")
    predicted = forest.predict_array(rows, "discount")
    assert found.base_values + found.values.sum(axis=1) == pytest.approx(predicted)
    assert found[:, "orders_last_year"].data.tolist() == rows["orders_last_year"].to_list()
    for draw, part in [
        (shap.plots.beeswarm, found),
        (shap.plots.bar, found),
        (shap.plots.waterfall, found[0]),
        (shap.plots.scatter, found[:, "discount_share"]),
        (shap.plots.scatter, found[:, "channel"]),
    ]:
        draw(part, show=False)
        assert plt.gcf().axes[0].has_data()
        plt.close("all")
    squares = explain.to_shap(forest, rows, "discount", interactions=True).values
    assert squares.sum(axis=2) == pytest.approx(found.values)
