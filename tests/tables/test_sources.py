"""Every form of rows gives the same frame."""

import subprocess
import sys
from datetime import UTC, date, datetime
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import sparse

from liftwood.errors import LiftwoodError
from liftwood.tables import Schema, batches, collect, require_columns, scan

ROWS = pl.DataFrame(
    {
        "n": [1, None, 3],
        "x": [0.1234567890123, 1e-12, None],
        "level": ["None", "NA", None],
        "code": ["007", "012", "113"],
        "flag": [True, None, False],
        "day": [date(2024, 1, 2), None, date(2023, 5, 6)],
    }
)
WRITERS = {
    "parquet": "write_parquet",
    "csv": "write_csv",
    "arrow": "write_ipc",
    "xlsx": "write_excel",
}


def write(rows, path):
    getattr(rows, WRITERS[path.suffix[1:]])(path)
    return path


def test_polars_frames_pass_through():
    lazy = ROWS.lazy()
    assert scan(ROWS) is ROWS
    assert scan(path=lazy) is lazy


@pytest.mark.parametrize("ending", WRITERS)
def test_files_are_lazy_and_found_despite_brackets(tmp_path, ending):
    rows = scan(str(write(ROWS, tmp_path / f"g[1].{ending}")))
    assert isinstance(rows, pl.LazyFrame)
    assert_frame_equal(collect(rows), ROWS, check_exact=True)


def test_a_workbook_with_a_title(tmp_path):
    import xlsxwriter

    with xlsxwriter.Workbook(tmp_path / "rows.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "Campaign")
        ROWS.write_excel(book, sheet, position="A4")
    assert_frame_equal(collect(scan(tmp_path / "rows.xlsx")), ROWS)


@pytest.mark.parametrize("ending", WRITERS)
def test_several_files_join_by_name_in_order(tmp_path, ending):
    late = write(pl.DataFrame({"b": ["y"], "a": [2.5]}), tmp_path / f"2.{ending}")
    early = write(pl.DataFrame({"a": [1], "b": ["x"]}), tmp_path / f"1.{ending}")
    assert collect(scan(tmp_path / f"*.{ending}")).rows() == [(1.0, "x"), (2.5, "y")]
    assert collect(scan([late, early, late]))["a"].to_list() == [2.5, 1.0, 2.5]
    write(pl.DataFrame({"a": [1]}), tmp_path / f"3.{ending}")
    with pytest.raises(LiftwoodError, match=rf"3\.{ending}' has 'b'"):
        scan(tmp_path / f"*.{ending}")


@pytest.mark.parametrize("ending", ["parquet", "arrow", "xlsx", "csv.gz", "docx"])
def test_an_unreadable_file_is_named(tmp_path, ending):
    (tmp_path / f"bad.{ending}").write_bytes(b"not what its name says")
    with pytest.raises(LiftwoodError, match=f"bad.{ending}"):
        scan(tmp_path / f"bad.{ending}")


def shards(folder, *columns):
    return [
        write(pl.DataFrame({"^v$": values}), folder / f"{index}.parquet")
        for index, values in enumerate(columns)
    ]


@pytest.mark.parametrize(
    ("first", "second", "joined"),
    [
        ([2**60 + 1], pl.Series([None], dtype=pl.Float64), [2**60 + 1, None]),
        ([date(2020, 1, 1)], pl.Series([None], dtype=pl.Int64), [date(2020, 1, 1), None]),
        ([-1], pl.Series([2**64 - 1], dtype=pl.UInt64), [-1, 2**64 - 1]),
        ([True], [2], [1, 2]),
        ([1], ["a"], ["1", "a"]),
        ([date(2020, 1, 1)], [datetime(2020, 1, 2)], [datetime(2020, 1, 1), datetime(2020, 1, 2)]),
        (pl.Series(["a"], dtype=pl.Enum(["a"])), pl.Series(["b"], dtype=pl.Enum(["b"])), [*"ab"]),
    ],
)
def test_files_of_different_types_lose_nothing(tmp_path, first, second, joined):
    assert collect(scan(shards(tmp_path, first, second))).to_series().to_list() == joined


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([2**60 + 1], [0.5]),
        ([date(2020, 1, 1)], [1]),
        (pl.Series([1], dtype=pl.Datetime("ns")), [datetime(2020, 1, 1)]),
        ([datetime(2020, 1, 1, tzinfo=UTC)], [datetime(2020, 1, 1)]),
        ([[1]], ["a"]),
        (pl.Series([1], dtype=pl.Duration), ["a"]),
    ],
)
def test_types_that_cannot_be_joined_are_refused_by_name(tmp_path, first, second):
    with pytest.raises(LiftwoodError, match=r"'\^v\$' is .*0\.parquet.* and .*1\.parquet"):
        scan(shards(tmp_path, first, second))


@pytest.mark.parametrize("values", [["a", " b"], ["1,5", "2"], [1, None], [date.min, None]])
def test_a_feature_named_like_a_pattern(tmp_path, values):
    rows = pl.DataFrame({"^a.*$": values, "a": values})
    for source in (rows, write(rows, tmp_path / "rows.csv")):
        schema = Schema.infer(scan(source), rows.columns)
        odd, plain = schema.encode(collect(scan(source, schema=schema, keep=None))).columns
        np.testing.assert_equal(odd, plain)


def test_a_sparse_matrix_is_made_dense_unless_it_is_huge():
    assert scan(sparse.csr_matrix([[0, 2], [3, 0]])).rows() == [(0, 2), (3, 0)]
    with pytest.raises(LiftwoodError, match="sparse_output=False"):
        scan(sparse.coo_array((10**6, 10**4)))


def test_paths_that_name_no_file(tmp_path):
    with pytest.raises(LiftwoodError, match="No file matches"):
        scan(tmp_path / "*.csv")
    with pytest.raises(LiftwoodError, match="holds no files"):
        scan(tmp_path)


def test_options_that_do_not_apply_are_refused(tmp_path):
    for source in (ROWS, write(ROWS, tmp_path / "r.parquet"), write(ROWS, tmp_path / "r.xlsx")):
        with pytest.raises(LiftwoodError, match="separator= does not apply"):
            scan(source, separator=";")


def test_arrow():
    assert_frame_equal(scan(ROWS.to_arrow()), ROWS)
    assert_frame_equal(scan(ROWS.to_arrow().to_batches()[0]), ROWS)


def test_pandas():
    frame = pd.DataFrame(
        {
            0: pd.array([2**60 + 1, None], dtype="Int64"),
            "text": ["a", None],
            "mixed": [1.0, "a"],
            "codes": pd.Categorical([10, 20]),
            "day": pd.to_datetime(["2024-01-02", None]).as_unit("s"),
        }
    )
    rows = scan(frame)
    assert rows.columns == ["0", "text", "mixed", "codes", "day"]
    assert rows.drop("day").rows() == [(2**60 + 1, "a", "1", "10"), (None, None, "a", "20")]
    assert rows["codes"].dtype == pl.Categorical
    assert rows["day"].dt.date().to_list() == [date(2024, 1, 2), None]


@pytest.mark.parametrize(
    ("values", "first"),
    [
        (pd.cut([1, np.nan], [0, 5]), "(0, 5]"),
        (pd.arrays.IntervalArray.from_tuples([(0.5, 5), None]), "(0.5, 5.0]"),
        (pd.PeriodIndex(["2024-03", None], freq="M"), "2024-03"),
        ([UUID(int=1), None], str(UUID(int=1))),
        ([b"bytes", None], b"bytes"),
        (pd.to_datetime(["2024-01-02T05:30+05:30", None]), datetime(2024, 1, 2, tzinfo=UTC)),
    ],
)
def test_pandas_types_that_polars_lacks(values, first):
    assert scan(pd.DataFrame({"x": values}))["x"].to_list() == [first, None]


def test_the_missing_values_of_pandas_in_an_array():
    objects = np.array([[1, "a", date(2024, 1, 2)], [pd.NA, pd.NA, pd.NaT]], dtype=object)
    assert scan(objects).rows() == [(1, "a", date(2024, 1, 2)), (None, None, None)]


def test_a_file_with_a_zone_that_polars_lacks_is_refused(tmp_path):
    pd.DataFrame({"x": pd.to_datetime(["2024-01-02T05:30+05:30"])}).to_parquet(tmp_path / "z.pq")
    with pytest.raises(LiftwoodError, match=r"z\.pq.*Convert it to UTC"):
        scan(tmp_path / "z.pq")


def test_batches_keep_an_empty_name():
    rows = ROWS.rename({"n": ""})
    assert next(batches(rows, ["x", ""])).columns == ["x", ""]


@pytest.mark.parametrize("order", "CF")
def test_a_square_array_is_read_as_rows(order):
    rows = scan(np.array([[1, 2], [3, 4]], np.float32, order=order))
    assert_frame_equal(rows, pl.DataFrame({"x0": [1, 3], "x1": [2, 4]}).cast(pl.Float32))


def test_object_and_masked_arrays():
    objects = np.array([[1, "a", 1, {}], [np.float32(2.5), np.nan, None, 3]], dtype=object)
    rows = scan(objects)
    assert rows.drop("x3").rows() == [(1.0, "a", 1), (2.5, None, None)]
    with pytest.raises(LiftwoodError, match="'x3' has type Object"):
        Schema.infer(rows, rows.columns)
    assert scan(np.ma.masked_equal([[1, 9]], 9)).row(0) == (1, None)


@pytest.mark.parametrize(
    "source", [np.zeros(3), None, [], [[1, 2]], pl.Series([1]), pd.Series([1])]
)
def test_what_is_not_rows_is_refused(source):
    with pytest.raises(LiftwoodError, match="2-D"):
        scan(source)


def test_importing_loads_no_optional_library():
    code = "import sys, liftwood.tables; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pandas", "pyarrow", "clevercsv", "fastexcel"} & set(loaded)


def test_lazy_batches_come_in_order(tmp_path):
    rows = pl.DataFrame({"^n$": range(300_000), "n": 0})
    rows.write_parquet(tmp_path / "rows.parquet", row_group_size=50_000)
    parts = list(batches(scan(tmp_path / "rows.parquet"), ["^n$"]))
    assert len(parts) > 1
    assert pl.concat(parts).to_series().equals(rows.to_series(), check_names=True)


def test_a_file_that_vanishes_is_named(tmp_path):
    rows = scan(write(ROWS, tmp_path / "gone.parquet"))
    (tmp_path / "gone.parquet").unlink()
    with pytest.raises(LiftwoodError, match=r"gone\.parquet"):
        collect(rows)
    with pytest.raises(LiftwoodError, match=r"gone\.parquet"):
        list(batches(rows, ["n"]))


def test_missing_columns_are_named_with_close_matches():
    with pytest.raises(LiftwoodError, match=r"outcome columns 'LEVELS', 'q' .* mean 'level'\?"):
        require_columns(ROWS, ["n", "LEVELS", "q"], "outcome")
