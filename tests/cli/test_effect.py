import json

import numpy as np
import polars as pl
import pytest

import liftwood as lw
from liftwood.cli import main

ROLES = ["effect", "rows.csv", "--treatment", "t", "--outcome", "y"]


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    x, z, u, noise = random.uniform(-1, 1, size=(4, 2600))
    t = 1 * (x + z + 3 * u > 0)
    rows = pl.DataFrame({"x": x, "z": z, "t": t, "y": t + 2 * x + noise, "old": x > 0})
    rows.write_csv("rows.csv", separator=";", decimal_comma=True)
    return rows


def test_an_adjusted_effect_by_segment(table, capsys):
    flags = [*ROLES, "--all-features", "--propensity", "estimate", "--by", "old"]
    assert main([*flags, "--method", "tmle", "--on", "treated", "--level", "0.9", "--json"]) == 0
    experiment = lw.Experiment(table, treatment="t", outcome="y", exclude=[], propensity="estimate")
    expected = lw.average_effect(experiment, "tmle", on="treated", by="old", level=0.9)
    assert json.loads(capsys.readouterr().out) == expected.to_dict()
    assert main([*flags, "--method", "matching"]) == 0
    assert "standardised difference" in capsys.readouterr().out


def test_an_instrument_takes_the_features_as_controls(table, capsys):
    assert main([*ROLES, "--instrument", "z", "--exclude", "old", "--json"]) == 0
    expected = lw.iv.two_stage_least_squares(
        table, outcome="y", treatment="t", instruments="z", controls="x"
    )
    assert json.loads(capsys.readouterr().out)["stderr"] == pytest.approx(expected.stderr)
    assert main([*ROLES, "--instrument", "z"]) == 0
    assert "strong enough" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--all-features"], "do not look randomised"),
        (["--by", "nope"], "nope"),
        (["--instrument", "z", "--method", "dml"], "--method does nothing with --instrument"),
        (["--instrument", "z", "--propensity", "estimate"], "--propensity does nothing"),
        (["--instrument", "z", "--feature", "z"], "is the instrument"),
    ],
)
def test_bad_input_gets_one_message(capsys, flags, message):
    assert main([*ROLES, *flags]) == 2
    printed = capsys.readouterr()
    assert message in printed.err
    assert not printed.out
