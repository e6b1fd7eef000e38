"""Scoring a CSV file in one pass gives what proving its types first would give."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import liftwood as lw
from liftwood.tables import survey

USUAL = {"id": "7", "share": "1.234", "visits": "3", "day": "2024-01-02", "note": "fine"}
MANY = 2_100


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    share, visits, day = rng.lognormal(3, 3, 900), rng.integers(9, size=900), rng.random(900)
    days = pl.Series(19_700 + (day * 99).astype(int)).cast(pl.Date)
    rows = pl.DataFrame({"share": share, "visits": visits, "day": days})
    return lw.BoostedRegressor(30).fit(rows, np.log(share) + visits + day)


def saved(folder, late, separator=",", rows_after=1):
    usual = separator.join(USUAL.values())
    if isinstance(late, dict):
        late = separator.join((USUAL | late).values())
    lines = [separator.join(USUAL), *[usual] * MANY, late, *[usual] * rows_after]
    (path := folder / "rows.csv").write_text("\n".join(lines) + "\n")
    return path


LATE = [
    {},
    {"id": "007"},
    {"id": "A7"},
    {"share": "NA"},
    {"share": '"1.234,5"'},
    {"visits": "2.5"},
    {"visits": " 8 "},
    {"day": "2024-03-01T03:04"},
    {"id": "Total"},
    "",
    ",,,,",
    "8,5.5",
]


@pytest.mark.parametrize("keep", [[], ["id"], ["id", "visits"]])
@pytest.mark.parametrize("late", LATE, ids=str)
def test_a_late_surprise_gives_the_proved_scores(model, tmp_path, late, keep):
    path, output = saved(tmp_path, late), tmp_path / "scores.parquet"
    proved = model._predict(path, keep, lw.engine.Census()).collect()
    with pytest.warns(lw.LiftwoodWarning, match="drift|differ"):
        summary = lw.score_files(model, path, output, keep=keep)
    assert_frame_equal(pl.read_parquet(output), proved, check_exact=True)
    assert summary.rows == proved.height
    if not keep:
        assert np.array_equal(model.predict(path), proved["prediction"])


@pytest.mark.parametrize(
    ("late", "cause"),
    [
        ("7,1.5,3,2024-01-02,Paris, TX", "more values than the header"),
        ("Total,1.5,3,,", "footer"),
        ('7,1.5,3,2024-01-02,"open', "quote"),
        ({"share": "many"}, "'many'"),
    ],
)
def test_a_broken_last_row_is_refused_and_nothing_is_written(model, tmp_path, late, cause):
    path = saved(tmp_path, late, rows_after=0)
    with pytest.raises(lw.LiftwoodError, match=cause):
        lw.score_files(model, path, tmp_path / "scores.parquet")
    with pytest.raises(lw.LiftwoodError, match=cause):
        model.predict(path)
    assert list(tmp_path.iterdir()) == [path]


def test_only_a_surprise_costs_a_proof(model, tmp_path, monkeypatch):
    proofs, prove = [], survey._proved
    monkeypatch.setattr(survey, "_proved", lambda *given: proofs.append(1) or prove(*given))
    model.predict(saved(tmp_path, {}))
    assert not proofs
    model.predict(saved(tmp_path, {"share": "NA"}))
    assert proofs


def test_unproved_rows_fail_where_they_would_be_misread(tmp_path):
    rows = lw.scan(saved(tmp_path, {"id": "007"}), prove_types=False)
    with pytest.raises(lw.LiftwoodError, match="prove_types=True"):
        rows.collect()


@pytest.mark.parametrize("prove_types", [True, False])
@pytest.mark.parametrize("late", [{"visits": "8"}, {"visits": "8", "note": "last,"}])
def test_the_end_of_a_file_can_be_asked_for(tmp_path, late, prove_types):
    rows = lw.scan(saved(tmp_path, late, rows_after=0), prove_types=prove_types)
    assert rows.tail(2).collect()["visits"].to_list() == [3, 8]
    assert rows.select(pl.col("visits").last()).collect().item() == 8


@pytest.mark.parametrize("late", LATE, ids=str)
def test_drift_in_a_file_is_that_in_its_proved_rows(model, tmp_path, late):
    path = saved(tmp_path, late)
    proved = lw.scan(path, schema=model.schema_, drop_blank=True).collect()
    found, expected = lw.detect_drift(model, path), lw.detect_drift(model, proved)
    assert found.rows == expected.rows
    assert_frame_equal(found.features, expected.features)


def test_a_column_that_is_not_read_cannot_settle_a_decimal_mark_unproved(model, tmp_path):
    lines = ["share;price;visits;day", *["1.234;0.5;3;2024-01-02"] * MANY]
    (path := tmp_path / "rows.csv").write_text("\n".join(lines))
    rows = lw.scan(path, schema=model.schema_, prove_types=False)
    assert rows.select("share").unique().collect().item() == 1.234
    path.write_text("\n".join([*lines, "1.234;unknown;3;2024-01-02"]))
    with pytest.raises(lw.LiftwoodError, match="decimals or for thousands"):
        lw.detect_drift(model, path)
