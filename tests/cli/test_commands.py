import json
import subprocess
import sys

import click
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import liftwood as lw
from liftwood.cli import liftwood

CAMPAIGN = lw.datasets.make_campaign(4000)
ROWS = CAMPAIGN.frame.select("customer_id", *CAMPAIGN.features, CAMPAIGN.treatment, "purchased")
ROLES = ["--treatment", CAMPAIGN.treatment, "--outcome", "purchased", "--control", "control"]
FIT = ["fit", "campaign.csv", *ROLES, "--id", "customer_id", "-o", "model.lw"]


@pytest.fixture(autouse=True)
def in_a_folder_with_a_campaign(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS.write_csv("campaign.csv")


def test_the_demo_says_that_it_is_simulated_finds_the_true_effects_and_reports(run, tmp_path):
    assert run("demo").out.startswith("SIMULATED")
    assert {path.name for path in tmp_path.iterdir()} == {"campaign.csv", "liftwood-demo.html"}
    facts = json.loads(run("demo", "--json", "-o", "mine.html").out)
    assert min(facts["correlation_with_truth"].values()) > 0.8
    assert min(qini["low"] for qini in facts["evaluation"]["qini"].values()) > 0
    assert facts["profit"]["against_best_offer"]["low"] > 0
    page = (tmp_path / "mine.html").read_text(encoding="utf-8")
    assert "<h1>Personalise the offers</h1>" in page
    assert "Simulated" in page


def test_fit_judges_on_held_out_rows_and_saves_a_model_of_all_rows(run):
    printed = run(*FIT, "--all-features", "--criterion", "kl").out
    train, test = CAMPAIGN.split(test_share=0.3)
    judged = lw.evaluate(lw.UpliftForest("kl").fit(train), test)
    assert str(judged) in printed
    assert all(name in printed for name in CAMPAIGN.features)
    saved = lw.load("model.lw")
    assert saved.evaluation_ == judged
    assert_frame_equal(saved.predict(ROWS), lw.UpliftForest("kl").fit(CAMPAIGN).predict(ROWS))


def test_flags_reach_the_experiment_and_the_model(run):
    ROWS.with_columns(w=pl.col("customer_id") % 3 + 1, p=1 / 3).write_csv("campaign.csv")
    flags = "--criterion euclidean --feature age --feature orders_last_year"
    flags += " --categorical orders_last_year --minimize"
    flags += " --weight w --propensity discount=p --propensity free_shipping=0.33 --honest"
    flags += " --n-estimators 7 --max-depth 3 --max-features all --random-state 0 --test-share 0.5"
    facts = json.loads(run(*FIT, *flags.split(), "--json").out)
    experiment = lw.Experiment(
        "campaign.csv",
        treatment=CAMPAIGN.treatment,
        outcome="purchased",
        control="control",
        features=["age", "orders_last_year"],
        categorical="orders_last_year",
        goal="min",
        weight="w",
        propensity={"discount": "p", "free_shipping": 0.33},
    )
    twin = lw.UpliftForest("euclidean", n_estimators=7, max_depth=3, max_features=None, honest=True)
    assert_frame_equal(lw.load("model.lw").recommend(ROWS), twin.fit(experiment).recommend(ROWS))
    assert facts["features"] == experiment.features
    assert facts["evaluation"]["rows"] == pytest.approx(2000, abs=2)


@pytest.mark.parametrize(
    ("flags", "model"),
    [
        ([], lw.AutoUplift()),
        (["--n-jobs", "1"], lw.AutoUplift(n_jobs=1)),
        (["--max-depth", "2"], lw.UpliftForest(max_depth=2)),
        (["--model", "dr"], lw.DRLearner()),
    ],
)
def test_the_default_is_auto_and_a_flag_of_forests_implies_one(run, flags, model):
    assert run(*FIT, "--all-features", *flags).out.startswith(repr(model))
    assert_frame_equal(lw.load("model.lw").predict(ROWS), model.fit(CAMPAIGN).predict(ROWS))


def test_estimated_propensities_report_their_overlap(run):
    flags = ["--all-features", "--propensity", "estimate"]
    printed, facts = run(*FIT, *flags).out, json.loads(run(*FIT, *flags, "--json").out)
    for arm, overlap in zip(CAMPAIGN.arms, facts["overlap"], strict=True):
        assert overlap["median"] == pytest.approx(1 / 3, abs=0.02)
        assert f"Chance of {arm}: {overlap['least']:.3f} to" in printed


def test_a_tree_prints_its_rules(run):
    printed = run(*FIT, "--all-features", "--model", "tree").out
    assert all(rule in printed for rule in lw.load("model.lw").rules()["rule"])


def test_score_keeps_ids_as_typed_in_a_file_with_another_layout(run):
    run(*FIT, "--all-features")
    rows = ROWS.with_columns(customer_id=pl.format("00{}", "customer_id")).reverse()
    rows.write_csv("next.csv", separator=";", decimal_comma=True, include_bom=True)
    printed = run("score", "model.lw", "next.csv", "--keep", "customer_id", "-o", "scores.parquet")
    assert "4,000 rows" in printed.out
    expected = lw.load("model.lw").predict(rows, keep="customer_id")
    assert_frame_equal(pl.read_parquet("scores.parquet"), expected, check_exact=True)


def test_warnings_go_to_standard_error_once(run):
    printed = run(*FIT, "--all-features", "--min-samples-leaf", "9999", "--json")
    assert printed.err.count("Warning: No split was found") == 1
    assert json.loads(printed.out)["rows"] == 4000


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "--all-features"),
        ("--all-features --feature age", "contradict"),
        ("--all-features --control holdout", "'holdout' is not in the treatment column"),
        ("--exclude agee", "Did you mean 'age'"),
        ("--all-features --outcome spend_last_year --criterion kl", "'euclidean'"),
        ("--all-features --model tree --n-estimators 5", "no argument 'n_estimators'"),
        ("--all-features --max-features 0.x", "--max-features"),
        ("--all-features --propensity 0.5 --propensity 0.2", "ARM=VALUE"),
        ("--all-features -o campaign.csv", "also an input"),
        ("--all-features -o absent/model.lw", "no folder"),
        ("--all-features -o other.csv", "named like a file of rows"),
        ("--all-features camp*.csv", "named twice"),
        ("--all-features --model auto --criterion kl", "no argument 'criterion'"),
        ("--all-features --skip-lines 99999", "is empty"),
        ("--all-features --outcome channel", "--positive"),
        ("--all-features absent.csv", "No file matches 'absent.csv'"),
    ],
)
def test_bad_input_exits_with_2_and_names_the_cause(run, tmp_path, flags, cause):
    printed = run(*FIT, *flags.split(), status=2)
    assert cause in printed.err
    assert not printed.out
    assert [path.name for path in tmp_path.iterdir()] == ["campaign.csv"]


def test_the_process_exits_with_2_and_no_traceback():
    command = [sys.executable, "-m", "liftwood", "score", "campaign.csv", "x.csv", "-o", "y.csv"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert done.stderr.startswith("Error: 'campaign.csv' is not a Liftwood model file")
    assert done.stderr.count("\n") == 1


def test_importing_loads_no_library_but_numpy_and_polars():
    code = "import sys, numpy, polars; old = {*sys.modules}; import liftwood; "
    code += "print(*{name.split('.')[0] for name in {*sys.modules} - old})"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert set(loaded) - {"numpy", "polars", *sys.stdlib_module_names} == {"liftwood"}


def test_hillstrom_from_file_to_scores(run, public_data):
    data = str(public_data / "hillstrom.csv")
    roles = ["--treatment", "segment", "--control", "No E-Mail", "--outcome", "visit"]
    flags = ["--exclude", "conversion", "--exclude", "spend", "--criterion", "kl"]
    facts = json.loads(run("fit", data, *roles, *flags, "-o", "hillstrom.lw", "--json").out)
    assert len(facts["features"]) == 8
    assert facts["evaluation"]["qini"]["Womens E-Mail"]["low"] > 0
    run("score", "hillstrom.lw", data, "--keep", "recency", "-o", "scores.parquet")
    scores = pl.read_parquet("scores.parquet")
    assert scores.columns == ["recency", "uplift_Mens E-Mail", "uplift_Womens E-Mail"]
    assert scores["recency"].equals(pl.read_csv(data, infer_schema_length=None)["recency"])
    assert scores.mean().row(0)[1:] == pytest.approx((0.0766, 0.0452), abs=0.005)


def test_help_gives_each_commands_own_summary(run):
    listed = " ".join(run("--help").out.split())
    context = click.Context(liftwood)
    for name in liftwood.list_commands(context):
        assert f"{name} {liftwood.get_command(context, name).help.splitlines()[0]}" in listed
