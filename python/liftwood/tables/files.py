"""Paths, lists of paths and globs, as one lazy frame."""

import glob
import os
from collections.abc import Collection, Sequence
from pathlib import Path

import polars as pl

from liftwood.errors import LiftwoodError, quoted
from liftwood.tables.cells import csv_cells, excel_cells
from liftwood.tables.features import Feature
from liftwood.tables.frames import collect, column, reading
from liftwood.tables.options import ReadOptions
from liftwood.tables.spelling import is_plain
from liftwood.tables.survey import typed

_FORMATS = {
    "Parquet": (".parquet", ".pq", ".parq"),
    "Arrow": (".arrow", ".ipc", ".feather"),
    "Excel": (".xlsx", ".xlsm", ".xls"),
    "CSV": tuple(end + packed for end in (".csv", ".tsv", ".txt") for packed in ("", ".gz")),
}
_TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)
_EXCEL_OPTIONS = ("skip_lines", "null_values", "date_format")


def expand(patterns: Sequence[str]) -> list[str]:
    """The files meant, in the order given and then by name. A file's own name is never a glob."""
    paths = []
    for pattern in patterns:
        path = os.path.expanduser(pattern)  # noqa: PTH111 (Path raises for an unknown user)
        if Path(path).is_dir():
            raise LiftwoodError(
                f"{pattern!r} is a folder. Name its files, as in {str(Path(path, '*.parquet'))!r}."
            )
        matches = [path] if Path(path).exists() else glob.glob(path, recursive=True)  # noqa: PTH207
        found = sorted(match for match in matches if Path(match).is_file())
        if not found:
            raise LiftwoodError(f"No file matches {pattern!r}. The working folder is {Path.cwd()}.")
        paths += found
    return paths


def scan_files(
    paths: list[str], options: ReadOptions, features: Collection[Feature], keep: Collection[str]
) -> pl.LazyFrame:
    formats = {_format(path) for path in paths}
    if len(formats) > 1:
        raise LiftwoodError(f"The files mix the formats {quoted(sorted(formats))}. Use one.")
    (file_format,) = formats
    if file_format in ("Parquet", "Arrow"):
        options.refuse_for(f"{file_format} files")
        return _scan_typed(paths, file_format)
    if file_format == "Excel":
        options.refuse_for("Excel files", _EXCEL_OPTIONS)
    read = excel_cells if file_format == "Excel" else csv_cells
    tables = []
    for path in paths:
        with reading(path):
            tables.append(read(path, options))
    for table in tables[1:]:
        _require_same_columns(paths[0], tables[0].names, table.path, table.names)
    return typed(tables, options, features, keep)


def _format(path: str) -> str:
    for name, endings in _FORMATS.items():
        if path.lower().endswith(endings):
            return name
    raise LiftwoodError(
        f"The name of {path!r} does not tell its format. It must end in .parquet, .csv, .tsv, "
        ".txt, .csv.gz, .arrow or .xlsx."
    )


def _scan_typed(paths: list[str], file_format: str) -> pl.LazyFrame:
    def scan(source: str | list[str]) -> pl.LazyFrame:
        reader = pl.scan_parquet if file_format == "Parquet" else pl.scan_ipc
        return reader(source, glob=False)

    types = {}
    for path in paths:
        with reading(path):
            types[path] = scan(path).collect_schema()
        _require_same_columns(paths[0], types[paths[0]], path, types[path])
    if all(each == types[paths[0]] for each in types.values()):
        return scan(paths)
    # Exports differ in small ways, such as an integer column that one of them holds as floats.
    parts = {path: scan(path) for path in paths}
    for name in types[paths[0]]:
        if len({each[name] for each in types.values()}) > 1:
            parts = _in_one_type(name, parts, {path: types[path][name] for path in paths})
    return pl.concat((parts[path] for path in paths), how="diagonal")


def _in_one_type(
    name: str, parts: dict[str, pl.LazyFrame], types: dict[str, pl.DataType]
) -> dict[str, pl.LazyFrame]:
    values = column(name)
    # A column of nothing but nulls gets whatever type its writer defaults to.
    filled = {
        path: types[path] for path in parts if collect(parts[path].select(values.count())).item()
    }
    try:
        common = _common_type(list((filled or types).values()))
        is_lossless = common is not None and all(
            parts[path]
            .select(values.cast(common).cast(own).eq_missing(values).all())
            .collect()
            .item()
            for path, own in filled.items()
            if own != common and not isinstance(common, _TEXT_TYPES)
        )
    except pl.exceptions.PolarsError:
        common, is_lossless = None, False
    if common is None or not is_lossless:
        examples = {dtype: path for path, dtype in reversed((filled or types).items())}
        found = " and ".join(f"{dtype} in {path!r}" for dtype, path in reversed(examples.items()))
        raise LiftwoodError(
            f"Column {name!r} is {found}, and no one type holds all its values unchanged. "
            "Write it with the same type in every file."
        )
    return {
        path: part.with_columns(
            (values if path in filled else pl.lit(None)).cast(common).alias(name)
        )
        for path, part in parts.items()
    }


def _common_type(types: list[pl.DataType]) -> pl.DataType | None:
    if all(isinstance(dtype, pl.Categorical | pl.Enum) for dtype in types):
        return pl.Categorical()
    if any(isinstance(dtype, _TEXT_TYPES) for dtype in types):
        has_text = all(is_plain(dtype) and dtype != pl.Duration for dtype in types)
        return pl.String() if has_text else None
    # polars would give a date beside numbers as its count of days.
    kinds = {
        pl.Datetime if dtype == pl.Date else dtype.is_temporal() and dtype.base_type()
        for dtype in types
    }
    if len(kinds) > 1:
        return None
    empty = (pl.DataFrame(schema={"values": dtype}) for dtype in types)
    return pl.concat(empty, how="vertical_relaxed").dtypes[0]


def _require_same_columns(
    first_path: str, first: Collection[str], path: str, names: Collection[str]
) -> None:
    if differing := set(first) ^ set(names):
        raise LiftwoodError(
            f"The files must have the same columns, but only one of {first_path!r} and {path!r} "
            f"has {quoted(sorted(differing))}."
        )
