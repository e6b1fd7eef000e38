"""What the columns of a table of text seem to hold, going by examples of each."""

from collections.abc import Collection
from dataclasses import dataclass, field

import polars as pl

from liftwood.tables.cells import Cells
from liftwood.tables.features import Feature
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

_NOTHING_YET = Text(pl.String(), "")
_VERBATIM = Verbatim(pl.Int64())


@dataclass
class TextColumn:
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
    # Whether other columns have a say in its decimal mark.
    is_swayed: bool = False

    def untried(self) -> list[Notation]:
        if self.is_parsed or self.is_unused:
            return []
        guesses = [*self.readings, _VERBATIM] if self.verbatim else self.readings
        return [guess for guess in guesses if guess not in self.tried]

    def misfits(self, guess: Notation) -> pl.Expr:
        """The values that rule a guess out, and null in the other rows."""
        rejected = pl.when(guess.rejects(self.text)).then(self.text)
        return pl.when(~is_missing(rejected, self.missing_words)).then(rejected)

    @property
    def is_settled(self) -> bool:
        """Whether its own examples leave one way to read it. A query may not read the others."""
        is_open = self.is_swayed or len(self.readings) > 1 or self.readings == [_NOTHING_YET]
        return self.is_unused or not is_open


def advance(columns: list[TextColumn], separator: str, options: ReadOptions) -> None:
    """After a pass, each guess has either held or met a value that now rules it out."""
    for column in columns:
        column.tried.update(column.untried())
    if any(len(column.examples) > column.guessed_from for column in columns):
        guess_readings(columns, separator, options)


def text_columns(
    cells: Cells,
    top: pl.DataFrame,
    options: ReadOptions,
    purpose: Purpose,
) -> list[TextColumn]:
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
            TextColumn(name, text, feature, name in keep, words, examples, is_unused=is_unused)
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


def guess_readings(columns: list[TextColumn], separator: str, options: ReadOptions) -> None:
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
            column.is_swayed = True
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


def typed_values(column: TextColumn, *, is_scored: bool) -> pl.Expr:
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
