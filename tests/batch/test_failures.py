"""Whatever goes wrong, an earlier output stays as it was, and the message says where."""

import os
import signal
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import liftwood as lw
from liftwood.storage import atomic

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")
ROWS = pl.DataFrame({"id": np.arange(5000), "x": np.random.default_rng(0).normal(size=5000)})


@pytest.fixture(scope="module")
def model():
    return lw.BoostedRegressor(5).fit(ROWS.select("x"), ROWS["x"])


@pytest.fixture
def output(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/scores.parquet").write_text("earlier")
    return tmp_path / "out/scores.parquet"


def is_untouched(output):
    return output.read_text() == "earlier" and list(output.parent.iterdir()) == [output]


def damage_a_page(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2 - 15_000 : len(data) // 2 + 5000] = bytes(20_000)
    data[4:200] = bytes(196)
    path.write_bytes(data)


AS_TEXT = ROWS.cast({"x": pl.String})
FAULTS = {
    "a damaged page": ("parquet", ROWS, damage_a_page),
    "cut short": ("parquet", ROWS, lambda path: path.write_bytes(path.read_bytes()[:-100])),
    "cut short, in Arrow": ("ipc", ROWS, lambda path: path.write_bytes(path.read_bytes()[:-100])),
    "no bytes": ("parquet", ROWS, lambda path: path.write_bytes(b"")),
    "a missing column": ("parquet", ROWS, ROWS.drop("x").write_parquet),
    "a word": ("parquet", AS_TEXT, AS_TEXT.with_columns(x=pl.lit("many")).write_parquet),
    "a late word": ("csv", ROWS, lambda path: path.write_text(ROWS.write_csv() + "7,many\n")),
    "a long row": ("csv", ROWS, lambda path: path.write_text(ROWS.write_csv() + "7,1,2\n")),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_file_in_the_middle_is_named(model, tmp_path, output, fault):
    kind, rows, spoil = FAULTS[fault]
    for name in "abcd":
        getattr(rows, f"write_{kind}")(tmp_path / f"{name}.{kind}")
    spoil(tmp_path / f"c.{kind}")
    with pytest.raises(lw.LiftwoodError, match=rf"c\.{kind}'") as caught:
        lw.score_files(model, tmp_path / f"*.{kind}", output, "id")
    assert f"b.{kind}" not in str(caught.value)
    assert is_untouched(output)


@pytest.fixture(scope="module")
def policy():
    rows = ROWS.select("x", arm=pl.col("id") % 2, y=pl.col("x") * (pl.col("id") % 2))
    experiment = lw.Experiment(rows, treatment="arm", outcome="y", exclude=[])
    return lw.Policy(lw.UpliftTree(max_depth=2).fit(experiment), value=1, cost="price")


@pytest.mark.parametrize("terms", [{}, {"budget": 50}])
@pytest.mark.parametrize("price", [-1.0, None, "a damaged page"])
def test_a_policy_names_the_bad_file_too(policy, tmp_path, output, price, terms):
    for name in "abc":
        own = price if name == "b" and price not in FAULTS else 0.1
        ROWS.with_columns(price=pl.lit(own, pl.Float64)).write_parquet(tmp_path / f"{name}.pq")
    if price in FAULTS:
        damage_a_page(tmp_path / "b.pq")
    with pytest.raises(lw.LiftwoodError, match=r"b\.pq'"):
        lw.score_files(policy, tmp_path / "*.pq", output, "id", **terms)
    assert is_untouched(output)


@posix
@pytest.mark.parametrize("kind", ["parquet", "csv", "arrow"])
def test_a_full_disk(model, output, kind):
    import resource

    output = output.rename(output.with_suffix(f".{kind}"))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(lw.LiftwoodError, match=r"Cannot write .*scores.*: File too large"):
            lw.score_files(model, ROWS, output, "id")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert is_untouched(output)


# Scores rows that never end, and says when some have been written.
ENDLESS = """
import itertools, os, sys, time
import polars as pl
from polars.io.plugins import register_io_source
import liftwood as lw

model, output, has_nameless_files = sys.argv[1:]
if has_nameless_files == "False":
    vars(os).pop("O_TMPFILE", None)
rows, made = pl.DataFrame({"x": [0.5] * 50_000}), 0

def batches(*_):
    global made
    for made in itertools.count():
        if made == 20:
            print("under way", flush=True)
        time.sleep(0.005)
        yield rows

try:
    lw.score_files(lw.load(model), register_io_source(batches, schema=rows.schema), output)
except KeyboardInterrupt:
    before = -1
    while before != made:
        before = made
        time.sleep(0.3)
    sys.exit(130)
"""


def stopped(model, output, how, has_nameless_files=True):
    model.save(path := output.parent.with_name("model.lw"))
    command = [sys.executable, "-c", ENDLESS, path, output, str(has_nameless_files)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "under way\n"
            process.send_signal(how)
            return process.wait(120)
        finally:
            process.kill()


@posix
def test_ctrl_c_ends_the_work(model, output):
    assert stopped(model, output, signal.SIGINT, has_nameless_files=False) == 130
    assert is_untouched(output)


@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="needs files without a name")
def test_a_kill_leaves_nothing(model, output):
    assert stopped(model, output, signal.SIGKILL) == -signal.SIGKILL
    assert is_untouched(output)


@posix
def test_elsewhere_a_kill_leaves_a_hidden_draft_that_the_next_run_removes(model, output):
    stopped(model, output, signal.SIGKILL, has_nameless_files=False)
    (draft,) = set(output.parent.iterdir()) - {output}
    assert (draft.name[0], output.read_text()) == (".", "earlier")
    lw.score_files(model, ROWS, output)
    assert list(output.parent.iterdir()) == [output]


def test_a_draft_that_is_still_being_written_is_left_alone(output, monkeypatch):
    monkeypatch.setattr(atomic, "_nameless_file", lambda folder: None)
    with atomic.replacing(output) as slow:
        slow.write_text("slow")
        with atomic.replacing(output) as quick:
            quick.write_text("quick")
        assert slow.read_text() == "slow"
    assert output.read_text() == "slow"
