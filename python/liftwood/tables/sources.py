"""The one way in for rows of any form."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Protocol, TypeAlias, TypeVar

import polars as pl
from numpy.typing import NDArray

from liftwood import arguments
from liftwood.tables.files import is_csv, options_of, scan_files
from liftwood.tables.frames import Frame, UnreadableRows
from liftwood.tables.memory import to_frame
from liftwood.tables.options import Purpose, ReadOptions
from liftwood.tables.paths import expand
from liftwood.tables.schema import Schema


class ArrowRows(Protocol):
    """A pandas frame, an Arrow table, or anything else that exports an Arrow stream."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


_Result = TypeVar("_Result")
FilePath: TypeAlias = str | os.PathLike[str]
Rows: TypeAlias = Frame | ArrowRows | NDArray[Any] | FilePath | Sequence[FilePath]


def scan(
    path: Rows,
    *,
    separator: str | None = None,
    decimal_comma: bool | None = None,
    encoding: str | None = None,
    skip_lines: int | None = None,
    null_values: str | Iterable[str] | None = None,
    date_format: str | None = None,
    schema: Schema | None = None,
    keep: str | Iterable[str] | None = (),
    labels: str | Sequence[object] = (),
    type_others: bool = True,
    wanted: str | Sequence[object] = (),
    drop_blank: bool = False,
    prove_types: bool = True,
) -> Frame:
    """Rows in any form as a polars frame: lazy for files and lazy frames, otherwise eager.

    Args:
        path: A polars or pandas frame, an Arrow table, a 2-D NumPy array (columns `x0`, `x1`,
            ...), or the path, paths, glob or folder of Parquet, CSV, Arrow IPC or Excel files.
            Folders named like `country=DE` give columns.
        separator: The character between the values of a CSV file. By default it is detected.
        decimal_comma: Whether numbers are written as 1.234,5 or as 1,234.5.
        encoding: The encoding of a CSV file that is not UTF-8. Such a file is held in memory.
        skip_lines: The number of lines above the header. By default titles are skipped.
        null_values: The words for a missing value, in every column. By default `NA`, `NULL` and
            the like are missing among numbers and dates, and stay as they are among text.
        date_format: The format of dates, such as `"%d/%m/%Y"`.
        schema: The schema of the model that will score the rows, whose categories stay text.
        keep: Columns of a CSV or Excel file to leave as they were typed, such as ids.
        labels: Columns of arms, ids or codes, which stay text if numbers would merge two values,
            as 1.1 and 1.10.
        type_others: False leaves text the columns that neither `schema` nor `keep` names, which
            is quicker.
        wanted: Further names that a CSV or Excel file may have in another letter case.
        drop_blank: Whether rows of nothing but separators go although there is a `schema`.
        prove_types: False saves the pass over a CSV file that proves its types. A query then
            fails if later rows are not written like the first ones.
    """
    options = ReadOptions(separator, decimal_comma, encoding, skip_lines, null_values, date_format)
    if patterns := source_patterns(path):
        features = schema.features if schema else ()
        kept, codes, others = arguments.names(keep), _names_among(labels), _names_among(wanted)
        purpose = Purpose(features, kept, codes, type_others, others, drop_blank, prove_types)
        return scan_files(patterns, options, purpose)
    options.refuse_for("rows that are already in a frame or an array")
    return path if isinstance(path, pl.DataFrame | pl.LazyFrame) else to_frame(path)


def in_one_pass(source: object, job: Callable[[bool], _Result]) -> _Result:
    """Runs a job that can start over, giving it `prove_types`: False, and if that fails, True."""
    if any(map(is_csv, source_files(source)[:1])):
        with suppress(UnreadableRows):
            return job(False)
    return job(True)


def labels_among(roles: Mapping[str, object]) -> list[object]:
    """For `scan`, from the keywords of an Experiment."""
    return [roles.get(role) for role in ("treatment", "id", "cluster", "categorical")]


def columns_among(roles: Mapping[str, object]) -> list[object]:
    """For `wanted`, from the keywords of an Experiment."""
    weight, chances = roles.get("weight"), roles.get("propensity")
    others = [weight, *(chances.values() if isinstance(chances, Mapping) else ())]
    named = [roles.get(role) for role in ("outcome", "features", "exclude", "confounders")]
    return [*labels_among(roles), *named, *(it for it in others if isinstance(it, str))]


def shared_options(options: Mapping[str, Any], *sources: object) -> list[dict[str, Any]]:
    """For each source, the options that its format takes. One that none takes is left to refuse."""
    taken = [{name for path in source_files(it)[:1] for name in options_of(path)} for it in sources]
    unused = options.keys() - set().union(*taken)
    return [{name: options[name] for name in options if name in own | unused} for own in taken]


def _names_among(given: object) -> list[str]:
    """A role may be a name, several, or a value that is refused later."""
    if isinstance(given, list | tuple | set | frozenset):
        return [name for each in given for name in _names_among(each)]
    return [given] if isinstance(given, str) else []


def source_files(source: object) -> list[str]:
    """The files that a path, a glob, a folder or a list of them stands for."""
    return expand(source_patterns(source))


def source_patterns(source: object) -> list[str]:
    """The paths and globs as they were given. Other sources have none."""
    parts = source if isinstance(source, list | tuple) else [source]
    paths = [os.fspath(part) for part in parts if isinstance(part, str | os.PathLike)]
    return paths if len(paths) == len(parts) else []
