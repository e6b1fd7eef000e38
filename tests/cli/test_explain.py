import json
import shlex

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import liftwood as lw
from liftwood import explain


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("explain")
    train, test = lw.datasets.make_campaign(16_000).split(test_share=0.5)
    model = lw.UpliftForest("euclidean", n_estimators=20, max_depth=4).fit(train)
    model.save(folder / "model.lw")
    lw.Policy(model, value=40, cost=1).save(folder / "policy.lw")
    table = train.frame["orders_last_year", "region"]
    lw.BoostedRegressor(20).fit(table, train.frame["spend_last_year"]).save(folder / "spend.lw")
    test.frame.write_csv(folder / "rows.csv", separator=";")
    return folder, model, test


@pytest.fixture
def run(run, saved, monkeypatch):
    monkeypatch.chdir(saved[0])

    def explain(flags, status=0, model="model.lw"):
        printed = run("explain", model, "rows.csv", *shlex.split(flags), status=status)
        if status:
            return printed.err
        return json.loads(printed.out) if "--json" in flags else printed.out

    return explain


def test_each_view_is_the_librarys(run, saved):
    _, model, test = saved
    arms, near = model.arms_[1:], {"near": ["km_to_store", "channel"]}
    for flags, expected in {
        "": [explain.summary(model, test, arm) for arm in arms],
        "--row 3 --of outcome": [
            explain.waterfall(model, test, arm, row=3, output="outcome") for arm in model.arms_
        ],
        "--row 0 --arm discount --group near=km_to_store,channel": [
            explain.waterfall(model, test, "discount", near)
        ],
        "--dependence age --max-rows 50": [
            explain.partial_dependence(model, test, "age", max_rows=50)
        ],
    }.items():
        assert run(f"{flags} --json")["explanations"] == [each.to_dict() for each in expected]
    assert run("", model="policy.lw") == run("")


def test_the_held_out_views_take_their_roles_from_the_model(run):
    for view in ("--importance", "--modifiers"):
        (found,) = run(f"{view} --arm free_shipping --json")["explanations"]
        clear = {each["feature"] for each in found["features"] if each["above_noise"]}
        assert clear == {"km_to_store", "channel"}
    printed = run("--importance --outcome spend_last_year", model="spend.lw")
    assert "'orders_last_year'." in printed


def test_every_rows_contributions_are_written(run, saved):
    _, model, test = saved
    for flag, function in (("", explain.shap), ("--interactions", explain.interactions)):
        facts = run(f"-o why.parquet --arm discount --keep customer_id --json {flag}")
        assert (facts["rows"], facts["explained"]) == (len(test), "uplift_discount")
        written = pl.read_parquet("why.parquet")
        assert_frame_equal(written.drop("customer_id"), function(model, test, "discount"))
        assert written["customer_id"].cast(pl.Int64).equals(test.frame["customer_id"])


def test_a_plot_is_written_in_the_format_of_its_name(run, saved):
    assert "Wrote a.png" in run("--arm discount --plot a.png --kind beeswarm --max-rows 99")
    assert (saved[0] / "a.png").read_bytes().startswith(b"\x89PNG")
    run("--arm discount --plot a.svg --row 1")
    assert "<svg" in (saved[0] / "a.svg").read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--row 1 --importance", "only one of --row, --importance"),
        ("-o out.csv", "(--arm)"),
        ("--plot out.png", "(--arm)"),
        ("--plot rows.csv --arm discount", "must end in one of .png"),
        ("-o rows.csv --arm discount", "also an input"),
        ("-o out.csv --max-rows 5", "--max-rows would do nothing"),
        ("--keep age", "--keep would do nothing"),
        ("--kind beeswarm", "--kind would do nothing"),
        ("--outcome age", "--outcome would do nothing"),
        ("--group age", "has no '='"),
        ("--group a=age --correlated", "contradict"),
        ("--dependence height", "does not read 'height'"),
        ("--row 99999", "no row 99,999"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(run, saved, flags, message):
    assert message in run(flags, status=2)
    assert not list(saved[0].glob("out.*"))
