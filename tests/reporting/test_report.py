import base64
import json
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

import liftwood as lw
from liftwood.cli import main
from liftwood.reporting import plots

CAMPAIGN = lw.datasets.make_campaign(16_000)
TRAIN, TEST = CAMPAIGN.split(test_share=0.5)
MODEL = lw.UpliftForest(n_estimators=20).fit(TRAIN)
POLICY = lw.Policy(MODEL, value=40, cost=1)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_names_stay_text_in_the_page_and_its_charts_and_nothing_loads(hostile):
    found = lw.report(
        hostile.policy, hostile.test, population=hostile.newcomers, title=hostile.script
    )
    page = Page(found.html)
    assert "script" not in page.tags
    assert hostile.script in page.text
    assert len(page.links) >= 4
    charts = [link.removeprefix("data:image/svg+xml;base64,") for link in page.links]
    trees = [ElementTree.fromstring(base64.b64decode(chart, validate=True)) for chart in charts]
    assert not any("script" in node.tag for tree in trees for node in tree.iter())
    assert any(hostile.formula in "".join(tree.itertext()) for tree in trees)
    assert Page(found._repr_html_()).tags == {"iframe"}
    for part in (found.evaluation, found.profit, found.segments, found.drift, found.soundness):
        assert "script" not in Page(part._repr_html_()).tags


def test_the_verdict_comes_first_and_the_figures_are_the_policys(tmp_path):
    found = lw.report(POLICY, TEST, tmp_path / "report.html", budget_per_row=0.3)
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    profit = POLICY.evaluate(TEST, 0.3)
    assert found.to_dict()["profit"] == profit.to_dict()
    assert html.index("<h1>Personalise the offers") < html.index("<section>")
    assert f"<strong>+{1000 * profit.profit.value:,.0f}</strong>" in html


def test_noise_gets_no_good_verdict():
    rng = np.random.default_rng(0)
    rows = pl.DataFrame({name: rng.integers(0, 2, 4000) for name in ("a", "b", "arm", "y")})
    train, test = lw.Experiment(rows, treatment="arm", outcome="y", exclude=[]).split(
        test_share=0.5
    )
    assert lw.report(lw.UpliftForest().fit(train), test).verdict.startswith("No clear gain")


def test_an_unsound_experiment_overrules_the_figures():
    rows = lw.datasets.make_campaign(6000, random_state=1).frame
    lopsided = rows.filter((pl.col("offer") != "control") | (pl.col("age") > 45))
    roles = {"treatment": "offer", "control": "control", "outcome": "purchased"}
    found = lw.report(MODEL, lw.Experiment(lopsided, **roles, propensity="constant"))
    assert found.verdict.startswith("Do not act on this experiment yet")


def test_without_matplotlib_the_page_is_written_and_says_what_its_charts_need(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(plots, "find_spec", lambda name: None)
    with pytest.warns(lw.LiftwoodWarning, match="plot extra"):
        lw.report(MODEL, TEST, tmp_path / "plain.html")
    page = Page((tmp_path / "plain.html").read_text(encoding="utf-8"))
    assert {"h1", "table"} <= page.tags
    assert "img" not in page.tags
    assert "liftwood[plot]" in page.text


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lw.report(MODEL, TRAIN), "fitted on"),
        (lambda: lw.report(MODEL), "needs held-out rows"),
        (lambda: lw.report(MODEL, TEST, budget_per_row=1), "needs prices"),
        (lambda: lw.report(MODEL, TEST, "campaign.csv"), r"must end in \.html"),
        (lambda: lw.report(MODEL, TEST, comparison=MODEL), "what compare returns"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(lw.LiftwoodError, match=message):
        call()


def test_the_command_reports_on_a_kept_evaluation_and_on_new_rows(tmp_path, monkeypatch, capsys):
    def run(line):
        status, printed = main(line.split()), capsys.readouterr()
        return json.loads(printed.out) if status == 0 else printed.err

    monkeypatch.chdir(tmp_path)
    for name, part in (("old", TRAIN), ("new", TEST)):
        part.frame.select(*CAMPAIGN.features, "offer", "purchased").write_parquet(f"{name}.parquet")
    roles = "--treatment offer --control control --outcome purchased --all-features"
    fitted = run(f"fit old.parquet {roles} --model tree -o m.lw --json")
    assert run("report m.lw --json")["evaluation"] == fitted["evaluation"]
    assert "<h1>" in (tmp_path / "report.html").read_text(encoding="utf-8")
    priced = run("report m.lw new.parquet --value 40 --cost 1 --population old.parquet --json")
    policy = lw.Policy(lw.load("m.lw"), value=40, cost=1)
    assert priced["profit"]["profit"]["value"] == pytest.approx(policy.evaluate(TEST).profit.value)
    assert not priced["drift"]["drifted"]
    assert "needs held-out rows" in run("report m.lw --value 40 --cost 1")
    assert "need DATA" in run("report m.lw --outcome age")


ROLES = {"treatment": "offer", "control": "control", "outcome": "purchased"}
LATER = lw.datasets.make_campaign(4000, random_state=1).frame


def test_rows_that_evaluate_refuses_as_confounded_get_a_page_that_says_so():
    lopsided = LATER.filter((pl.col("offer") != "control") | (pl.col("age") > 45))
    experiment = lw.Experiment(lopsided, **ROLES)
    found = lw.report(POLICY, experiment)
    assert found.verdict.startswith("Do not act on this experiment yet")
    assert "'age' predicts the arm" in found.verdict
    with pytest.raises(lw.LiftwoodError, match="do not look randomised"):
        lw.evaluate(MODEL, experiment)


@pytest.mark.parametrize("judged", [MODEL, POLICY])
def test_drift_is_in_the_models_features_whichever_the_experiment_names(judged):
    experiment = lw.Experiment(LATER, **ROLES, features=["channel"])
    older = LATER.select(MODEL.features_).with_columns(pl.col("age") + 5)
    drift = lw.report(judged, experiment, population=older).drift
    assert drift.features.filter("drifted")["feature"].to_list() == ["age"]


def test_profit_budgets_and_segments_are_for_the_same_population():
    experiment, older = lw.Experiment(LATER, **ROLES), LATER.filter(pl.col("age") > 40)
    found = lw.report(POLICY, experiment, population=older)
    profit = POLICY.evaluate(experiment, population=older)
    assert found.profit.to_dict() == profit.to_dict()
    assert profit.profit.value != pytest.approx(POLICY.evaluate(experiment).profit.value)
    assert found.budget_curve.full_profit.value == pytest.approx(profit.profit.value)
    parts = [each.share * each.profit.value for each in found.segments.segments]
    assert sum(parts) == pytest.approx(profit.profit.value)


def test_a_few_clusters_get_no_confident_headline():
    shops = LATER.with_columns(shop=pl.int_range(pl.len()) % 5)
    with pytest.warns(lw.LiftwoodWarning, match="clusters"):
        found = lw.report(POLICY, lw.Experiment(shops, **ROLES, cluster="shop"))
    assert found.verdict.startswith("Too little data to tell")


def test_a_model_of_ones_own_gets_a_report():
    class Own:
        arms_, goal_, outcome_ = MODEL.arms_, "max", "purchased"
        provenance_, predict_array = MODEL.provenance_, staticmethod(MODEL.predict_array)

    found = lw.report(lw.Policy(Own(), value=40, cost=1), TEST)
    assert found.profit.profit.value == pytest.approx(POLICY.evaluate(TEST).profit.value)


@pytest.mark.parametrize("judge", [lw.report, lw.compare, lw.evaluate])
def test_a_missing_feature_is_named(judge):
    with pytest.raises(lw.LiftwoodError, match="'age' is not in the data"):
        judge(MODEL, lw.Experiment(LATER.drop("age").lazy(), **ROLES))


def test_a_policy_stands_for_its_model_or_is_pointed_the_way():
    with pytest.raises(lw.LiftwoodError, match=r"Give policy\.model"):
        lw.evaluate(POLICY, TEST)
    assert not lw.detect_effect_drift(POLICY, TEST, reference=TEST).drifted


def test_the_footer_gives_the_level_unrounded(monkeypatch):
    monkeypatch.setattr("liftwood.reporting.page.can_plot", lambda: False)
    assert "a 99.9% confidence interval" in lw.report(MODEL, TEST, level=0.999).html
