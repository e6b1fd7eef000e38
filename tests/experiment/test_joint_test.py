"""Features that predict the arm only together."""

import re

import numpy as np
import polars as pl
import pytest

import liftwood as lw

RULES = {
    "xor of flags": (lambda x: x > 0, lambda a, b: a ^ b),
    "xor of signs": (lambda x: x, lambda a, b: (a > 0) ^ (b > 0)),
    "product": (lambda x: x, lambda a, b: 1 / (1 + np.exp(-2 * a * b))),
}


def fit(x, arm, **roles):
    table = pl.DataFrame(x).with_columns(arm=arm * 1, y=np.arange(len(x)) % 2)
    tree = lw.UpliftTree("euclidean", max_depth=0)
    return tree.fit(table, treatment="arm", control=0, outcome="y", exclude=[], **roles)


def assigned(rule, features, seed, rows=8000):
    rng, (form, chance) = np.random.default_rng(seed), RULES[rule]
    x = form(rng.normal(size=(rows, features)))
    return x, rng.random(rows) < chance(x[:, 3], x[:, 7])


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("features", [10, 30])
def test_an_arm_that_two_features_set_together_is_refused_by_their_names(rule, features):
    for seed in range(5):
        with pytest.raises(lw.LiftwoodError, match="together with other features") as refusal:
            fit(*assigned(rule, features, seed))
        assert set(re.findall(r"'column_(\d+)'", str(refusal.value))) == {"3", "7"}


def test_one_arm_among_three_is_found():
    x, flags = assigned("xor of flags", 10, 0)
    with pytest.raises(lw.LiftwoodError, match="together with other features"):
        fit(x, np.where(np.arange(len(x)) % 2, 0, 1 + flags))


def test_the_user_may_insist():
    assert fit(*assigned("xor of flags", 10, 0), propensity="constant").arms_ == ["0", "1"]


def test_sound_experiments_pass():
    rng = np.random.default_rng(0)
    for rows, shares in [(40, [0.5, 0.5]), (600, [0.15, 0.85]), (600, [0.5, 0.4, 0.1])] * 15:
        arm = rng.permutation(np.repeat(range(len(shares)), np.int_(np.multiply(shares, rows))))
        fit(rng.normal(size=(len(arm), 10)), arm)


@pytest.mark.parametrize("role", ["cluster", "id"])
def test_randomised_groups_pass_once_they_are_named(role):
    rng, shop = np.random.default_rng(0), np.arange(3000) // 25
    for _ in range(8):
        x, arm = pl.DataFrame(rng.normal(size=(120, 6))[shop]), rng.integers(0, 2, 120)[shop]
        with pytest.raises(lw.LiftwoodError, match="cluster="):
            fit(x, arm)
        fit(x.with_columns(shop=shop), arm, **{role: "shop"})


def test_clusters_do_not_hide_a_real_rule():
    (x, arm), shop = assigned("xor of flags", 10, 0, rows=2000), np.arange(8000) // 4
    with pytest.raises(lw.LiftwoodError, match="together with other features"):
        fit(pl.DataFrame(x[shop]).with_columns(shop=shop), arm[shop], cluster="shop")
