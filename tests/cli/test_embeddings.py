import json
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import liftwood as lw
from liftwood.embeddings import CausE, simulate

WORLD = simulate(30, 20, 1_500, 400, 300)
FIT = ["embeddings", "fit", "log.csv", "--uniform", "uniform.parquet", "--epochs", "10"]
TOP = ["embeddings", "top", "model.lw"]


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    WORLD.logged.write_csv("log.csv", separator=";")
    WORLD.uniform.write_parquet("uniform.parquet")
    WORLD.test.write_csv("test.csv")
    model = CausE(epochs=10).fit(WORLD.logged, WORLD.uniform)
    model.save("model.lw")
    return model


def test_fit_gives_the_librarys_model(run, model):
    facts = json.loads(run(*FIT, "--test", "test.csv", "-o", "new.lw", "--json", status=0).out)
    assert (facts["users"], facts["items"], facts["uniform_rows"]) == (30, 20, 400)
    assert facts["test"] == model.evaluate(WORLD.test).to_dict()
    assert (lw.load("new.lw").predict(WORLD.test) == model.predict(WORLD.test)).all()
    flags = ["--variant", "prod-c", "--split-users", "--validation", "test.csv"]
    assert "best on 300 held-out" in run(*FIT, *flags, "-o", "new.lw", status=0).out
    assert repr(lw.load("new.lw")) == "CausE(variant='prod-C', split_users=True, epochs=10)"


def test_top_writes_and_prints_the_librarys_recommendations(run, model):
    run(*TOP, "-k", "3", "--seen", "uniform.parquet", "-o", "top.parquet", status=0)
    assert_frame_equal(pl.read_parquet("top.parquet"), model.recommend(k=3, seen=WORLD.uniform))
    run(*TOP, "test.csv", "-o", "top.csv", status=0)
    assert_frame_equal(pl.read_csv("top.csv"), model.recommend(WORLD.test))
    expected = model.recommend([7, 2], 2)
    printed = run(*TOP, "--user", "7", "--user", "2", "-k", "2", "--json", status=0).out
    assert json.loads(printed)["recommendations"] == expected.to_dicts()
    assert f"{expected['score'][0]:.4f}" in run(*TOP, "--user", "7", status=0).out
    assert "1 of 1 rows have a user unseen" in run(*TOP, "--user", "nobody", status=0).err


def test_an_id_that_a_spreadsheet_would_run_stays_text(run):
    log = pl.DataFrame({"user": ["a", "b"], "item": "=1+1", "reward": [0, 1]})
    CausE(method="sp2v").fit(log).save("model.lw")
    assert "got a leading '" in run(*TOP, "-o", "top.csv", status=0).out
    assert pl.read_csv("top.csv")["item"].to_list() == ["'=1+1"] * 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([*FIT[:3], "-o", "model.lw"], "uniform sample is missing"),
        ([*FIT, "--reward", "click", "-o", "model.lw"], "'click'"),
        ([*FIT, "--learning-rate", "1e6", "--l2", "0", "-o", "model.lw"], "diverged"),
        ([*FIT, "-o", "log.csv"], "log.csv"),
        ([*TOP, "--seen", "log.csv", "-o", "log.csv"], "log.csv"),
        ([*TOP, "test.csv", "--user", "1"], "either in files or"),
        ([*TOP[:2], str(Path(__file__).parents[1] / "storage/fixtures/tree-1.lw")], "not embed"),
        (["score", "model.lw", "test.csv", "-o", "scores.csv"], "liftwood embeddings"),
        (["evaluate", "model.lw", "test.csv"], "CausE"),
    ],
)
def test_bad_input_changes_no_file(run, arguments, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in run(*arguments, status=2).err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_faulty_test_file_is_refused_before_the_fit(run, monkeypatch):
    WORLD.test.drop("reward").write_csv("test.csv")
    monkeypatch.delattr(CausE, "fit")
    assert "'reward'" in run(*FIT, "--test", "test.csv", "-o", "new.lw", status=2).err
