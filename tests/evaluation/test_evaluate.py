import json

import numpy as np
import polars as pl
import pytest

from liftwood import metrics
from liftwood.errors import LiftwoodError, LiftwoodWarning
from liftwood.evaluation import Evaluation, evaluate
from liftwood.experiment import Experiment
from liftwood.models import UpliftTree

EFFECTS = {"call": pl.col("x") - 0.5, "mail": 0.25 - pl.col("x")}


class Oracle:
    """Stands in for a model, and predicts the effects that it is given."""

    def __init__(self, train, effects=EFFECTS):
        self.effects = effects
        self.arms_ = [train.control, *effects]
        self.goal_, self.outcome_, self.provenance_ = train.goal, train.outcome, train.provenance

    def predict_array(self, data):
        return data.lazy().select(**self.effects).collect().to_numpy().squeeze()


def rows(count=6000, seed=0):
    random = np.random.default_rng(seed)
    arms = random.choice(["none", "call", "mail"], count)
    frame = pl.DataFrame({"x": random.random(count), "arm": arms})
    effect = sum(effect * (pl.col("arm") == arm) for arm, effect in EFFECTS.items())
    return frame.with_columns(y=1 + effect + pl.Series(random.normal(0, 0.3, count)))


def experiment(data, **options):
    return Experiment(data, **{"treatment": "arm", "outcome": "y", "control": "none"} | options)


def judged(data, effects=EFFECTS, **options):
    train, test = experiment(data, **options).split(test_share=0.5)
    return evaluate(Oracle(train, effects), test)


@pytest.fixture(scope="module")
def model():
    return Oracle(experiment(rows(seed=1)))


def test_known_effects_are_recovered(model):
    result = evaluate(model, experiment(rows()), level=0.999)
    for estimate, truth in [
        (result.average_effect["call"], 0),
        (result.average_effect["mail"], -0.25),
        (result.predicted_effect["mail"], -0.25),
        (result.qini["call"], 1 / 12),
        (result.auuc["mail"], 1 / 12),
        (result.top_uplift["call"], 0.35),
        (result.arm_value["none"], 1),
        (result.arm_value["mail"], 0.75),
        (result.policy_value, 1 + 5 / 32),
        (result.policy_gain, 5 / 32),
    ]:
        assert truth - 0.15 < estimate.low < truth < estimate.high < truth + 0.15
    assert result.rows == 6000
    shares = {"none": 0.25, "call": 0.5, "mail": 0.25}
    assert result.recommended_share == pytest.approx(shares, abs=0.02)


def test_it_agrees_with_the_metrics_under_every_option_and_any_order_of_arms():
    data = rows().with_columns(k=pl.col("x") + 1, shop=pl.int_range(6000) // 20)
    data = data.with_columns(p=pl.col("k") / 4)
    options = {"weight": "k", "cluster": "shop", "propensity": {"call": "p", "mail": 0.3}}
    train, test = experiment(data.lazy(), **options).split(test_share=0.5)
    result = evaluate(Oracle(train, dict(reversed(EFFECTS.items()))), test, level=0.9)
    x = test.frame["x"].to_numpy()
    assert result.qini["call"] == metrics.qini(test, x, "call", level=0.9)
    assert result.auuc["mail"] == metrics.auuc(test, -x, "mail", level=0.9)
    assert result.top_uplift["mail"] == metrics.uplift_at(test, -x, 0.3, "mail", level=0.9)
    everyone = metrics.uplift_at(test, x, 1, "call", level=0.9)
    assert result.average_effect["call"].to_dict() == pytest.approx(everyone.to_dict())
    policy = np.select([x > 0.5, x < 0.25], ["call", "mail"], "none")
    plain = metrics.policy_value(test, policy, level=0.9)
    assert result.policy_value.value == pytest.approx(plain.value, abs=plain.stderr / 2)
    assert result.autoc["call"] == metrics.autoc(test, x, "call", level=0.9)
    predicted = np.average(x - 0.5, weights=x + 1)
    assert result.predicted_effect["call"].value == pytest.approx(predicted)


def test_the_gain_is_paired_so_treating_nobody_gains_exactly_nothing():
    result = judged(rows().filter(pl.col("arm") != "mail"), {"call": -pl.col("x")})
    assert result.policy_gain == metrics.Estimate(0, 0, 0, 0)
    assert result.policy_value.stderr > 0


def test_a_flipped_goal_gives_the_same_arms_and_qini():
    negated = {arm: -effect for arm, effect in EFFECTS.items()}
    more, less = judged(rows()), judged(rows().with_columns(-pl.col("y")), negated, goal="min")
    assert (less.qini, less.recommended_share) == (more.qini, more.recommended_share)
    assert less.policy_gain.value == -more.policy_gain.value
    assert f"{more.rows:,} held-out rows; higher 'y' is better" in str(more)
    assert "lower 'y' is better" in str(less)


def test_training_rows_and_their_parent_table_are_refused():
    whole = experiment(rows())
    train, _ = whole.split(test_share=0.3)
    for seen in (train, whole):
        with pytest.raises(LiftwoodError, match="fitted on some or all of these rows"):
            evaluate(Oracle(train), seen)


def test_a_model_and_an_experiment_that_do_not_belong_together_are_refused(model):
    renamed = rows().with_columns(pl.col("arm").replace("mail", "post"))
    for test, message in [
        (experiment(rows(), control="mail"), "control='none', but .* control='mail'"),
        (experiment(rows(), goal="min"), "goal='max', but .* goal='min'"),
        (experiment(renamed), "has 'post', but .* 'none', 'call', 'mail'"),
        (rows(), "must be an Experiment"),
    ]:
        with pytest.raises(LiftwoodError, match=message):
            evaluate(model, test)
    with pytest.raises(LiftwoodError, match="needs a fitted model"):
        evaluate(np.ones(6000), experiment(rows()))


def test_unusable_predictions_are_refused():
    with pytest.raises(LiftwoodError, match="NaN or infinite"):
        judged(rows(), EFFECTS | {"mail": pl.col("x") / 0})
    with pytest.raises(LiftwoodError, match=r"shape \(5, 2\)"):
        judged(rows(), {arm: effect.head(5) for arm, effect in EFFECTS.items()})


def test_an_arm_without_rows_is_left_out_with_a_warning(model):
    with pytest.warns(LiftwoodWarning, match="No row of this experiment got 'call'"):
        result = evaluate(model, experiment(rows().filter(pl.col("arm") != "call")))
    assert result.recommended_share == pytest.approx({"none": 0.75, "mail": 0.25}, abs=0.02)
    assert list(result.qini) == ["mail"]


def test_another_outcome_may_be_judged_and_the_printout_says_so(model):
    result = evaluate(model, experiment(rows().rename({"y": "spend"}), outcome="spend"))
    assert "higher 'spend' is better. The model's predictions are of 'y'." in str(result)


def test_it_survives_strict_json_even_when_a_figure_is_unknown(model):
    arms = ["mail", "mail", "none", "none", "call", "call"]
    tiny = pl.DataFrame({"x": np.arange(6) / 6, "arm": arms, "y": [1, 0, 0, 1, 1, 0]})
    result = evaluate(model, experiment(tiny))
    assert result.top_uplift == {"call": None, "mail": None}
    assert "too few rows" in str(result)
    assert result.verdict.endswith("none of this can be relied on.")
    assert not judged(rows()).is_thin
    for found in (result, judged(rows())):
        saved = json.loads(json.dumps(found.to_dict(), allow_nan=False))
        assert Evaluation.from_dict(saved) == found
    for damage in (
        {"qini": {}},
        {"arms": []},
        {"goal": "up"},
        {"policy_gain": None},
        {"rows": "9"},
    ):
        with pytest.raises(LiftwoodError, match="damaged"):
            Evaluation.from_dict(saved | damage)


def test_names_stay_text():
    name = "<script>[b]\x1b\n."
    data = rows().with_columns(pl.col("arm").replace("call", name)).rename({"y": "<i>"})
    result = judged(data, {name: EFFECTS["call"], "mail": EFFECTS["mail"]}, outcome="<i>")
    text, html = str(result), result._repr_html_()
    assert r"<script>[b]\x1b\n. against none" in text
    assert "\x1b" not in text
    assert "&lt;script&gt;" in html
    assert "<script>" not in html
    assert "<i>" not in html
    for printout in (text, html):
        assert "{1} to {2}".format(*result.qini[name].rounded()) in printout


def test_hillstroms_observed_effects(public_data):
    options = {"treatment": "segment", "control": "No E-Mail", "outcome": "visit"}
    hillstrom = Experiment(public_data / "hillstrom.csv", **options)
    effects = {"Mens E-Mail": pl.col("mens") * 0.1, "Womens E-Mail": pl.col("womens") * 0.1}
    model = Oracle(experiment(rows()), effects)
    model.arms_[0] = "No E-Mail"
    result = evaluate(model, hillstrom)
    observed = [effect.value for effect in result.average_effect.values()]
    assert observed == pytest.approx([0.0766, 0.0452], abs=5e-5)
    assert result.qini["Womens E-Mail"].low > 0


@pytest.mark.parametrize(("effect", "shown"), [(0.080112, "0.0801"), (-17757.2, "-17,757")])
def test_the_mean_prediction_is_printed_without_an_interval(effect, shown):
    result = judged(rows(), {arm: 0 * pl.col("x") + effect for arm in EFFECTS})
    lines = [line for line in str(result).splitlines() if "predicted" in line]
    assert [line.split()[3:] for line in lines] == [[shown], [shown]]


def test_features_narrow_the_intervals_unless_adjusting_is_switched_off(model):
    test = experiment(rows().with_columns(pl.col("y") + 3 * pl.col("x")), features=["x"])
    adjusted, plain = evaluate(model, test, level=0.999), evaluate(model, test, adjust=False)
    assert (adjusted.is_adjusted, plain.is_adjusted) == (True, False)
    assert plain.qini["call"] == metrics.qini(test, "x", "call")
    for pick, truth in [
        (lambda result: result.average_effect["mail"], -0.25),
        (lambda result: result.qini["call"], 1 / 12),
        (lambda result: result.autoc["call"], 1 / 4),
        (lambda result: result.calibration["call"].slope, 1),
        (lambda result: result.policy_gain, 5 / 32),
        (lambda result: result.top_uplift["call"], 0.35),
    ]:
        assert pick(adjusted).low < truth < pick(adjusted).high
        assert pick(adjusted).stderr < 0.8 * pick(plain).stderr
    assert adjusted.modified_uplift_curve.value[-1] == pytest.approx(adjusted.policy_value.value)


def test_the_models_features_serve_where_the_experiment_has_none():
    fitted = UpliftTree().fit(experiment(rows(seed=1), features=["x"]))
    result = evaluate(fitted, experiment(rows()))
    assert result.is_adjusted
    assert result == evaluate(fitted, experiment(rows(), features=["x"]))


def test_the_plain_policy_value_divides_by_all_rows(model):
    data = rows()
    advice = pl.when(pl.col("x") > 0.5).then(pl.lit("call")).when(pl.col("x") < 0.25)
    advice = advice.then(pl.lit("mail")).otherwise(pl.lit("none"))
    matched = data.filter(pl.col("arm") == advice)["y"].sum()
    result = evaluate(model, experiment(data, propensity={"call": 1 / 3, "mail": 1 / 3}))
    assert result.plain_policy_value.value == pytest.approx(3 * matched / 6000)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("effects", "words"),
    [
        (EFFECTS, "Personalising pays. Compared with"),
        ({arm: -effect for arm, effect in EFFECTS.items()}, "with this model does not pay"),
        ({arm: 0 * effect - 1 for arm, effect in EFFECTS.items()}, "recommends treating nobody"),
    ],
)
def test_the_verdict(effects, words, sign):
    data, goal = rows().with_columns(pl.col("y") * sign), "max" if sign > 0 else "min"
    result = judged(data, {arm: sign * effect for arm, effect in effects.items()}, goal=goal)
    assert words in result.verdict
    assert result.personalising_pays == (effects is EFFECTS)
    assert result.well_ranked_arms == (["call", "mail"] if effects is EFFECTS else [])
    assert str(result).startswith(result.verdict[:40])


def test_the_gain_over_the_best_offer_allows_for_picking_it_among_equals():
    random, arms = np.random.default_rng(0), ["none", *"abcdefg"]
    effects = {arm: -((pl.col("x") * 7 - at - 0.5) ** 2) + 1 for at, arm in enumerate(arms[1:])}
    held, naive = 0, 0
    for _ in range(100):
        data = {"x": random.random(800), "arm": random.choice(arms, 800), "y": random.random(800)}
        gain = judged(pl.DataFrame(data), effects).personalising_gain
        held += gain.low <= 0 <= gain.high
        naive += abs(gain.value) <= 1.96 * gain.stderr
    assert naive < 93 <= held


@pytest.mark.parametrize("features", [None, ["x"]])
def test_rounding_errors_in_a_constant_outcome_are_no_effects(model, features):
    result = evaluate(model, experiment(rows().with_columns(y=0.1), features=features))
    assert result.personalising_gain == metrics.Estimate(0, 0, 0, 0)
    assert (result.helpful_arms, result.well_ranked_arms) == ([], [])


@pytest.mark.parametrize(("scale", "message"), [(1e200, "too large"), (1e-200, "too small")])
def test_outcomes_that_cannot_be_squared_are_refused(model, scale, message):
    with pytest.raises(LiftwoodError, match=message):
        evaluate(model, experiment(rows().with_columns(pl.col("y") * scale)))
