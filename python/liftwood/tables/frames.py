"""Eager and lazy frames, handled alike."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from difflib import get_close_matches
from typing import TypeAlias, TypeVar

import polars as pl
from polars.io.plugins import register_io_source

from liftwood.errors import LiftwoodError, quoted

Frame: TypeAlias = pl.DataFrame | pl.LazyFrame
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_ROWS_WORTH_A_THREAD = 20_000

NOT_UTF8 = "the text is not UTF-8. Name its encoding, as in encoding='cp1252' or 'utf-16'."
RAGGED = (
    "has more values than the header has names. Put quotes around values that hold the "
    "separator, or say how the file is laid out with separator= and skip_lines=."
)
STRAY_QUOTE = 'a quote (") is unbalanced. Close it, or double it inside a quoted value.'
# polars' advice on these names options that Liftwood does not have.
_CAUSES = {
    "invalid utf-8": NOT_UTF8,
    "found more fields": f"a row {RAGGED}",
    "CSV malformed": STRAY_QUOTE,
    'could not parse `"': STRAY_QUOTE,
    "unable to parse time zone": "a column's time zone is not a named one. Convert it to UTC.",
}


class UnreadableRows(LiftwoodError):
    """The fault lies in a file's bytes or values, and not in the arguments."""


@contextmanager
def reading(path: str | None = None) -> Iterator[None]:
    """Turn a failure of polars or of the system into a `LiftwoodError` that names the cause."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, EOFError) as error:
        message = str(error).strip()
        known = (cause for sign, cause in _CAUSES.items() if sign in message)
        cause = next(known, message.partition("\n\n")[0])
        subject = f"read {path!r}" if path else "process the rows"
        raise UnreadableRows(f"Cannot {subject}: {cause}") from error


def collect(frame: Frame) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame):
        return frame
    with reading():
        return frame.collect()


def count_rows(frame: Frame) -> int:
    if isinstance(frame, pl.DataFrame):
        return frame.height
    return int(collect(frame.select(pl.len())).item())


def batches(frame: Frame, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
    """The columns, in row order. Only a few batches of a lazy frame are in memory at once."""
    if isinstance(frame, pl.DataFrame):
        with reading():
            batch = pl.DataFrame({name: frame.get_column(name) for name in columns})
        yield batch
        return
    with reading():
        yield from frame.select(column(name) for name in columns).collect_batches()


def streamed(
    make: Callable[[], Iterable[pl.DataFrame]], schema: pl.Schema, name: str
) -> pl.LazyFrame:
    """Batches as a lazy frame. A query's filter comes after `make`, so it changes no row."""

    def source(
        columns: list[str] | None, predicate: pl.Expr | None, most: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        for batch in make():
            if most is not None:
                batch, most = batch.head(most), most - batch.height
            batch = batch if predicate is None else batch.filter(predicate)
            yield batch if columns is None else next(batches(batch, columns))
            if most is not None and most <= 0:
                return

    return register_io_source(source, schema=schema, explain_name=name)


def in_threads(
    job: Callable[[_Item], _Result], items: Sequence[_Item], rows: int, threads: int | None = None
) -> list[_Result]:
    """For a job on each column of `rows`. polars gives a Series one core, but releases the GIL."""
    threads = min(threads or pl.thread_pool_size(), len(items))
    if threads < 2 or rows < _ROWS_WORTH_A_THREAD:
        return list(map(job, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(job, items))


def column(name: str) -> pl.Expr:
    """`pl.col` for a name from the user, which may look like a pattern, as `^a$` and `*` do."""
    return pl.col(f"^{pl.escape_regex(name)}$" if _is_pattern(name) else name)


def operable(values: pl.Series) -> pl.Series:
    """A Series finds itself by name in most of its methods, so it must shed a name like `^a$`."""
    return values.alias("") if _is_pattern(values.name) else values


def _is_pattern(name: str) -> bool:
    return name == "*" or (name.startswith("^") and name.endswith("$"))


def column_types(frame: Frame) -> pl.Schema:
    with reading():
        return frame.collect_schema()


def require_columns(frame: Frame, names: Iterable[str], role: str) -> None:
    """Refuse missing columns by name. `role` says what they were wanted as, such as "outcome"."""
    present = column_types(frame)
    missing = [name for name in names if name not in present]
    if not missing:
        return
    folded = {name.casefold(): name for name in present}
    close = {
        folded[match]: None
        for name in missing[:20]
        for match in get_close_matches(str(name).casefold(), folded, n=2)
    }
    subject = "column {} is" if len(missing) == 1 else "columns {} are"
    hint = f" Did you mean {quoted(close)}?" if close else ""
    raise LiftwoodError(
        f"The {role} {subject.format(quoted(missing))} not in the data.{hint} "
        f"The columns are: {quoted(present) or 'none'}."
    )


def distinct_names(names: Sequence[str]) -> list[str]:
    """Number every copy of a repeated name, so that asking for the bare name never picks one."""
    if len(set(names)) == len(names):
        return list(names)
    return distinct_names(
        [
            f"{name} ({names[: index + 1].count(name)})" if names.count(name) > 1 else name
            for index, name in enumerate(names)
        ]
    )
