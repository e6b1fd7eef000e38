"""Types for a table of text: guessed from its first rows, then proved on all of them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import polars as pl

from liftwood.tables.cells import Cells, unnamed
from liftwood.tables.frames import UnreadableRows, collect, reading
from liftwood.tables.guesses import TextColumn, advance, guess_readings, text_columns, typed_values
from liftwood.tables.notation import tidy
from liftwood.tables.options import Purpose, ReadOptions
from liftwood.tables.shape import data_rows, ends_in_a_row, may_not_be_data, shape_queries

#: Gives the rows of some of the files.
Part = Callable[[slice], pl.LazyFrame]

_ROWS_GUESSED_FROM = 2000
_MOST_LABELS_COMPARED = 1000


def typed(tables: list[Cells], options: ReadOptions, purpose: Purpose) -> Part:
    """The files with names and types. They are read here to prove those, and by each query."""
    first = tables[0]
    with reading(first.path):
        top = first.rows.head(_ROWS_GUESSED_FROM).collect()
    columns = text_columns(first, top, options, purpose)
    guess_readings(columns, first.separator, options)
    parsed = None
    if len(tables) == 1 and top.height < _ROWS_GUESSED_FROM:
        tables = [replace(first, rows=top.lazy())]
        advance(columns, first.separator, options)
    elif first.parsed is not None and not options.null_values:
        parsed = _with_plain_numbers(tables, top, columns, purpose)
    if parsed and not purpose.proves_types and _are_regular(tables, columns):
        parts = [_guarded(table, first.names, columns) for table in parsed]
    else:
        parts = _proved(tables, parsed, columns, options, purpose)
    for column in columns:
        if column.name in purpose.labels and _merges_values(pl.concat(parts), column):
            column.readings = []
    values = [
        typed_values(column, is_scored=bool(purpose.features)).alias(column.name)
        for position, column in enumerate(columns)
        if not _is_margin(column, position)
    ]
    return lambda files: pl.concat(parts[files]).select(values)


def _is_margin(column: TextColumn, position: int) -> bool:
    """Whether it has no name and no values, as beside a table that starts at cell B2."""
    is_free = not (column.is_unused or column.feature or column.kept)
    return is_free and column.name == unnamed(position) and column.examples.is_empty()


def _with_plain_numbers(
    tables: list[Cells], top: pl.DataFrame, columns: list[TextColumn], purpose: Purpose
) -> list[Cells]:
    """polars parses the columns that start as plain numbers, and fails if they go on otherwise."""
    types = {}
    for name, text, column in zip(tables[0].names, top, columns, strict=False):
        if column.is_plain and not column.is_unused and column.name not in purpose.labels:
            dtype = column.readings[0].dtype
            if text.cast(dtype, strict=False).null_count() == text.null_count():
                types[name], column.is_parsed = dtype, True
    return [table.with_types(types) for table in tables]


def _are_regular(tables: list[Cells], columns: list[TextColumn]) -> bool:
    """Whether the guesses are likely to hold, so that a query is worth starting on them."""
    return all(column.is_settled for column in columns) and all(map(ends_in_a_row, tables))


def _guarded(table: Cells, names: list[str], columns: list[TextColumn]) -> pl.LazyFrame:
    """The rows, in a query that fails at any that would have made a proof think again."""

    def refuse(doubts: pl.Series) -> pl.Series:
        if doubts.any():
            raise UnreadableRows(
                f"The rows of {table.path!r} do not go on as they begin. Leave prove_types=True."
            )
        return pl.repeat(True, len(doubts), eager=True)

    rows = table.in_order_of(names)
    misfits = [it.misfits(guess).is_not_null() for it in columns for guess in it.untried()]
    doubt = pl.any_horizontal(may_not_be_data(rows, len(columns)), *misfits)
    return rows.filter(doubt.map_batches(refuse, pl.Boolean, is_elementwise=True))


def _proved(
    tables: list[Cells],
    parsed: list[Cells] | None,
    columns: list[TextColumn],
    options: ReadOptions,
    purpose: Purpose,
) -> list[pl.LazyFrame]:
    parts = None
    if parsed and any(column.is_parsed for column in columns):
        with suppress(UnreadableRows):
            parts = _first_pass(parsed, columns, purpose)
    if parts is None:
        for column in columns:
            column.is_parsed = False
        parts = _first_pass(tables, columns, purpose)
    advance(columns, tables[0].separator, options)
    while any(column.untried() for column in columns):
        with reading():
            _prove(pl.concat(parts), columns, {})
        advance(columns, tables[0].separator, options)
    return parts


def _first_pass(
    tables: list[Cells], columns: list[TextColumn], purpose: Purpose
) -> list[pl.LazyFrame]:
    """Try the guesses on each file and check its shape. Gives its rows, less the blank ones."""
    parsed = {f"nulls {at}": it.text.null_count() for at, it in enumerate(columns) if it.is_parsed}
    parts = []
    for table in tables:
        with reading(table.path):
            rows = table.in_order_of(tables[0].names)
            found = _prove(rows, columns, shape_queries(rows, len(columns)) | parsed)
        parts.append(data_rows(table, rows, found, purpose.is_by_position))
    return parts


def _merges_values(rows: pl.LazyFrame, column: TextColumn) -> bool:
    """Whether reading the column as fractions would make one value of 1.1 and 1.10."""
    if len(column.readings) != 1 or not column.readings[0].dtype.is_float():
        return False
    text = tidy(column.text)
    found = collect(rows.select(text.unique().head(_MOST_LABELS_COMPARED))).to_series()
    numbers = column.readings[0].read(found).drop_nulls().drop_nans()
    return bool((numbers.is_duplicated() & (numbers != numbers.floor())).any())


def _prove(
    rows: pl.LazyFrame, columns: list[TextColumn], others: dict[str, pl.Expr]
) -> dict[str, object]:
    """Try the guesses on every row, in one pass that also answers the `others`."""
    guesses = [(column, guess) for column in columns for guess in column.untried()]
    queries = {}
    for index, (column, guess) in enumerate(guesses):
        queries[str(index)] = column.misfits(guess).max()
    found = rows.select(**queries, **others).collect().row(0, named=True)
    for index, (column, _) in enumerate(guesses):
        if (misfit := found[str(index)]) is not None:
            column.examples = column.examples.extend_constant(misfit, 1)
    return found
