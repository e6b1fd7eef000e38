"""The commands check, evaluate and compare."""

import json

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
