"""Types for a table of text: guessed from its first rows, then proved on all of them."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import polars as pl

from liftwood.tables.cells import Cells
from liftwood.tables.features import Feature
from liftwood.tables.frames import reading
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
from liftwood.tables.options import ReadOptions
from liftwood.tables.readings import (
    TIME_OF_DAY,
    TRUE_OR_FALSE,
    ambiguous_number,
    best_reading,
    date_readings,
    number_readings,
    price_reading,
)
from liftwood.tables.shape import data_rows, shape_queries

_ROWS_GUESSED_FROM = 2000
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

    def untried(self) -> list[Notation]:
        guesses = [*self.readings, _VERBATIM] if self.verbatim else self.readings
        return [guess for guess in guesses if guess not in self.tried]


def typed(
    tables: list[Cells], options: ReadOptions, features: Collection[Feature], keep: Collection[str]
) -> pl.LazyFrame:
    """The files as one table with names and types. They are read here, and again by each query."""
    first = tables[0]
    with reading(first.path):
        top = first.rows.head(_ROWS_GUESSED_FROM).collect()
    columns = _columns(first, top, options, features, keep)
    _guess(columns, first.separator, options)
    if len(tables) == 1 and top.height < _ROWS_GUESSED_FROM:
        tables = [replace(first, rows=top.lazy())]
        _advance(columns, first.separator, options)
    rows = pl.concat(_first_pass(tables, columns, options))
    while any(column.untried() for column in columns):
        with reading():
            _prove(rows, columns, {})
        _advance(columns, first.separator, options)
    return rows.select(
        _values(column, is_scored=bool(features)).alias(column.name) for column in columns
    )


def _first_pass(
    tables: list[Cells], columns: list[_Column], options: ReadOptions
) -> list[pl.LazyFrame]:
    """Try the guesses on each file and check its shape. Gives its rows, less the blank ones."""
    parts = []
    for table in tables:
        with reading(table.path):
            rows = table.in_order_of(tables[0].names)
            found = _prove(rows, columns, shape_queries(rows, len(columns)))
        parts.append(data_rows(table.path, rows, len(columns), found))
    _advance(columns, tables[0].separator, options)
    return parts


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
    features: Collection[Feature],
    keep: Collection[str],
) -> list[_Column]:
    by_name = {feature.name: feature for feature in features}
    blank = top.select(is_missing(pl.all(), tuple(options.null_values or ())))
    missing = top.select(is_missing(pl.all(), options.missing_words))
    columns = []
    for position, name in enumerate(_matched_names(cells.names, [*by_name, *keep])):
        text = pl.col(str(position))
        if options.null_values:
            text = pl.when(~is_missing(text, options.missing_words)).then(text)
        feature = by_name.get(name)
        # In a kept column NA is what was typed, unless the model reads the column as numbers.
        is_literal = name in keep and (feature is None or feature.is_category)
        words = () if is_literal else options.missing_words
        examples = top.to_series(position)
        examples = examples.filter(~(blank if is_literal else missing).to_series(position))
        columns.append(_Column(name, text, feature, name in keep, words, examples))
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
        is_parsed = not column.feature.is_category if column.feature else not column.kept
        column.readings = _readings(column.examples, separator, options) if is_parsed else []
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
    if column.verbatim:
        return _VERBATIM.parse(column.text)
    if len(readings) > 1 and isinstance(readings[0], Number) and (feature or not is_scored):
        raise ambiguous_number(column.name, column.examples)
    # Dates that are ambiguous stay text, and are refused only if they are used as a feature.
    is_typed = len(readings) == 1 and readings[0].dtype != pl.String
    if is_typed and not (column.kept and feature and _reads_alike(feature, readings[0])):
        values = readings[0].parse(column.text)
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
