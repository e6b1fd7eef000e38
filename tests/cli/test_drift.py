import json

import numpy as np
import polars as pl
import pytest

ROLES = ["--treatment", "t", "--outcome", "y"]


def write(name, seed, shift=0.0, slope=1.0):
    random = np.random.default_rng(seed)
    x, z, noise = random.normal(size=(3, 4000))
    t = random.integers(2, size=4000)
    table = pl.DataFrame({"x": x, "z": z + shift, "t": t, "y": t * (1 + slope * x) + noise})
    table.with_columns(id=pl.int_range(4000) + 4000 * seed).write_csv(name, separator=";")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("old.csv", 0)
    write("same.csv", 1)
    write("moved.csv", 2, shift=0.6)


def test_two_files(run):
    assert run("drift", "old.csv", "same.csv", status=0).out.startswith("No drift")
    flags = ["--json", "--stable-features", "--separator", ";", "--exclude", "y"]
    facts = json.loads(run("drift", "old.csv", "moved.csv", *flags, status=1).out)
    assert facts["features"][0]["feature"] == "z"
    assert facts["stable_features"]["features"] == ["x", "t"]
    run("drift", "old.csv", "moved.csv", "--exclude", "z", status=0)


def test_weights_feed_fit(run):
    roles = [*ROLES, "--id", "id", "--all-features"]
    run("drift", "old.csv", "moved.csv", *roles, "--weights", "weighted.parquet", status=1)
    table = pl.read_parquet("weighted.parquet")
    assert np.average(table["z"], weights=table["drift_weight"].to_numpy()) == pytest.approx(
        0.6, abs=0.1
    )
    roles += ["--weight", "drift_weight"]
    run("fit", "weighted.parquet", *roles, "--model", "tree", "-o", "model.lw", status=0)
    run("drift", "weighted.parquet", "moved.csv", *roles, status=0)
    refused = run("drift", "old.csv", "moved.csv", "--weights", "moved.csv", status=2)
    assert "moved.csv" in refused.err


def test_a_model_and_a_file(run):
    run("fit", "old.csv", *ROLES, "--id", "id", "--all-features", "-o", "model", status=0)
    run("drift", "model", "same.csv", "--effect", status=0)
    assert "'z'" in run("drift", "model", "moved.csv", status=1).out
    write("flipped.csv", 3, slope=-1)
    run("drift", "model", "flipped.csv", status=0)
    assert "effect has changed" in run("drift", "model", "flipped.csv", "--effect", status=1).out
    assert "bin counts" in run("drift", "model", "same.csv", "--stable-features", status=2).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["old.csv", "none.csv"], "none.csv"),
        (["none.lw", "same.csv"], "none.lw"),
        (["old.csv", "same.csv", "--effect"], "needs a saved uplift model"),
        (["old.csv", "same.csv", "--cluster", "id"], "--cluster describes an experiment"),
    ],
)
def test_bad_input_exits_with_2(run, arguments, message):
    assert message in run("drift", *arguments, status=2).err


@pytest.mark.parametrize("output", ["weighted.parquet", "weighted.csv"])
@pytest.mark.parametrize("flags", [[], ["--decimal-comma"]])
def test_weighted_rows_read_back_as_numbers_whatever_the_formats(run, output, flags):
    old = pl.read_csv("old.csv", separator=";")
    old.write_csv("old.csv", separator=";", decimal_comma=bool(flags))
    pl.read_csv("moved.csv", separator=";").write_parquet("moved.parquet")
    for roles in ([], [*ROLES, "--exclude", "id"]):
        run("drift", "old.csv", "moved.parquet", *roles, *flags, "--weights", output, status=1)
        written = (pl.read_csv if output.endswith("csv") else pl.read_parquet)(output)
        assert written.drop("drift_weight").equals(old)


def test_an_option_that_neither_file_takes_is_refused(run):
    pl.read_csv("old.csv", separator=";").write_parquet("old.parquet")
    printed = run("drift", "old.parquet", "old.parquet", "--decimal-comma", status=2)
    assert "does not apply to Parquet" in printed.err
