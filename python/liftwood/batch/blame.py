"""Finding the file behind a failure, which a query over many files does not name."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from liftwood.errors import LiftwoodError
from liftwood.tables import Frame, UnreadableRows, batches, count_rows
from liftwood.tables.frames import column_types


@contextmanager
def naming_the_file(
    paths: list[str],
    read: Callable[[str], Frame],
    work: Callable[[Frame], Frame],
    rows_done: Callable[[], int],
) -> Iterator[None]:
    """After unreadable rows, work on the files one by one, from where the work had got to."""
    try:
        yield
    except UnreadableRows as error:
        if any(repr(path) in str(error) for path in paths):
            raise
        start = _file_at(paths, read, rows_done())
        for path in dict.fromkeys(paths[start:] + paths[:start]):
            fault = error if len(paths) == 1 else _fault(path, read, work)
            if fault is not None:
                is_named = repr(path) in str(fault)
                message = str(fault) if is_named else f"In {path!r}: {fault}"
                raise UnreadableRows(message) from error
        raise


def _file_at(paths: list[str], read: Callable[[str], Frame], row: int) -> int:
    with suppress(LiftwoodError):
        for place, path in enumerate(paths[:-1]):
            if row <= 0 or (row := row - count_rows(read(path))) < 0:
                return place
        return max(len(paths) - 1, 0)
    return 0


def _fault(
    path: str, read: Callable[[str], Frame], work: Callable[[Frame], Frame]
) -> UnreadableRows | None:
    try:
        rows = work(read(path))
        for _ in batches(rows, list(column_types(rows))):
            pass
    except UnreadableRows as error:
        return error
    except LiftwoodError:
        pass  # Alone, a file can be ambiguous in ways that the others settle.
    return None
