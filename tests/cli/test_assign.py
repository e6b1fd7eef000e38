import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import liftwood as lw
from liftwood.cli import main

CAMPAIGN = lw.datasets.make_campaign(4000)
MODEL = lw.UpliftTree(max_depth=3).fit(CAMPAIGN)
POLICY = lw.Policy(MODEL, value=10, cost={"discount": "postage", "free_shipping": 0.3})
ROWS = CAMPAIGN.frame.with_columns(postage=0.5)
PRICES = ["--value", "10", "--cost", "discount=postage", "--cost", "free_shipping=0.3"]
FILES = ["rows.csv", "-o", "arms.parquet"]


@pytest.fixture(autouse=True)
def in_a_folder_with_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS.write_csv("rows.csv", float_precision=4)
    MODEL.save("model.lw")
    POLICY.save("policy.lw")


@pytest.mark.parametrize("priced", [["model.lw", *PRICES], ["policy.lw"]])
def test_it_writes_what_the_library_gives_and_adds_it_up(priced, capsys):
    terms = ["--budget", "200", "--explore", "0.1", "--seed", "3", "--reasons", "1", "--details"]
    assert main(["assign", *priced, *FILES, *terms, "--keep", "postage", "--json"]) == 0
    facts, found = json.loads(capsys.readouterr().out), pl.read_parquet("arms.parquet")
    terms = {"budget": 200, "explore": 0.1, "random_state": 3, "reasons": 1, "details": True}
    assert_frame_equal(found, POLICY.assign(ROWS, keep="postage", **terms))
    assert facts["rows_by_arm"] == dict(found["arm"].value_counts().rows())
    assert facts["expected_profit"] == pytest.approx(found["expected_profit"].sum())
    assert 198 < facts["fixed_cost"] <= facts["budget"] == 200


@pytest.mark.parametrize("budget", [None, 200])
def test_a_late_blank_line_changes_neither_arms_nor_totals(budget, capsys, tmp_path):
    *lines, last = (path := tmp_path / "rows.csv").read_text().splitlines()
    path.write_text("\n".join([*lines, "", last]))
    terms = [f"--budget={budget}"] if budget else []
    assert main(["assign", "policy.lw", *FILES, *terms, "--json"]) == 0
    facts, found = json.loads(capsys.readouterr().out), pl.read_parquet("arms.parquet")
    assert_frame_equal(found, POLICY.assign(ROWS, budget=budget))
    assert facts["rows_by_arm"] == {arm: (found["arm"] == arm).sum() for arm in MODEL.arms_}


def test_flags_replace_a_policys_prices_and_conversion_costs_are_reported(capsys):
    assert main(["assign", "policy.lw", *FILES, "--cost", "0", "--conversion-cost", "1"]) == 0
    paid = pl.read_parquet("arms.parquet")["expected_conversion_cost"].sum()
    assert f"Fixed costs are 0, and conversions should cost {paid:,.0f}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["model.lw", *FILES, "--value", "1"], "Give --cost"),
        (["model.lw", *FILES, "--value", "1", "--cost", "discount=1"], "'free_shipping'"),
        (["policy.lw", *FILES, "--cost", "1", "--cost", "2"], "ARM=AMOUNT"),
        (["policy.lw", *FILES, "--value", "1,5"], "'1,5' is not in the data"),
        (["policy.lw", *FILES, "--budget", "-1"], "at least 0"),
        (["policy.lw", "rows.csv", "-o", "rows.csv"], "also an input"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(arguments, message, capsys, tmp_path):
    assert main(["assign", *arguments]) == 2
    assert message in capsys.readouterr().err
    assert len(list(tmp_path.iterdir())) == 3
