import json

import numpy as np
import polars as pl
import pytest

import liftwood as lw

Y = pl.col("y")


def rows(count=8000, seed=0, chance=lambda x: 0.5):
    random = np.random.default_rng(seed)
    x, luck = random.normal(size=count), random.random(count)
    chances = np.broadcast_to(chance(x), count)
    arm = random.random(count) < chances
    y = random.random(count) < 1 / (1 + np.exp(2 - 2 * x - 0.5 * arm))
    kind = random.choice(["a", "b", "c"], count)
    return pl.DataFrame({"x": x, "luck": luck, "kind": kind, "arm": arm, "y": y, "p": chances})


def check(data, design=None, power=0.8, **roles):
    experiment = lw.Experiment(data, treatment="arm", outcome="y", **roles)
    return experiment.check(design=design, power=power)


def kinds(result):
    return [(finding.kind, finding.is_serious) for finding in result.findings]


def test_sound_experiments_pass_even_with_a_strong_predictor():
    for seed in range(25):
        result = check(rows(seed=seed), {True: 0.5})
        assert result.is_sound
        assert result.findings == []
    assert sorted(result.features["feature"]) == ["kind", "luck", "p", "x"]


def test_the_sample_ratio_is_pearsons_test():
    data = pl.DataFrame({"arm": [0] * 4800 + [1] * 5200, "y": [0, 1] * 5000})
    result = check(data, {0: 0.5, 1: 0.5})
    assert result.sample_ratio_p_value == pytest.approx(6.3342e-5, rel=1e-4)
    assert kinds(result) == [("sample ratio", True)]
    assert check(data, {1: 0.52}).is_sound
    assert not check(data, propensity={1: 0.5}).is_sound
    assert check(data).sample_ratio_p_value is None


def test_the_sample_ratio_allows_for_clusters_only_if_they_were_randomised_whole():
    shop = np.arange(10_000) // 100
    whole = pl.DataFrame({"shop": shop, "arm": shop < 55, "y": [0, 1] * 5000})
    assert check(whole, {True: 0.5}, cluster="shop").sample_ratio_p_value == pytest.approx(
        0.317, 0.01
    )
    within = whole.with_columns(arm=pl.int_range(10_000) % 100 < 55)
    assert not check(within, {True: 0.5}, cluster="shop").is_sound


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({True: 0.5, False: 0.6}, "add up to 1"),
        ({True: 50}, "above 0 and below 1"),
        ({"mail": 0.5}, "no arm 'mail'"),
        ({True: 0.5, "true": 0.5}, "twice"),
        ({}, "Only one arm may be left out"),
        ([0.5, 0.5], "as {arm: share}"),
    ],
)
def test_a_bad_design_is_refused(design, message):
    with pytest.raises(lw.LiftwoodError, match=message):
        check(rows(200), design)


@pytest.mark.parametrize("propensity", [None, "constant"])
def test_confounding_is_reported_and_the_right_propensities_cure_it(propensity):
    data = rows(chance=lambda x: 0.5 + 0.3 * np.tanh(x))
    result = check(data, exclude="p", propensity=propensity)
    assert (result.is_sound, result.suspects, result.balance[0].feature) == (False, ["x"], "x")
    cured = check(data, propensity={True: "p"})
    assert (cured.findings, len(cured.balance)) == ([], 3)
    assert abs(cured.balance[0].difference) < 0.1
    assert check(data, exclude="p", propensity="estimate").is_sound
    wrong = check(data.with_columns(p=0.4 + 0.2 * pl.col("luck")), propensity={True: "p"})
    assert (wrong.is_sound, wrong.suspects[0]) == (False, "x")


def test_balance_is_the_usual_standardised_difference_for_a_flag_or_missingness():
    flag = pl.col("luck") < 0.3 + 0.2 * pl.col("arm")
    data = rows().with_columns(flag=flag, gaps=pl.when(~flag).then("x"))
    low, high = (data.filter(arm=arm)["flag"].mean() for arm in (False, True))
    usual = (high - low) / np.sqrt((low * (1 - low) + high * (1 - high)) / 2)
    found = {row.feature: (row.of, row.difference) for row in check(data).balance}
    assert found["flag"] == ("ranks", pytest.approx(usual))
    assert found["gaps"] == ("missing", pytest.approx(usual))


def test_features_that_predict_the_arm_only_together_are_found():
    data = rows(20_000)
    both = (pl.col("x") > 0) ^ (pl.col("luck") > 0.5)
    data = data.with_columns(arm=both ^ (pl.int_range(20_000) % 4 == 0))
    assert sorted(check(data).suspects) == ["luck", "x"]


@pytest.mark.parametrize(
    "leak",
    [
        Y,
        Y + pl.col("luck") / 5,
        (Y & (pl.col("luck") < 0.1)) * pl.col("luck"),
        pl.when(Y & (pl.col("luck") < 0.2)).then("x"),
        pl.when(Y & (pl.col("luck") < 0.1)).then(pl.lit("paid")).otherwise("kind"),
    ],
)
def test_a_column_that_gives_the_outcome_away_is_named(leak):
    data = rows().with_columns(late=leak)
    result = check(data)
    assert (result.suspects, kinds(result)) == (["late"], [("leak", True)])
    assert check(data, exclude=["late"]).is_sound


def test_a_copy_of_an_amount_is_a_leak_but_a_rule_of_eligibility_only_a_caution():
    amounts = rows().with_columns(y=pl.col("x") + pl.col("luck") * 3)
    assert check(amounts.with_columns(late=Y.exp())).suspects == ["late"]
    ruled = check(rows().with_columns(y=Y & (pl.col("kind") != "a")))
    assert (ruled.is_sound, kinds(ruled)) == (True, [("leak", False)])


def test_poor_overlap_is_a_problem():
    data = rows(chance=lambda x: np.where(x > 0.5, 0.999, 0.5))
    with pytest.warns(lw.LiftwoodWarning, match="Overlap is poor"):
        result = check(data, propensity={True: "p"})
    assert ("overlap", True) in kinds(result)
    assert result.arms["false"].effective_rows < result.arms["false"].rows


def test_the_detectable_effect_is_the_textbooks_and_grows_with_clusters():
    data = pl.DataFrame({"arm": np.arange(10_000) < 5000, "y": np.arange(10_000) // 10 % 5 == 0})
    error = np.sqrt(4 * 0.2 * 0.8 / 10_000)
    assert check(data).detectable_effect["true"] == pytest.approx(2.8016 * error, rel=1e-3)
    assert check(data, power=0.9).detectable_effect["true"] == pytest.approx(3.2415 * error, 1e-3)
    clustered = check(data.with_columns(shop=pl.int_range(10_000) // 10), cluster="shop")
    assert clustered.detectable_effect["true"] == pytest.approx(2.8 * error * 10**0.5, rel=0.01)


def test_nothing_is_refused_for_being_unsound_or_unreadable():
    data = rows(300).with_columns(
        code=pl.format("id{}", pl.int_range(300)), tags=pl.concat_list("x"), shop=1, none=None
    )
    assert [finding.columns for finding in check(data).findings] == [["code"], ["tags"]]
    for result in (
        check(data, cluster="shop"),
        check(data.with_columns(y=0)),
        check(pl.DataFrame({"arm": [0, 1], "y": [1, 0], "x": [0, 1]})),
        check(data.with_columns(copy="arm")),
    ):
        assert not result.is_sound
        assert "not sound" in str(result)
        assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["is_sound"] is False


def test_an_id_in_two_arms_brings_a_caution():
    result = check(rows().with_columns(person=pl.int_range(8000) // 2), id="person")
    assert "appear in more than one arm" in result.findings[0].message
    assert result.is_sound


def test_names_stay_text():
    result = check(rows().with_columns(Y.alias("<script>\x1b")))
    assert "<script>" not in result._repr_html_()
    assert "\x1b" not in str(result)


@pytest.mark.parametrize("outcome", ["visit", "conversion", "spend"])
def test_hillstroms_other_outcomes_are_suspects(public_data, outcome):
    others = sorted({"visit", "conversion", "spend"} - {outcome})
    roles = {"treatment": "segment", "control": "No E-Mail", "outcome": outcome}
    path = public_data / "hillstrom.csv"
    result = lw.Experiment(path, **roles).check()
    assert (result.is_sound, sorted(result.suspects)) == (False, others)
    assert lw.Experiment(path, **roles, exclude=others).check().findings == []
