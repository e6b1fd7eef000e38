import json

import numpy as np
import polars as pl
import pytest

import liftwood as lw
from liftwood.evaluation.response import ResponseModel

X, Z = pl.col("x"), pl.col("z")


def experiment(effect=X - 0.5, seed=0, sign=1, **options):
    """The outcome rises with z, which has nothing to do with the effect."""
    random = np.random.default_rng(seed)
    x, z, noise = random.random((3, 6000))
    frame = pl.DataFrame({"x": x, "z": z, "arm": random.random(6000) < 0.5})
    frame = frame.with_columns(y=sign * (3 * Z + pl.col("arm") * effect + noise))
    roles = {"treatment": "arm", "outcome": "y", "features": ["x", "z"]}
    return lw.Experiment(frame, **roles | options, goal="max" if sign > 0 else "min")


class Formula:
    arms_, goal_, outcome_ = ("false", "true"), "max", "y"
    provenance_ = experiment(seed=9).provenance

    def __init__(self, effect):
        self.effect = effect

    def predict_array(self, data):
        return data.select(self.effect).to_numpy().ravel()


def test_the_better_model_wins_by_the_true_margin():
    models = {"noise": Formula(Z - 0.5), "right": Formula(X - 0.5)}
    result = lw.compare(models, experiment(), train=experiment(seed=1), level=0.999)
    assert (result.winner, result.personalising_pays, result.rows) == ("right", True, 6000)
    assert result.verdict.startswith("Personalising pays.")
    assert "clearly beats every other model" in result.verdict
    pair = result.differences[0]
    assert (pair.first, pair.second) == ("noise", "right")
    assert -0.16 < pair.policy_value.low < -1 / 8 < pair.policy_value.high < -0.09
    assert -0.11 < pair.qini.low < -1 / 12 < pair.qini.high < -0.06
    alone = lw.evaluate(models["right"], experiment(), level=0.999)
    assert result.standings["right"].policy_value == alone.policy_value
    assert result.standings["right"].qini.to_dict() == pytest.approx(alone.qini["true"].to_dict())


def test_differences_are_paired_so_twins_tie_exactly():
    result = lw.compare([Formula(X - 0.5), Formula(2 * X - 1)], experiment())
    assert (
        result.differences[0].qini == result.differences[0].policy_value == lw.Estimate(0, 0, 0, 0)
    )
    assert (result.winner, result.leader, result.tied) == (None, "Formula #1", ["Formula #2"])
    assert "ties with 'Formula #2'" in result.verdict
    assert (result.rows, result.fitted_rows) == pytest.approx((4500, 1500), abs=1)


def test_an_effect_that_is_the_same_for_all_does_not_pay_to_personalise():
    result = lw.compare([lw.AutoUplift(), lw.UpliftTree()], experiment(effect=0.3))
    assert (result.leader, result.personalising_pays, result.best_single_arm) == (
        None,
        False,
        "true",
    )
    assert "does not pay" in result.verdict
    assert "the models tie" in result.verdict


def test_a_good_ranking_is_reported_where_everyone_should_be_treated():
    result = lw.compare({"right": Formula(X + 1)}, experiment(effect=X + 1))
    assert (result.decided_by, result.winner, result.personalising_pays) == ("qini", "right", False)


def test_a_response_model_ties_where_the_effect_follows_the_response():
    result = lw.compare({"right": Formula(Z - 0.5)}, experiment(effect=Z - 0.5, seed=1))
    assert result.standings["response model"].pays
    assert "nothing shows that an uplift model beats a plain response model" in result.verdict


def test_the_response_model_ranks_by_the_treated_outcome():
    found = experiment(effect=0.5 * Z + 0.5 * X)
    predicted = ResponseModel().fit(found).predict_array(found)
    response = found.frame.select(3.5 * Z + 0.5 * X).to_series()
    assert np.corrcoef(predicted, response)[0, 1] > 0.99


def test_unfitted_models_are_copied_and_never_see_the_judged_rows():
    models, whole = [lw.UpliftTree(max_depth=1), lw.UpliftTree(max_depth=2)], experiment()
    result = lw.compare(models, whole, test_share=0.4, random_state=3)
    assert list(result.models) == ["UpliftTree(max_depth=1)", "UpliftTree(max_depth=2)"]
    assert not hasattr(models[0], "arms_")
    test = whole.split(test_share=0.4, random_state=3)[1]
    for name, model in result.models.items():
        assert lw.evaluate(model, test).policy_value == result.standings[name].policy_value


def test_a_flipped_goal_gives_the_same_comparison():
    more, less = (lw.compare(lw.RLearner(), experiment(sign=sign)) for sign in (1, -1))
    assert more.winner == less.winner == "RLearner"
    for name, standing in more.standings.items():
        assert less.standings[name].qini.value == pytest.approx(standing.qini.value, abs=1e-3)
        gain = less.standings[name].personalising_gain
        assert gain.high == pytest.approx(-standing.personalising_gain.low, abs=1e-3)


def test_the_best_of_many_lucky_models_is_no_gain():
    models = [Formula((X * turns).sin()) for turns in range(20, 60)]
    train, lucky = experiment(effect=0, seed=1), 0
    for seed in (2, 3, 4):
        result = lw.compare(models, experiment(effect=0, seed=seed), train=train)
        lucky += sum(standing.qini.low > 0 for standing in result.standings.values())
        lucky += sum(standing.personalising_gain.low > 0 for standing in result.standings.values())
        assert result.leader is None
    assert lucky


def test_bad_input_is_refused():
    whole, model = experiment(), Formula(X)
    train, test = whole.split(test_share=0.5)
    fitted = lw.UpliftTree().fit(train)
    for models, rows, options, message in [
        ([fitted], whole, {}, "fitted on some or all of these rows"),
        ([model], test, {"train": whole}, "fitted on some or all of these rows"),
        ([model], test, {"train": train, "test_share": 0.5}, "Leave out test_share"),
        ([model], test, {"train": train.frame}, "train= must be an Experiment"),
        ([model], test.frame, {}, "must be an Experiment"),
        ([model], experiment(features=None), {}, "Say which columns"),
        ([], test, {}, "1 to 50 models"),
        ([lw.AutoUplift], test, {}, "'AutoUplift' is not an uplift model"),
        ({"mine": np.ones(3000)}, test, {}, "'mine' is not an uplift model"),
        ({"response model": model}, test, {}, "is taken"),
    ]:
        with pytest.raises(lw.LiftwoodError, match=message):
            lw.compare(models, rows, **options)


def test_it_prints_names_as_text_and_gives_strict_json():
    result = lw.compare({"<b>\n": Formula(X - 0.5)}, experiment())
    assert r"<b>\n - response model" in str(result)
    assert "<b>" not in result._repr_html_()
    saved = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert (saved["winner"], saved["verdict"]) == ("<b>\n", result.verdict)
