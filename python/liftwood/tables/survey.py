"""Types for a table of text: guessed from its first rows, then proved on all of them."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace

import polars as pl

from liftwood.tables.cells import Cells, unnamed
from liftwood.tables.features import Feature
from liftwood.tables.frames import UnreadableRows, collect, reading
from liftwood.tables.notation import (
    CLEAR_DATES,
    RIVAL_DATES,
    Moment,
    Notation,
    Number,
    Text,
    Verbatim,
    blank_as_null,
    is_missing,
    tidy,
)
from liftwood.tables.options import Purpose, ReadOptions
from liftwood.tables.readings import (
    PLAIN_FLOAT,
    PLAIN_INTEGER,
    TIME_OF_DAY,
    TRUE_OR_FALSE,
    ambiguous_number,
    best_reading,
    date_readings,
    number_readings,
    price_reading,
)
from liftwood.tables.shape import data_rows, shape_queries

#: Gives the rows of some of the files.
Part = Callable[[slice], pl.LazyFrame]

_ROWS_GUESSED_FROM = 2000
_MOST_LABELS_COMPARED = 1000
_NOTHING_YET = Text(pl.String(), "")
_VERBATIM = Verbatim(pl.Int64())


@dataclass
class _Column:
    name: str
    text: pl.Expr
    feature: Feature | None
    kept: bool
    missing_words: Collection[str]
    # Values that decide the type: the first rows, and any that broke an earlier guess.
    examples: pl.Series
    # No reading leaves it text; two mean that it is ambiguous.
    readings: list[Notation] = field(default_factory=list)
    verbatim: bool = False
    guessed_from: int = 0
    tried: set[Notation] = field(default_factory=set)
    # Whether its first rows are numbers that polars can parse, in a way that nothing else sways.
    is_plain: bool = False
    # Whether polars has parsed it, so that `text` is numbers already.
    is_parsed: bool = False
    is_unused: bool = False

    def untried(self) -> list[Notation]:
        if self.is_parsed or self.is_unused:
            return []
        guesses = [*self.readings, _VERBATIM] if self.verbatim else self.readings
        return [guess for guess in guesses if guess not in self.tried]


def typed(tables: list[Cells], options: ReadOptions, purpose: Purpose) -> Part:
    """The files with names and types. They are read here, and again by each query."""
    first = tables[0]
    with reading(first.path):
        top = first.rows.head(_ROWS_GUESSED_FROM).collect()
    columns = _columns(first, top, options, purpose)
    _guess(columns, first.separator, options)
    parts = None
    if len(tables) == 1 and top.height < _ROWS_GUESSED_FROM:
        tables = [replace(first, rows=top.lazy())]
        _advance(columns, first.separator, options)
    elif first.parsed is not None and not options.null_values:
        parts = _quick_pass(tables, top, columns, purpose)
    parts = parts or _first_pass(tables, columns, purpose)
    _advance(columns, first.separator, options)
    rows = pl.concat(parts)
    while any(column.untried() for column in columns):
        with reading():
            _prove(rows, columns, {})
        _advance(columns, first.separator, options)
    for column in columns:
        if column.name in purpose.labels and _merges_values(rows, column):
            column.readings = []
    values = [
        _values(column, is_scored=bool(purpose.features)).alias(column.name)
        for position, column in enumerate(columns)
        if not _is_margin(column, position)
    ]
    return lambda files: pl.concat(parts[files]).select(values)


def _is_margin(column: _Column, position: int) -> bool:
    """Whether it has no name and no values, as beside a table that starts at cell B2."""
    is_free = not (column.is_unused or column.feature or column.kept)
    return is_free and column.name == unnamed(position) and column.examples.is_empty()


def _quick_pass(
    tables: list[Cells], top: pl.DataFrame, columns: list[_Column], purpose: Purpose
) -> list[pl.LazyFrame] | None:
    """The first pass with plain numbers parsed by polars, or None if some are not plain."""
    types = {}
    for name, text, column in zip(tables[0].names, top, columns, strict=False):
        if column.is_plain and not column.is_unused and column.name not in purpose.labels:
            dtype = column.readings[0].dtype
            if text.cast(dtype, strict=False).null_count() == text.null_count():
                types[name], column.is_parsed = dtype, True
    if types:
        with suppress(UnreadableRows):
            return _first_pass([table.with_types(types) for table in tables], columns, purpose)
    for column in columns:
        column.is_parsed = False
    return None


def _first_pass(
    tables: list[Cells], columns: list[_Column], purpose: Purpose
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


def _merges_values(rows: pl.LazyFrame, column: _Column) -> bool:
    """Whether reading the column as fractions would make one value of 1.1 and 1.10."""
    if len(column.readings) != 1 or not column.readings[0].dtype.is_float():
        return False
    text = tidy(column.text)
    found = collect(rows.select(text.unique().head(_MOST_LABELS_COMPARED))).to_series()
    numbers = column.readings[0].read(found).drop_nulls().drop_nans()
    return bool((numbers.is_duplicated() & (numbers != numbers.floor())).any())


def _advance(columns: list[_Column], separator: str, options: ReadOptions) -> None:
    """After a pass, each guess has either held or met a value that now rules it out."""
    for column in columns:
        column.tried.update(column.untried())
    if any(len(column.examples) > column.guessed_from for column in columns):
        _guess(columns, separator, options)


def _columns(
    cells: Cells,
    top: pl.DataFrame,
    options: ReadOptions,
    purpose: Purpose,
) -> list[_Column]:
    by_name, keep = {feature.name: feature for feature in purpose.features}, purpose.keep
    blank = top.select(is_missing(pl.all(), tuple(options.null_values or ())))
    missing = top.select(is_missing(pl.all(), options.missing_words))
    columns = []
    for position, name in enumerate(_matched_names(cells.names, [*purpose.names, *purpose.wanted])):
        text = pl.col(str(position))
        if options.null_values:
            text = pl.when(~is_missing(text, options.missing_words)).then(text)
        feature = by_name.get(name)
        # In a kept column NA is what was typed, unless the model reads the column as numbers.
        is_literal = name in keep and (feature is None or feature.is_category)
        words = () if is_literal else options.missing_words
        examples = top.to_series(position)
        examples = examples.filter(~(blank if is_literal else missing).to_series(position))
        is_unused = not (purpose.types_others or feature or name in keep)
        columns.append(
            _Column(name, text, feature, name in keep, words, examples, is_unused=is_unused)
        )
    return columns


def _matched_names(names: list[str], wanted: list[str]) -> list[str]:
    """A wanted name that the header lacks may be there once in another letter case."""
    matched, folded = list(names), [name.casefold() for name in names]
    for name in wanted:
        if name not in matched and folded.count(name.casefold()) == 1:
            position = folded.index(name.casefold())
            if matched[position] not in wanted:
                matched[position] = name
    return matched


def _guess(columns: list[_Column], separator: str, options: ReadOptions) -> None:
    for column in columns:
        column.guessed_from = len(column.examples)
        if column.feature and column.feature.is_category and not column.kept:
            continue
        if column.examples.is_empty():
            column.readings = [_NOTHING_YET]
            continue
        column.verbatim = column.kept and bool(best_reading([_VERBATIM], column.examples))
        is_typed = not column.feature.is_category if column.feature else not column.kept
        column.readings = _readings(column.examples, separator, options) if is_typed else []
        # polars takes 007 for 7, as only a model's feature of numbers may.
        plain = [[PLAIN_FLOAT], [PLAIN_INTEGER]] if column.feature else [[PLAIN_FLOAT]]
        column.is_plain = column.readings in plain and not column.kept
    # Columns that can have only one decimal mark speak for those that could have either.
    marks = {
        only.mark or "."
        for column in columns
        if len(column.readings) == 1 and isinstance(only := column.readings[0], Number)
        if only.dtype.is_float()
    }
    for column in columns:
        if len(column.readings) == 2 and isinstance(with_point := column.readings[0], Number):
            if marks == {","}:
                del column.readings[0]
            elif marks == {"."} or (separator != ";" and not with_point.mark):
                del column.readings[1]


def _readings(examples: pl.Series, separator: str, options: ReadOptions) -> list[Notation]:
    if options.date_format and (dates := date_readings([options.date_format], examples)):
        return dates
    marks = {None: ".,", False: ".", True: ","}[options.decimal_comma]
    # Prices may name arms, so they stay text unless the option says that they are numbers.
    if options.decimal_comma is not None and (prices := price_reading(examples, marks)):
        return prices
    # Where commas separate the values, 1.234 never means 1234.
    return (
        number_readings(examples, marks, trust_point=separator == ",")
        or best_reading([TRUE_OR_FALSE, TIME_OF_DAY], examples)
        or date_readings(CLEAR_DATES + RIVAL_DATES, examples)
    )


def _prove(
    rows: pl.LazyFrame, columns: list[_Column], others: dict[str, pl.Expr]
) -> dict[str, object]:
    """Try the guesses on every row, in one pass that also answers the `others`."""
    guesses = [(column, guess) for column in columns for guess in column.untried()]
    queries = {}
    for index, (column, guess) in enumerate(guesses):
        rejected = column.text.filter(guess.rejects(column.text))
        misfits = rejected.filter(~is_missing(rejected, column.missing_words))
        queries[str(index)] = misfits.max()
    found = rows.select(**queries, **others).collect().row(0, named=True)
    for index, (column, _) in enumerate(guesses):
        if (misfit := found[str(index)]) is not None:
            column.examples = column.examples.extend_constant(misfit, 1)
    return found


def _values(column: _Column, *, is_scored: bool) -> pl.Expr:
    feature, readings = column.feature, column.readings
    if column.is_unused:
        return column.text
    if column.verbatim:
        return _VERBATIM.parse(column.text)
    if len(readings) > 1 and isinstance(readings[0], Number) and (feature or not is_scored):
        raise ambiguous_number(column.name, column.examples)
    # Dates that are ambiguous stay text, and are refused only if they are used as a feature.
    is_typed = len(readings) == 1 and readings[0].dtype != pl.String
    if is_typed and not (column.kept and feature and _reads_alike(feature, readings[0])):
        values = column.text if column.is_parsed else readings[0].parse(column.text)
        # A feature of fractions keeps its type in a file that happens to hold whole numbers.
        is_fraction = (
            feature and feature.kind.startswith("float") and readings[0].dtype.is_integer()
        )
        return values.cast(pl.Float64) if is_fraction else values
    if feature and not feature.is_category:
        feature.encode(column.examples)  # Refuses, before any work, what cannot be read.
    return blank_as_null(column.text) if column.kept else tidy(column.text)


def _reads_alike(feature: Feature, notation: Notation) -> bool:
    """Whether the feature, given the text as it was typed, finds the values that the file means."""
    if isinstance(notation, Number):
        return not notation.mark and feature.style != ","
    return not isinstance(notation, Moment) or notation.date_format in CLEAR_DATES
