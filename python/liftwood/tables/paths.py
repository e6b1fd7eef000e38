"""The files that paths, globs and folders stand for, and what their folders' names say."""

import glob
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from liftwood.errors import LiftwoodError, quoted

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# These keep deleted and replaced rows in their data files.
_TABLE_FORMATS = {
    "_delta_log": ("a Delta table", "polars.scan_delta"),
    "metadata/*.metadata.json": ("an Iceberg table", "polars.scan_iceberg"),
    ".hoodie": ("a Hudi table", "a Hudi reader"),
}


def expand(patterns: Sequence[str]) -> list[str]:
    """The files meant, in the order given and then by name. A file's own name is never a glob."""
    paths = []
    for pattern in patterns:
        path = os.path.expanduser(pattern)  # noqa: PTH111 (Path raises for an unknown user)
        matches = [path] if _exists(path) else glob.glob(path, recursive=True)  # noqa: PTH207
        # With ** a folder and the files inside it all match.
        found = sorted({file for match in matches for file in _matched_files(match, path)})
        if not found:
            raise LiftwoodError(
                f"The folder {pattern!r} holds no files."
                if matches == [path]
                else f"No file matches {pattern!r}. The working folder is {Path.cwd()}."
            )
        paths += found
    return paths


def _exists(path: str) -> bool:
    """`Path` takes "" for the working folder, and raises for a name that is too long."""
    return os.path.exists(path)  # noqa: PTH110


def _matched_files(match: str, pattern: str) -> Iterable[str]:
    place = Path(match)
    is_marker = match != pattern and _is_hidden(place.name) and not place.suffix
    return () if is_marker else _data_files(match) if place.is_dir() else [str(place)]


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _data_files(folder: str, outer: frozenset[Path] = frozenset()) -> Iterator[str]:
    """All but hidden files and the likes of _SUCCESS and _temporary, which Spark also skips."""
    place = Path(folder)
    if place.resolve() in outer:
        return
    for sign, (kind, reader) in _TABLE_FORMATS.items():
        if any(place.glob(sign)):
            raise LiftwoodError(
                f"{folder!r} is {kind}, whose files may hold rows that were deleted. "
                f"Read it with {reader}, and pass the frame."
            )
    try:
        entries = list(place.iterdir())
    except OSError as error:
        raise LiftwoodError(f"Cannot read the folder {folder!r}: {error.strerror}.") from error
    for entry in entries:
        if _is_hidden(entry.name):
            continue
        if entry.is_dir():
            yield from _data_files(str(entry), outer | {place.resolve()})
        else:
            yield str(entry)


def partitions(
    patterns: Sequence[str], paths: list[str], wanted: Collection[str]
) -> dict[str, list[str | None]]:
    """For each key of folders such as country=DE, its value for each file.

    A folder that every pattern spells out is only a place, unless its key is `wanted`.
    """
    spelled = set.intersection(*(set(Path(pattern).parts) for pattern in patterns))
    found: list[dict[str, str | None]] = []
    for path in paths:
        found.append({})
        for folder in Path(path).parent.parts:
            key, is_pair, value = map(unquote, folder.partition("="))
            is_place = folder in spelled and not any(sign in folder for sign in "*?[")
            if key and is_pair and (key in wanted or not is_place):
                found[-1][key] = None if value == _NULL_PARTITION else value
        if differing := found[0].keys() ^ found[-1].keys():
            raise LiftwoodError(
                f"The files must be partitioned alike, but only one of {paths[0]!r} and {path!r} "
                f"is in a folder that gives {quoted(sorted(differing))}. Move the stray file."
            )
    return {key: [values[key] for values in found] for key in found[0]}
