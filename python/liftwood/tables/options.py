"""The options that settle what a file leaves ambiguous."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields
from datetime import UTC, datetime

import polars as pl

from liftwood import arguments
from liftwood.errors import LiftwoodError
from liftwood.tables.features import Feature
from liftwood.tables.notation import MISSING_WORDS, moments
from liftwood.tables.spelling import spell_value


@dataclass(frozen=True)
class ReadOptions:
    """`None` leaves the choice to the reader."""

    separator: str | None = None
    decimal_comma: bool | None = None
    encoding: str | None = None
    skip_lines: int | None = None
    null_values: str | Iterable[str] | None = None
    date_format: str | None = None

    def __post_init__(self) -> None:
        if self.separator == r"\t":  # As a shell passes it.
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and not _is_separator(self.separator):
            raise LiftwoodError(
                f"separator must be one ASCII character, such as ';', not {self.separator!r}."
            )
        if not isinstance(self.decimal_comma, bool | None):
            raise LiftwoodError(f"decimal_comma must be True or False, not {self.decimal_comma!r}.")
        if self.skip_lines is not None:
            arguments.whole_number("skip_lines", self.skip_lines, 0, 1_000_000)
        if self.encoding is not None:
            _check_encoding(self.encoding)
        if self.date_format is not None:
            _check_date_format(self.date_format)
        if self.null_values is not None:
            given = self.null_values
            words = [given] if isinstance(given, str) or not isinstance(given, Iterable) else given
            object.__setattr__(self, "null_values", tuple(map(spell_value, words)))

    @property
    def missing_words(self) -> tuple[str, ...]:
        """What stands for a missing value among numbers, truth values and dates."""
        return MISSING_WORDS if self.null_values is None else tuple(self.null_values)

    def refuse_for(self, source: str, allowed: Collection[str] = ()) -> None:
        for field in fields(self):
            if field.name not in allowed and getattr(self, field.name) is not None:
                raise LiftwoodError(f"{field.name}= does not apply to {source}. Leave it out.")


@dataclass(frozen=True)
class Purpose:
    """What a file is read for, as `scan` was told."""

    features: Collection[Feature]
    keep: Collection[str]
    labels: Collection[str]
    types_others: bool
    wanted: Collection[str]
    drops_blank: bool
    proves_types: bool

    @property
    def names(self) -> list[str]:
        return [*(feature.name for feature in self.features), *self.keep]

    @property
    def is_by_position(self) -> bool:
        """Whether scores can be matched with their rows only by their order."""
        is_scored = bool(self.features) and not self.drops_blank
        return is_scored and set(self.keep) <= {it.name for it in self.features}


def _is_separator(value: object) -> bool:
    return isinstance(value, str) and len(value) == 1 and value.isascii() and value not in '"\r\n'


def _check_encoding(encoding: str) -> None:
    try:
        " ".encode(encoding)
    except (LookupError, TypeError, ValueError) as error:
        raise LiftwoodError(
            f"encoding must name a text encoding, such as 'cp1252' or 'utf-16', not {encoding!r}."
        ) from error


def _check_date_format(date_format: str) -> None:
    moment = pl.Series([datetime(2001, 2, 3, tzinfo=UTC)])
    try:
        read = moments(date_format)[0].read(moment.dt.to_string(date_format))
        reads_back = read.dt.year().item() == 2001
    except (pl.exceptions.PolarsError, TypeError):
        reads_back = False
    if not reads_back:
        raise LiftwoodError(
            f"date_format must spell out a whole date, as '%d/%m/%Y' does, not {date_format!r}."
        )
