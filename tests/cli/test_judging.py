"""The commands check, evaluate and compare."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import liftwood as lw

ROLES = ["--treatment", "offer", "--outcome", "purchased", "--control", "control"]
FEATURES = ["discount_share", "age", "channel"]


def experiment(path, **options):
    roles = {"treatment": "offer", "outcome": "purchased", "control": "control"}
    return lw.Experiment(path, **roles | options)


@pytest.fixture(autouse=True)
def in_a_folder_with_two_campaigns_and_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["old.csv", "new.csv"]):
        campaign = lw.datasets.make_campaign(3000, random_state=seed)
        campaign.frame.select(*FEATURES, "offer", "purchased").write_csv(name)
    lw.UpliftTree().fit(experiment("old.csv", exclude=[])).save("tree.lw")


@pytest.fixture
def run(run):
    def answer(*arguments, status=0):
        printed = run(*arguments, status=status)
        if status == 2:
            return printed.err
        return json.loads(printed.out) if "--json" in arguments else printed.out

    return answer


def test_check_exits_with_1_on_an_unsound_experiment(run):
    assert run("check", "new.csv", *ROLES).startswith("The experiment looks sound")
    pl.read_csv("new.csv").with_columns(paid="purchased").write_csv("leaky.csv")
    assert run("check", "leaky.csv", *ROLES, "--json", status=1)["suspects"] == ["paid"]
    run("check", "leaky.csv", *ROLES, "--exclude", "paid")
    one, other = experiment("new.csv").arms[1:]
    design = ["--design", f"{one}=5%", "--design", f"{other}=0.05"]
    facts = run("check", "new.csv", *ROLES, *design, "--json", status=1)
    assert facts["arms"]["control"]["expected_share"] == pytest.approx(0.9)


def test_evaluate_takes_the_roles_from_the_model(run):
    expected = lw.evaluate(lw.load("tree.lw"), experiment("new.csv"), level=0.9)
    facts = run("evaluate", "tree.lw", "new.csv", "--level", "0.9", "--json")
    assert lw.Evaluation.from_dict(facts) == expected
    assert run("evaluate", "tree.lw", "new.csv", *ROLES, "--level", "0.9") == f"{expected}\n"
    assert not run("evaluate", "tree.lw", "new.csv", "--no-adjust", "--json")["is_adjusted"]
    assert run("evaluate", "tree.lw", "new.csv", "--propensity", "estimate", "--json")[
        "is_adjusted"
    ]


def confounded(path, seed):
    """Whole shops get the offer, the richer ones more often. It does nothing."""
    random = np.random.default_rng(seed)
    x, draw, luck = np.repeat(random.random((3, 400)), 10, axis=1)
    chance = 0.1 + 0.8 * x
    columns = {"x": x, "chance": chance, "arm": draw < chance, "y": 3 * x + luck}
    frame = pl.DataFrame(columns).with_columns(shop=pl.int_range(pl.len()) // 10, size=1 + luck)
    frame.write_csv(path)
    return frame


def test_judging_commands_remember_clusters_weights_and_propensities(run):
    confounded("old.csv", 0)
    rows, roles = confounded("new.csv", 1), {"treatment": "arm", "outcome": "y"}
    design = {"cluster": "shop", "weight": "size", "propensity": {True: "chance"}}
    model = lw.UpliftTree().fit(lw.Experiment("old.csv", exclude=[], **roles, **design))
    model.save("shops.lw")
    test = lw.Experiment("new.csv", **roles, **design)
    found = lw.Evaluation.from_dict(run("evaluate", "shops.lw", "new.csv", "--json"))
    assert found == lw.evaluate(model, test)
    assert found.average_effect["true"].low < 0 < found.average_effect["true"].high
    compared = run("compare", "shops.lw", "new.csv", "--json")
    assert compared == lw.compare({"shops.lw": model}, test).to_dict()

    rows.drop("shop").write_csv("no-shops.csv")
    assert "--cluster ''" in run("evaluate", "shops.lw", "no-shops.csv", status=2)
    alone = run("evaluate", "shops.lw", "no-shops.csv", "--cluster", "", "--json")
    assert alone["arm_value"]["true"]["stderr"] < found.arm_value["true"].stderr / 2
    rows.drop("chance").write_csv("no-chances.csv")
    assert "column 'chance'" in run("evaluate", "shops.lw", "no-chances.csv", status=2)


def test_judging_commands_estimate_propensities_again_and_refuse_confounded_rows(run):
    confounded("old.csv", 0)
    confounded("new.csv", 1)
    roles = {"treatment": "arm", "outcome": "y", "features": ["x"], "cluster": "shop"}
    for propensity in ("estimate", "constant"):
        model = lw.TLearner().fit(lw.Experiment("old.csv", propensity=propensity, **roles))
        model.save(f"{propensity}.lw")
    effect = run("evaluate", "estimate.lw", "new.csv", "--json")["average_effect"]["true"]
    assert abs(effect["value"]) < 0.2  # The plain difference of means is 0.8.
    assert "'x' predicts the arm" in run("evaluate", "constant.lw", "new.csv", status=2)


def test_evaluate_remembers_the_goal_and_the_event_and_prints_the_kept_evaluation(run):
    for name in ("old.csv", "new.csv"):
        words = pl.col("purchased").cast(int).replace_strict({0: "stayed", 1: "left"})
        pl.read_csv(name).with_columns(words).write_csv(name)
    flags = ["--all-features", "--minimize", "--positive", "left", "--model", "tree"]
    kept = run("fit", "old.csv", *ROLES, *flags, "-o", "churn.lw", "--json")["evaluation"]
    assert run("evaluate", "churn.lw", "--json") == kept
    assert "lower 'purchased' is better" in run("evaluate", "churn.lw", "new.csv")
    assert "--level needs DATA" in run("evaluate", "churn.lw", "--level", "0.9", status=2)


def test_compare_fits_kinds_and_loads_files(run):
    facts = run("compare", "new.csv", *ROLES, "--all-features", "--json")
    assert list(facts["standings"]) == ["auto", "forest", "x", "response model"]
    facts = run("compare", "tree.lw", "new.csv", "--model", "r", "--train", "old.csv", "--json")
    assert (list(facts["standings"])[:2], facts["rows"]) == (["tree.lw", "r"], 3000)
    expected = lw.compare({"tree.lw": lw.load("tree.lw")}, experiment("new.csv"))
    assert run("compare", "new.csv", "--model", "tree.lw") == f"{expected}\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["evaluate", "tree.lw", "old.csv"], "fitted on some or all of these rows"),
        (["evaluate", "tree.lw"], "holds no evaluation"),
        (["evaluate", "tree.lw", "new.csv", "new.csv"], "named twice"),
        (["evaluate", "tree.lw", "new.csv", "--minimize"], "the same goal"),
        (["compare", "tree.lw", "old.csv"], "fitted on some or all of these rows"),
        (["compare", "tree.lw"], "Name a file of rows"),
        (["compare", "new.csv"], "Missing option '--treatment'"),
        (["compare", "new.csv", *ROLES], "Say which columns"),
        (["compare", "new.csv", *ROLES, "--model", "forrest"], "neither a file nor one of"),
        (["check", "new.csv", *ROLES, "--design", "0.5"], "as ARM=SHARE"),
        (["check", "new.csv", *ROLES, "--power", "80"], "power must be"),
    ],
)
def test_bad_input_exits_with_2(run, arguments, message):
    assert message in run(*arguments, status=2)


PRICES = ["--value", "discount_share", "--cost", "1"]


@pytest.mark.parametrize(
    "command",
    [
        ["check", "new.csv", *ROLES, "--feature", "age", "--weight", "discount_share"],
        ["evaluate", "tree.lw", "new.csv"],
        ["compare", "tree.lw", "new.csv"],
        ["report", "tree.lw", "new.csv", *PRICES, "--population", "new.csv"],
        ["drift", "tree.lw", "new.csv", "--exclude", "age"],
        ["drift", "new.csv", "old.csv", "--feature", "age"],
    ],
    ids=lambda command: command[0],
)
def test_a_header_in_capitals_and_rows_of_separators_change_nothing(run, command):
    clean = run(*command, "--json")
    header, rows = Path("new.csv").read_text().split("\n", 1)
    Path("new.csv").write_text(f"{header.upper()}\n{rows}" + ",,,,\n" * 300)
    assert run(*command, "--json") == clean


def test_roles_and_prices_in_a_file_are_found_in_another_case_if_only_one_matches(run):
    rows = pl.read_csv("new.csv").with_columns(worth=pl.col("discount_share") * 40)
    rows.rename(str.upper).write_csv("loud.csv")
    found = experiment("loud.csv", features=["age"], weight="worth")
    assert (found.outcome, found.features) == ("purchased", ["age"])
    assert np.array_equal(found.outcomes, rows["purchased"])
    policy = lw.Policy(lw.load("tree.lw"), value="worth", cost=1)
    assert policy.assign("loud.csv").collect().equals(policy.assign(rows))
    run("assign", "tree.lw", "loud.csv", "--value", "worth", "--cost", "1", "-o", "arms.csv")
    assert pl.read_csv("arms.csv").equals(policy.assign(rows))
    rows.rename(str.upper).with_columns(Purchased=0).write_csv("loud.csv")
    with pytest.raises(lw.LiftwoodError, match="'purchased' is not in the data"):
        experiment("loud.csv")


def test_arms_that_numbers_would_merge_stay_apart(run):
    names = {"control": "1", "discount": "1.1", "free_shipping": "1.10"}
    pl.read_csv("new.csv").with_columns(pl.col("offer").replace(names)).write_csv("versions.csv")
    found = run("check", "versions.csv", *ROLES[:4], "--control", "1", "--json")
    assert set(found["arms"]) == set(names.values())


def test_a_saved_policy_stands_for_its_model(run):
    lw.Policy(lw.load("tree.lw"), value=40, cost=1).save("policy.lw")
    assert run("evaluate", "policy.lw", "new.csv") == run("evaluate", "tree.lw", "new.csv")


def test_the_outcome_may_be_excluded_against_a_model_but_not_a_typo(run):
    assert run("drift", "tree.lw", "new.csv", "--exclude", "purchased").startswith("No drift")
    assert "'agee'" in run("drift", "tree.lw", "new.csv", "--exclude", "agee", status=2)


def test_the_training_file_is_known_in_another_order_but_its_people_may_be_tested_again(run):
    old = pl.read_csv("old.csv")
    old.sort("age").write_csv("sorted.csv")
    assert "in another order" in run("evaluate", "tree.lw", "sorted.csv", status=2)
    with pytest.raises(lw.LiftwoodError, match="in another order"):
        lw.Policy(lw.load("tree.lw"), value=40, cost=1).evaluate(experiment("sorted.csv"))
    old.with_columns(pl.read_csv("new.csv")["offer", "purchased"]).write_csv("again.csv")
    assert run("evaluate", "tree.lw", "again.csv", "--json")["rows"] == 3000


def test_options_for_a_csv_file_are_not_held_against_a_parquet_file_beside_it(run):
    pl.read_csv("old.csv").write_parquet("old.parquet")
    for command, flag in (("compare", "--train"), ("report", "--population")):
        line = [command, "tree.lw", "new.csv", flag, "old.parquet"]
        assert run(*line, "--separator", ",") == run(*line)
