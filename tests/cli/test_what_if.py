import json
import shlex

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import liftwood as lw
from liftwood.cli import main
from liftwood.explain import Action, what_if

RIDES = lw.datasets.make_rides(20_000)
MODEL = lw.BoostedClassifier().fit(RIDES.drop("booked"), RIDES["booked"])
ROWS = RIDES.head(300).with_columns(id=pl.int_range(300).cast(pl.String).str.zfill(5))


def run(flags):
    return main(["what-if", "model.lw", "rows.csv", "-o", "advice.parquet", *shlex.split(flags)])


@pytest.fixture(autouse=True)
def in_a_folder_with_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS.write_csv("rows.csv")
    MODEL.save("model.lw")


@pytest.mark.parametrize("dialect", [{}, {"separator": ";", "decimal_comma": True}])
def test_it_writes_what_the_library_gives(dialect, capsys):
    ROWS.write_csv("rows.csv", **dialect)
    flags = """--set has_photo=true --set 'departure=morning, evening' --set stops=1,2
        --where 'stops=distance_km > 200' --next-time departure --cost has_photo=0.01
        --step price_ratio=-0.1,-0.2 --between price_ratio=0.8, --top 3 --keep id --json"""
    actions = {
        "has_photo": Action([True], cost=0.01),
        "departure": Action(["morning", "evening"], when="next time"),
        "stops": Action([1, 2], where=pl.col("distance_km") > 200),
        "price_ratio": Action(steps=[-0.1, -0.2], low=0.8),
    }
    assert run(flags) == 0
    expected = what_if(MODEL, ROWS, actions, top=3, keep="id")
    assert set(expected["feature"]) == set(actions)
    assert_frame_equal(pl.read_parquet("advice.parquet"), expected)
    assert json.loads(capsys.readouterr().out)["rows"] == expected.height


def test_a_derived_feature_need_not_be_in_the_file():
    rows = ROWS.with_columns(price=20 * pl.col("price_ratio"), usual=20.0).drop("price_ratio")
    rows.write_csv("rows.csv")
    assert run("--set price=18,24 --derived 'price_ratio=price / usual' --minimize") == 0
    derived = {"price_ratio": pl.col("price") / pl.col("usual")}
    expected = what_if(MODEL, rows, {"price": [18, 24]}, derived=derived, goal="min")
    assert expected["value"].mode().item() == "24"
    assert_frame_equal(pl.read_parquet("advice.parquet"), expected)


def test_unseen_levels_are_reported(capsys):
    ROWS.with_columns(car_colour=pl.lit("pink")).write_csv("rows.csv")
    assert run("--set has_photo=true") == 0
    assert "300 in 'car_colour'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "--set or --step"),
        ("--set stops", "COLUMN=A,B"),
        ("--set stops=1 --set stops=2", "each column once"),
        ("--set departure=dawn", "never saw the level 'dawn'"),
        ("--set colour=red", "does not read 'colour'"),
        ("--step stops=one", "is not COLUMN=-1,1"),
        ("--set stops=1 --cost rating=1", "'rating' needs either values or steps"),
        ("--set stops=1 --where 'stops=>'", "is not COLUMN=SQL"),
        ("--set stops=1 --where 'stops=departure + 1 > 2'", "Cannot process"),
        ("--set stops=1 -o rows.csv", "input"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(flags, message, capsys, tmp_path):
    assert run(flags) == 2
    assert message in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.lw", "rows.csv"]


def test_a_kept_feature_stays_as_typed_and_can_still_be_stepped():
    ROWS.write_csv("rows.csv", float_precision=3)
    assert run("--step price_ratio=-0.2 --keep price_ratio") == 0
    found = pl.read_parquet("advice.parquet")
    expected = what_if(MODEL, ROWS, {"price_ratio": Action(steps=[-0.2])})
    assert_frame_equal(found.drop("price_ratio"), expected)
    assert found["price_ratio"].str.ends_with("0").all()
    assert found.height
