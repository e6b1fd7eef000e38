"""Which notations a column of text can be read in. More than one means that it is ambiguous."""

from collections.abc import Iterable

import polars as pl

from liftwood.errors import LiftwoodError
from liftwood.tables.notation import (
    CURRENCIES,
    SPACES,
    Count,
    Notation,
    Number,
    Text,
    TimeOfDay,
    Truth,
    evaluate,
    moments,
)

# Digits that no integer type gives back: leading zeros, or too many.
CODE = Text(pl.String(), r"[+-]?[0-9]+")
PLAIN_INTEGER = Count(pl.Int64())
PLAIN_FLOAT = Number(pl.Float64())
TIME_OF_DAY = TimeOfDay(pl.Time())
TRUE_OR_FALSE = Truth(pl.Boolean())


def _numbers(mark: str) -> list[Notation]:
    """The notations of numbers with this decimal mark, the most exact and the fastest first."""
    integers = [PLAIN_INTEGER, Count(pl.Int64(), mark), Count(pl.UInt64(), mark)]
    floats = [PLAIN_FLOAT] if mark == "." else []
    return [*integers, CODE, *floats, Number(pl.Float64(), mark)]


def best_reading(notations: Iterable[Notation], examples: pl.Series) -> list[Notation]:
    """The first notation, if any, that reads all the examples: one or more, and none missing."""
    first = examples[0].strip(SPACES)
    for notation in notations:
        if notation.may_read(first) and not evaluate(notation.rejects(pl.first()), examples).any():
            return [notation]
    return []


def number_readings(examples: pl.Series, marks: str, *, trust_point: bool) -> list[Notation]:
    """A reading for each decimal mark that gives other values: two for 1,234.

    `trust_point` takes 1.234 as a program means it.
    """
    found = best_reading(_numbers(marks[0]), examples)
    if len(marks) == 1 or found == [PLAIN_INTEGER] or (trust_point and found == [PLAIN_FLOAT]):
        return found
    rivals = best_reading(_numbers(marks[1]), examples)
    if found and rivals and found[0].read(examples).equals(rivals[0].read(examples)):
        return found
    return found + rivals


def price_reading(examples: pl.Series, mark: str) -> list[Notation]:
    """Amounts of one currency, such as $1,234."""
    symbols = examples.str.extract(f"([{CURRENCIES}])").drop_nulls().head(1)
    return best_reading([Number(pl.Float64(), mark, symbol) for symbol in symbols], examples)


def date_readings(date_formats: Iterable[str], examples: pl.Series) -> list[Notation]:
    """A reading for each format that fits: two for 01/02/2024."""
    return [found for each in date_formats for found in best_reading(moments(each), examples)]


def ambiguous_number(name: str, examples: pl.Series) -> LiftwoodError:
    example = examples.filter(examples.str.contains("[.,]"))[0]
    return LiftwoodError(
        f"Column {name!r} holds numbers such as {example!r}, whose mark may stand "
        "for decimals or for thousands. Read the file with decimal_comma=True (1.234,5) or "
        "decimal_comma=False (1,234.5), or convert the column."
    )
