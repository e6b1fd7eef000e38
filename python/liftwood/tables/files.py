"""Paths, lists of paths and globs, as one lazy frame."""

import glob
import os
from collections.abc import Collection, Sequence
from pathlib import Path

import polars as pl

from liftwood.errors import LiftwoodError, quoted
from liftwood.tables.cells import csv_cells, excel_cells
from liftwood.tables.features import Feature
from liftwood.tables.frames import reading
from liftwood.tables.options import ReadOptions
from liftwood.tables.survey import typed

_FORMATS = {
    "Parquet": (".parquet", ".pq", ".parq"),
    "Arrow": (".arrow", ".ipc", ".feather"),
    "Excel": (".xlsx", ".xlsm", ".xls"),
    "CSV": tuple(end + packed for end in (".csv", ".tsv", ".txt") for packed in ("", ".gz")),
}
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
    return pl.concat(map(scan, paths), how="diagonal_relaxed")


def _require_same_columns(
    first_path: str, first: Collection[str], path: str, names: Collection[str]
) -> None:
    if differing := set(first) ^ set(names):
        raise LiftwoodError(
            f"The files must have the same columns, but only one of {first_path!r} and {path!r} "
            f"has {quoted(sorted(differing))}."
        )
