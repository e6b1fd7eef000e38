"""Paths, lists of paths and globs, as one lazy frame."""

from collections.abc import Collection, Sequence
from dataclasses import fields
from itertools import groupby

import polars as pl

from liftwood.errors import LiftwoodError, quoted
from liftwood.tables.cells import Cells, csv_cells, excel_cells
from liftwood.tables.frames import collect, column, reading
from liftwood.tables.options import Purpose, ReadOptions
from liftwood.tables.paths import expand, partitions
from liftwood.tables.spelling import TEXT_TYPES, is_plain
from liftwood.tables.survey import Part, typed

_FORMATS = {
    "Parquet": (".parquet", ".pq", ".parq"),
    "Arrow": (".arrow", ".ipc", ".feather"),
    "Excel": (".xlsx", ".xlsm", ".xls"),
    "CSV": tuple(end + packed for end in (".csv", ".tsv", ".txt") for packed in ("", ".gz")),
}
_EXCEL_OPTIONS = ("skip_lines", "null_values", "date_format")


def scan_files(patterns: Sequence[str], options: ReadOptions, purpose: Purpose) -> pl.LazyFrame:
    paths = expand(patterns)
    formats = {_format(path) for path in paths}
    if len(formats) > 1:
        raise LiftwoodError(f"The files mix the formats {quoted(sorted(formats))}. Use one.")
    (file_format,) = formats
    folders = partitions(patterns, paths, [*purpose.names, *purpose.labels])
    if file_format in ("Parquet", "Arrow"):
        options.refuse_for(f"{file_format} files")
        return _partitioned(_scan_typed(paths, file_format), folders, purpose, len(paths))
    if file_format == "Excel":
        options.refuse_for("Excel files", _EXCEL_OPTIONS)
    read = excel_cells if file_format == "Excel" else csv_cells
    tables = []
    for path in paths:
        with reading(path):
            tables.append(read(path, options))
    for table in tables[1:]:
        _require_same_columns(paths[0], tables[0].names, table.path, table.names)
    return _partitioned(typed(tables, options, purpose), folders, purpose, len(paths))


def _partitioned(
    part: Part, folders: dict[str, list[str | None]], purpose: Purpose, files: int
) -> pl.LazyFrame:
    """All the files, with a column for each key of their folders that they do not hold."""
    whole = part(slice(files))
    held = whole.collect_schema() if folders else ()
    folders = {key: values for key, values in folders.items() if key not in held}
    if not folders:
        return whole
    values, runs, start = _typed_folders(folders, purpose), [], 0
    for _, run in groupby(zip(*folders.values(), strict=True)):
        end = start + len(list(run))
        own = (pl.lit(each[start], each.dtype).alias(each.name) for each in values)
        runs.append(part(slice(start, end)).with_columns(own))
        start = end
    return pl.concat(runs)


def _typed_folders(folders: dict[str, list[str | None]], purpose: Purpose) -> list[pl.Series]:
    """Typed as the cells of a CSV file are. A first column keeps every row from looking blank."""
    texts: list[Sequence[str | None]] = [
        ["file"] * len(next(iter(folders.values()))),
        *folders.values(),
    ]
    rows = pl.DataFrame(
        {str(at): pl.Series(text, dtype=pl.String) for at, text in enumerate(texts)}
    )
    cells = Cells("the folders' names", rows.lazy(), ["", *folders], ",")
    return collect(typed([cells], ReadOptions(), purpose)(slice(1))).get_columns()[1:]


def is_csv(path: str) -> bool:
    return path.lower().endswith(_FORMATS["CSV"])


def options_of(path: str) -> Collection[str]:
    """The names of the options that apply to a file."""
    if is_csv(path):
        return [field.name for field in fields(ReadOptions)]
    return _EXCEL_OPTIONS if path.lower().endswith(_FORMATS["Excel"]) else ()


def _format(path: str) -> str:
    for name, endings in _FORMATS.items():
        if path.lower().endswith(endings):
            return name
    raise LiftwoodError(
        f"The name of {path!r} does not tell its format. It must end in .parquet, .csv, .tsv, "
        ".txt, .csv.gz, .arrow or .xlsx. To leave it out of a folder, give a glob."
    )


def _scan_typed(paths: list[str], file_format: str) -> Part:
    def scan(source: str | list[str]) -> pl.LazyFrame:
        reader = pl.scan_parquet if file_format == "Parquet" else pl.scan_ipc
        return reader(source, glob=False, hive_partitioning=False)

    types = {}
    for path in paths:
        with reading(path):
            types[path] = scan(path).collect_schema()
        _require_same_columns(paths[0], types[paths[0]], path, types[path])
    if all(each == types[paths[0]] for each in types.values()):
        return lambda files: scan(paths[files])
    # Exports differ in small ways, such as an integer column that one of them holds as floats.
    parts = {path: scan(path) for path in paths}
    for name in types[paths[0]]:
        if len({each[name] for each in types.values()}) > 1:
            parts = _in_one_type(name, parts, {path: types[path][name] for path in paths})
    ordered = [parts[path].select(map(column, types[paths[0]])) for path in paths]
    return lambda files: pl.concat(ordered[files])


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
            if own != common and not isinstance(common, TEXT_TYPES)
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
    if any(isinstance(dtype, TEXT_TYPES) for dtype in types):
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
