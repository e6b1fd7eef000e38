"""The ways in which numbers, truth values and times are written as text."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

import polars as pl

# "None" and "-" are left out: they name real arms and levels, as in None, 10, 20.
MISSING_WORDS = ("NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", r"\N")
TRUTH_WORDS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0", "0.0"), False
)

CURRENCIES = "$€£¥₹"
CLEAR_DATES = (
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%Y",
    "%d %B %Y",
    "%d-%B-%Y",
    "%B %d, %Y",
    "%B %d %Y",
)
RIVAL_DATES = ("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y")
_CLOCK = "%H:%M:%S%.f"
_DATE_FIELDS = {"%Y": r"\d{4}", "%m": r"\d\d?", "%d": r"\d\d?", "%B": "[A-Za-z]{3,9}"}
SPACES = " \t\r\n\0\u00a0\u202f"


def tidy(text: pl.Expr) -> pl.Expr:
    """Text without the differences that nobody sees: padding, and how accents are composed."""
    return blank_as_null(text).str.normalize("NFC")


def blank_as_null(text: pl.Expr) -> pl.Expr:
    trimmed = trim(text)
    return pl.when(trimmed.str.len_bytes() > 0).then(trimmed)


def trim(text: pl.Expr) -> pl.Expr:
    return text.str.strip_chars(SPACES)


def is_missing(text: pl.Expr, missing_words: Collection[str] = MISSING_WORDS) -> pl.Expr:
    return trim(text).is_in(["", *missing_words]).fill_null(True)


def without_symbol(text: pl.Expr, symbol: str) -> pl.Expr:
    bare = trim(text.str.replace(symbol, "", literal=True) if symbol else text)
    if symbol != "%":
        return bare
    # A bare number among percentages may be on either scale, so it is left unreadable.
    return pl.when(text.str.contains("%", literal=True)).then(bare).otherwise(text + "%")


def evaluate(expression: pl.Expr, values: pl.Series) -> pl.Series:
    """An expression of `pl.first()`, on one column."""
    return values.to_frame().select(expression).to_series()


@dataclass(frozen=True)
class Notation(ABC):
    """One way to write a type as text."""

    dtype: pl.DataType

    @abstractmethod
    def parse(self, text: pl.Expr) -> pl.Expr:
        """The values; null where the text is written in another way."""

    def rejects(self, text: pl.Expr) -> pl.Expr:
        return self.parse(text).is_null()

    def may_read(self, example: str) -> bool:
        """A quick test on one value, which spares most notations a query."""
        return True

    def read(self, text: pl.Series) -> pl.Series:
        return evaluate(self.parse(pl.first()), text)


@dataclass(frozen=True)
class Number(Notation):
    """`mark` is the decimal mark of numbers as people write them, or "" for a program's."""

    mark: str = ""
    symbol: str = ""

    def parse(self, text: pl.Expr) -> pl.Expr:
        if self.mark:
            text = without_symbol(text, self.symbol).str.replace("\u2212", "-", literal=True)
            other_mark = "," if self.mark == "." else "."
            gap = f"[{other_mark}'\u2019 \u00a0\u202f]"
            grouped = text.str.contains(rf"^[+-]?[1-9]\d{{0,2}}({gap}\d{{3}})+([{self.mark}]\d*)?$")
            text = (
                pl.when(grouped)
                .then(text.str.replace_all(gap, ""))
                .when(~text.str.contains(other_mark, literal=True))
                .then(text)
                .str.replace(",", ".", literal=True)
            )
        return text.cast(self.dtype, strict=False)

    def may_read(self, example: str) -> bool:
        if self.dtype.is_integer():
            return (self.mark or ".") not in example and bool(re.fullmatch(r"[\W\d]+", example))
        shape = r"[\W\de]+|\W*(inf(inity)?|nan)"
        return re.fullmatch(shape, example, re.IGNORECASE) is not None


@dataclass(frozen=True)
class Count(Number):
    """Integers without leading zeros, which would mark them as codes."""

    def rejects(self, text: pl.Expr) -> pl.Expr:
        digits = trim(text) if self.mark else text
        return self.parse(text).is_null() | (digits.str.starts_with("0") & (digits != "0"))


@dataclass(frozen=True)
class Verbatim(Notation):
    """Integers that print exactly as they were typed."""

    def parse(self, text: pl.Expr) -> pl.Expr:
        return trim(text).cast(self.dtype, strict=False)

    def rejects(self, text: pl.Expr) -> pl.Expr:
        return self.parse(text).cast(pl.String).ne_missing(trim(text))


@dataclass(frozen=True)
class Text(Notation):
    """Text that stays text, if all of it matches `pattern`."""

    pattern: str

    def parse(self, text: pl.Expr) -> pl.Expr:
        return tidy(text)

    def rejects(self, text: pl.Expr) -> pl.Expr:
        return ~trim(text).str.contains(f"^{self.pattern}$")

    def may_read(self, example: str) -> bool:
        return re.fullmatch(self.pattern, example) is not None


@dataclass(frozen=True)
class Truth(Notation):
    words: tuple[str, ...] = ("true", "false")

    def parse(self, text: pl.Expr) -> pl.Expr:
        meanings = {word: TRUTH_WORDS[word] for word in self.words}
        return trim(text).str.to_lowercase().replace_strict(meanings, default=None)

    def may_read(self, example: str) -> bool:
        return example.lower() in self.words


@dataclass(frozen=True)
class Moment(Notation):
    """A date in `date_format`. For a Datetime, any ISO time of day may follow it."""

    date_format: str

    def parse(self, text: pl.Expr) -> pl.Expr:
        text, layout = trim(text), self.date_format
        # The parser alone would take 01/02/24 for a day in the year 24.
        text = pl.when(text.str.contains(_date_shape(layout))).then(text)
        if not isinstance(self.dtype, pl.Datetime):
            return text.str.to_date(layout, strict=False)
        if not _has_clock(layout):
            layout += f" {_CLOCK}%#z" if self.dtype.time_zone else f" {_CLOCK}"
            text = (
                text.str.replace(r"(\d)T(\d)", "$1 $2")
                .str.replace(r"^[^:]+$", "$0 00:00")
                .str.replace(r"( \d\d?:\d\d)($|[Z+-])", "$1:00$2")
                .str.replace(" UTC", "Z", literal=True)
            )
        return text.str.to_datetime(
            layout, time_unit=self.dtype.time_unit, time_zone=self.dtype.time_zone, strict=False
        )

    def rejects(self, text: pl.Expr) -> pl.Expr:
        rejected = self.parse(text).is_null()
        if isinstance(self.dtype, pl.Datetime) and self.dtype.time_unit == "us":
            return rejected | text.str.contains(r"\.\d{6}0*[1-9]")
        return rejected

    def may_read(self, example: str) -> bool:
        return re.match(_date_shape(self.date_format), example) is not None


@dataclass(frozen=True)
class TimeOfDay(Notation):
    def parse(self, text: pl.Expr) -> pl.Expr:
        return trim(text).str.to_time(_CLOCK, strict=False)

    def may_read(self, example: str) -> bool:
        return re.fullmatch(r"\d\d?:\d\d:[\d.]+", example) is not None


@cache
def moments(date_format: str) -> tuple[Notation, ...]:
    """The notations of dates in this format, alone or with a time of day."""
    zones: list[str | None] = ["UTC"] if re.search("%[:#]*z", date_format) else [None]
    types: list[pl.DataType] = []
    if not _has_clock(date_format):
        types, zones = [pl.Date()], [None, "UTC"]
    types += [pl.Datetime(unit, zone) for zone in zones for unit in ("us", "ns")]
    return tuple(Moment(dtype, date_format) for dtype in types)


def _has_clock(date_format: str) -> bool:
    return re.search("%-?[HIklRTXcrs+]", date_format) is not None


@cache
def _date_shape(date_format: str) -> str:
    if date_format not in CLEAR_DATES + RIVAL_DATES:
        return ""
    shape = date_format.replace(".", r"\.")
    return "^" + re.sub("%.", lambda field: _DATE_FIELDS[field[0]], shape) + "($|[ T])"
