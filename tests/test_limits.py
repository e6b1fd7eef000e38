"""Input past a limit is refused with that limit's figure, which docs/limits.md also gives."""

import os
import re
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import liftwood as lw
from liftwood import explain
from liftwood.embeddings import CausE
from liftwood.engine import Binned, _core, learning
from liftwood.neural import TARNet
from liftwood.storage.container import MOST_BYTES

MANUAL = (Path(__file__).parents[1] / "docs" / "limits.md").read_text(encoding="utf-8")
COIN = np.random.default_rng(0).integers(0, 2, 420)


def numbers(features, rows=8):
    return pl.DataFrame(np.random.default_rng(1).random((rows, features)))


@cache
def trial(arms=2, features=2, rows=420):
    frame = numbers(features, rows).with_columns(arm=np.arange(rows) % arms, y=COIN[:rows])
    return lw.Experiment(frame, treatment="arm", outcome="y", control=0, exclude=[])


@cache
def tree(features=2):
    return lw.UpliftTree("cts", 1, 10).fit(trial(features=features))


def policy():
    return lw.Policy(tree(), value=1, cost=0)


def embed(users, **arguments):
    events = pl.DataFrame({"user": np.arange(users), "item": 0, "reward": np.arange(users) % 2})
    CausE(method="sp2v", **arguments).fit(events)


def many_segments():
    frame = trial().source.with_columns(shop=pl.format("shop {}", pl.int_range(pl.len()) % 201))
    experiment = lw.Experiment(frame, treatment="arm", outcome="y", control=0, exclude=["shop"])
    lw.average_effect(experiment, by="shop")


def many_regressors():
    frame = numbers(2_004)
    y, taken, nudge, *controls = frame.columns
    lw.iv.two_stage_least_squares(
        frame, outcome=y, treatment=taken, instruments=nudge, controls=controls
    )


def many_inputs():
    levels = pl.Series([f"level {row % 64}" for row in range(128)])
    columns = {f"c{at}": levels.shuffle(seed=at) for at in range(160)}
    TARNet().fit(pl.DataFrame(columns), COIN[:128], treatment=np.arange(128) % 2)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 | 128]) + varint(number // 128)


def deep_tree(depth=1_450):
    """A chain that splits on another feature at each level."""
    splits = (
        b"\1\1" + varint(at) + b"\0\1\0" + varint(2 * at + 1) + bytes(8) + b"\1\0"
        for at in range(depth)
    )
    nodes = varint(2 * depth + 1)
    chain = nodes + b"".join(splits) + b"\1\0" + nodes + bytes(8 * (2 * depth + 1))
    trees = _core.Ensemble(b"\1" + chain + np.float64(1).tobytes())
    _core.Explainer(_core.Bins(varint(depth) + b"\0\0" * depth), [trees], _core.Head.of(1, [], [0]))


def wide_trees(width=2**14, trees=257):
    leaf = b"\1\1\0" + varint(width) + bytes(8 * width)
    ensemble = _core.Ensemble(varint(trees) + leaf * trees + np.float64(1).tobytes())
    _core.Scorer(_core.Bins(b"\1\0\0"), [ensemble], _core.Head.of(width, [], [0]))


PAST_THE_LIMIT = {
    "arms": ("64", lambda: trial(arms=65)),
    "features": ("65,535", lambda: Binned.of(None, ["x"] * 65_536, (), None, 255, 1)),
    "rows": ("268,435,456", lambda: learning.require_boostable(2**28 + 1)),
    "sparse cells": ("250,000,000", lambda: lw.scan(sparse.csr_array((250_001, 1_000)))),
    "bins": ("255", lambda: lw.UpliftTree(max_bins=256).fit(trial())),
    "trees": ("100,000", lambda: lw.UpliftForest(n_estimators=100_001).fit(trial())),
    "trees times arms": ("1,000,000", lambda: lw.UpliftForest("cts", 90_910).fit(trial(arms=11))),
    "rounds": ("100,000", lambda: lw.BoostedRegressor(100_001).fit(numbers(1), COIN[:8])),
    "leaves": ("4,096", lambda: lw.BoostedRegressor(max_leaf_nodes=4_097).recipe()),
    "folds": ("100", lambda: lw.AutoUplift(n_folds=101).fit(trial())),
    "threads": ("1,024", lambda: lw.UpliftTree(n_jobs=1_025).fit(trial())),
    "layers": ("16", lambda: TARNet(shared_layers=(2,) * 17).fit(trial())),
    "units": ("2,048", lambda: TARNet(head_layers=(2_049,)).fit(trial())),
    "networks": ("100", lambda: TARNet(n_networks=101).fit(trial())),
    "inputs": ("10,000", many_inputs),
    "weights": ("50,000,000", lambda: TARNet(shared_layers=(2_048,) * 16).fit(trial())),
    "factors": ("1,024", lambda: embed(4, factors=1_025)),
    "epochs": ("100,000", lambda: embed(4, epochs=100_001)),
    "vectors": ("2,000,000,000", lambda: embed(1_951_219, factors=1_024)),
    "regressors": ("2,000", many_regressors),
    "segments": ("200", many_segments),
    "models": ("50", lambda: lw.compare({str(at): tree() for at in range(51)}, trial())),
    "budgets": ("1,000", lambda: policy().budget_curve(trial(), range(1_001))),
    "rules": ("32", lambda: policy().segments(trial(), max_segments=33)),
    "interactions": ("150", lambda: explain.interactions(tree(151), numbers(151))),
    "groups": ("2,000", lambda: explain.correlated_groups(numbers(2_001))),
    "repeats": ("1,000", lambda: explain.importance(tree(), trial(), repeats=1_001)),
    "points": (
        "1,000",
        lambda: explain.partial_dependence(tree(), trial(), "column_0", points=1_001),
    ),
    "actions": ("1,000", lambda: explain.what_if(tree(), trial(), {"column_0": range(1_001)})),
    "drift rows": ("50,000,000", lambda: lw.detect_drift(trial(), trial(), max_rows=50_000_001)),
    "depth": ("too deep to explain", deep_tree),
    "scoring tables": ("8 GiB", wide_trees),
}


@pytest.mark.parametrize("name", PAST_THE_LIMIT)
def test_input_past_a_limit_is_refused(name):
    limit, attempt = PAST_THE_LIMIT[name]
    figure = rf"(?<![\d,]){limit}(?!,?\d)"
    with pytest.raises(lw.LiftwoodError, match=figure):
        attempt()
    assert re.search(figure, MANUAL)


def test_input_at_a_limit_is_taken():
    model = lw.UpliftTree(max_depth=0).fit(trial(arms=64))
    assert model.predict(numbers(2)).shape == (8, 63)
    deep_tree(1_448)


def test_too_many_rows_are_refused_before_they_are_binned(monkeypatch):
    monkeypatch.setattr(learning, "_MOST_ROWS", 419)
    monkeypatch.delattr(Binned, "of")
    for model in (lw.AutoUplift(), lw.UpliftForest(), lw.XLearner(), lw.BoostedRegressor()):
        data = (trial(),) if isinstance(model, lw.UpliftModel) else (numbers(1, 420), COIN)
        with pytest.raises(lw.LiftwoodError, match=r"420 rows.* at most 419\b"):
            model.fit(*data)


@pytest.mark.skipif(os.name == "nt", reason="Windows would fill the file with zeros")
def test_a_model_file_that_is_too_large_is_refused_unread(tmp_path):
    with (tmp_path / "huge.lw").open("wb") as file:
        file.write(b"LIFTWOOD")
        file.truncate(MOST_BYTES + 1)
    try:
        with pytest.raises(lw.LiftwoodError, match="at most 8 GiB"):
            lw.load(tmp_path / "huge.lw")
    finally:
        (tmp_path / "huge.lw").unlink()
