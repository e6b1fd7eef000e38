"""Folders, and the columns that their names give."""

from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from liftwood.errors import LiftwoodError
from liftwood.tables import scan

ROWS = pl.DataFrame(
    {
        "x": [0.5, 1.5, 2.5, 3.5],
        "day": [date(2024, 1, 1)] * 3 + [date(2024, 1, 2)],
        "place": [None, "São Paulo/SP", "São Paulo/SP", "a=b"],
    }
).sort("day", "place", nulls_last=True)


def write(folder, files, kind="parquet"):
    for name, x in files.items():
        path = folder / f"{name}.{kind}"
        path.parent.mkdir(parents=True, exist_ok=True)
        getattr(pl.DataFrame({"x": [x]}), f"write_{kind}")(path)


@pytest.mark.parametrize("pattern", ["", "*", "**", "**/*.parquet", "day=*/*/*.parquet"])
def test_partitions_as_spark_leaves_them(tmp_path, pattern):
    for (day, place), part in ROWS.group_by("day", "place"):
        name = (
            place.replace("/", "%2F").replace("=", "%3D") if place else "__HIVE_DEFAULT_PARTITION__"
        )
        folder = tmp_path / f"day={day}" / f"place={name}"
        folder.mkdir(parents=True)
        part.select("x").write_parquet(folder / "part-0.snappy.parquet")
        (folder / ".part-0.snappy.parquet.crc").touch()
    (tmp_path / "_SUCCESS").touch()
    assert_frame_equal(scan(tmp_path / pattern).collect(), ROWS)


def test_partitions_as_polars_leaves_them(tmp_path):
    ROWS.write_parquet(tmp_path, partition_by=["day", "place"])
    assert_frame_equal(scan(tmp_path).collect().sort("x"), ROWS.sort("x"))


@pytest.mark.parametrize("kind", ["parquet", "csv", "ipc"])
def test_values_are_typed_as_cells_are(tmp_path, kind):
    files = {
        "zip=01234/n=2/t=Total/a": 1.5,
        "zip=01234/n=2/t=Total/b": 2.5,
        "zip=99/n=10/t=x/a": 3.5,
    }
    write(tmp_path, files | {"_temporary/0/a": 9.5}, kind)
    expected = [(1.5, "01234", 2, "Total"), (2.5, "01234", 2, "Total"), (3.5, "99", 10, "x")]
    assert scan(tmp_path).collect().rows() == expected
    assert scan(sorted(tmp_path.glob("zip=*"))).collect().rows() == expected


def test_a_folder_that_was_spelled_out_gives_a_column_only_if_it_is_wanted(tmp_path):
    write(tmp_path, {"run=3/a": 1.5})
    assert scan(tmp_path / "run=3").collect().rows() == [(1.5,)]
    assert scan(tmp_path / "run=3", keep="run").collect().rows() == [(1.5, 3)]


def test_a_linked_folder_is_followed_but_not_in_circles(tmp_path):
    write(tmp_path, {"rows/a": 1.5, "elsewhere/b": 2.5})
    (tmp_path / "rows/more").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "rows/again").symlink_to(tmp_path / "rows")
    assert scan(tmp_path / "rows").collect()["x"].to_list() == [1.5, 2.5]


@pytest.mark.parametrize(
    ("stray", "message"),
    [
        ("b.parquet", "partitioned alike.*'k'"),
        ("k=2/000000_0", "000000_0.*does not tell its format"),
        ("_delta_log/0.json", "Delta table.*scan_delta"),
        ("metadata/v1.metadata.json", "Iceberg table"),
    ],
)
def test_folders_that_would_give_wrong_rows_are_refused(tmp_path, stray, message):
    write(tmp_path, {"k=1/a": 1.5})
    (tmp_path / stray).parent.mkdir(exist_ok=True)
    (tmp_path / stray).touch()
    with pytest.raises(LiftwoodError, match=message):
        scan(tmp_path)
