"""The table in a CSV or Excel file, with every cell still as text."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path
from statistics import mode
from typing import TYPE_CHECKING

import polars as pl

from liftwood.errors import LiftwoodError, missing_extra
from liftwood.tables.frames import NOT_UTF8, STRAY_QUOTE, distinct_names
from liftwood.tables.levels import is_missing_word
from liftwood.tables.options import ReadOptions

if TYPE_CHECKING:
    from fastexcel import ExcelReader

_LINES_SEARCHED = 40
_MOST_LINES_OF_NOTES = 10
_SEPARATORS = [",", ";", "\t", "|"]
_PADDED_QUOTES = re.compile(r'[,;\t|] +"[^"\r\n]*" *[,;\t|\r\n]')
_QUOTED = re.compile(r'(?:(?<! ) +)?("[^"]*") *')
_NUMBER = re.compile(r"[+-]?[\d.,]*\d")


@dataclass(frozen=True)
class Cells:
    """The rows below the header. Columns are named by position, and may outnumber `names`."""

    path: str
    rows: pl.LazyFrame
    names: list[str]
    separator: str
    #: For a CSV file, reads it again with types for some positions and text for the rest.
    parsed: Callable[[Mapping[int, pl.DataType]], pl.LazyFrame] | None = None
    #: For a CSV file, its lines below the header, in one column.
    lines: pl.LazyFrame | None = None

    def with_types(self, types: Mapping[str, pl.DataType]) -> "Cells":
        """polars parses the named columns itself, which is quick, and fails on any odd value."""
        assert self.parsed is not None
        by_position = {self.names.index(name): dtype for name, dtype in types.items()}
        return replace(self, rows=self.parsed(by_position))

    def in_order_of(self, names: list[str]) -> pl.LazyFrame:
        """The rows, with each column at the position that its name has in another header."""
        if names == self.names:
            return self.rows
        return self.rows.rename(
            {str(position): str(names.index(name)) for position, name in enumerate(self.names)}
        )


def csv_cells(path: str, options: ReadOptions) -> Cells:
    skipped = options.skip_lines or 0
    try:
        with gzip.open(path) if path.lower().endswith(".gz") else Path(path).open("rb") as file:
            text = io.TextIOWrapper(file, options.encoding or "utf-8", newline="")
            lines = list(islice(text, skipped + _LINES_SEARCHED))
            source: str | bytes = path
            # polars streams nothing but UTF-8, and knows a quote only next to a separator.
            if _PADDED_QUOTES.search("".join(lines[skipped:])):
                whole = "".join(lines[:skipped]) + _QUOTED.sub(
                    r"\1", "".join(lines[skipped:]) + text.read()
                )
                lines = list(islice(io.StringIO(whole, newline=""), len(lines)))
                source = whole.encode()
            elif options.encoding:
                source = ("".join(lines) + text.read()).encode()
        top = "".join(lines[skipped:]).removeprefix("\ufeff").replace("\0", "")
        separator = options.separator or _sniff_separator(top)
        reader = csv.reader(io.StringIO(top, newline=""), delimiter=separator)
        parsed = [(row, reader.line_num) for row in reader]
    except UnicodeError as error:
        cause = f"the text is not {options.encoding}." if options.encoding else NOT_UTF8
        raise LiftwoodError(f"Cannot read {path!r}: {cause}") from error
    except (csv.Error, zlib.error) as error:
        raise LiftwoodError(f"Cannot read {path!r} as CSV: {error}.") from error
    top_rows = [row for row, _ in parsed]
    header = _header_index(path, top_rows, options)
    # One spare column shows which row is too long, and lets a row end in a separator.
    width = max(map(len, top_rows[header:])) + 1
    header_end = skipped + parsed[header][1]
    scan = partial(
        pl.scan_csv,
        source,
        has_header=False,
        skip_lines=header_end,
        eol_char="\r" if lines[header_end - 1].endswith("\r") else "\n",
        missing_columns="insert",
        raise_if_empty=False,
        glob=False,
    )

    def with_types(types: Mapping[int, pl.DataType]) -> pl.LazyFrame:
        schema = {str(position): types.get(position, pl.String()) for position in range(width)}
        return scan(separator=separator, schema=schema)

    rows = with_types({})
    # polars takes a file for empty if its first row opens a quote that nothing closes.
    if (
        any(line.count('"') % 2 for line in lines[header_end:])
        and rows.first().collect().is_empty()
    ):
        raise LiftwoodError(f"Cannot read {path!r}: {STRAY_QUOTE}")
    whole_lines = scan(
        separator="\x1f", quote_char=None, schema={"line": pl.String}, truncate_ragged_lines=True
    )
    return Cells(path, rows, _names(top_rows[header]), separator, with_types, whole_lines)


def excel_cells(path: str, options: ReadOptions) -> Cells:
    try:
        import fastexcel
    except ImportError as error:
        raise missing_extra(f"Reading {path!r}", "excel") from error
    try:
        book = fastexcel.read_excel(path)
        place = _place_of_table(book)
        shown = pl.DataFrame(book.load_sheet(place, header_row=None, skip_rows=0, dtypes="string"))
        stored = pl.DataFrame(book.load_sheet(place, header_row=None, skip_rows=0, dtypes="float"))
    except fastexcel.FastExcelError as error:
        cause = str(error).partition("\n")[0]
        raise LiftwoodError(f"Cannot read {path!r} as an Excel workbook: {cause}") from error
    sheet = pl.DataFrame(
        _exact_text(text, number).alias(str(position))
        for position, (text, number) in enumerate(zip(shown, stored, strict=True))
    ).slice(options.skip_lines or 0)
    top_rows = sheet.head(_LINES_SEARCHED).fill_null("").rows()
    header = _header_index(path, top_rows, options)
    return Cells(path, sheet.slice(header + 1).lazy(), _names(top_rows[header]), ",")


def _place_of_table(book: "ExcelReader") -> int:
    """The first sheet that is neither hidden nor a few lines of notes, if there is one."""
    for place in range(len(book.sheet_names)) if len(book.sheet_names) > 1 else ():
        sheet = book.load_sheet(place, header_row=None, dtypes="string")
        if sheet.visible == "visible" and (sheet.width > 1 or sheet.height > _MOST_LINES_OF_NOTES):
            return place
    return 0


def _exact_text(text: pl.Series, number: pl.Series) -> pl.Series:
    """Excel's reader rounds numbers to nine decimals as text, and gives each date a midnight."""
    rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
    return number.cast(pl.String).zip_with(rounded, text).str.strip_suffix(" 00:00:00")


def _sniff_separator(top: str) -> str:
    from clevercsv import Detector

    dialect = Detector().detect(top, delimiters=_SEPARATORS)
    return dialect.delimiter if dialect and dialect.delimiter else ","


def _header_index(path: str, rows: Sequence[Sequence[str]], options: ReadOptions) -> int:
    """Titles, notes and group names fill fewer cells than the header, or more than the rows."""
    filled = {
        index: values
        for index, row in enumerate(rows)
        if (values := [cell.strip() for cell in row if cell.strip()])
    }
    if not filled:
        where = f" after line {options.skip_lines}" if options.skip_lines else ""
        raise LiftwoodError(f"{path!r} is empty{where}. It needs a row of column names.")
    if options.skip_lines is not None:
        return min(filled)
    notes = [index for index, values in filled.items() if values[0].startswith("#")]
    plain = [index for index in filled if index not in notes] or notes
    usual_width = mode(len(rows[index]) for index in reversed(plain))
    widest = min(max(map(len, filled.values())), usual_width)
    header = next(index for index, values in filled.items() if 2 * len(values) > widest)
    first_full = next((index for index in plain if len(filled[index]) == widest), None)
    for index, values in filled.items():
        above = len(filled[header])
        if index > header and (above < len(values) <= widest or index == first_full):
            is_names, is_over_numbers = _like_names(rows[header + 1 :], index - header - 1)
            if above < len(values):
                # pandas leaves its index without a name.
                has_index = not rows[header][0].strip() and above == len(values) - 1
                is_better = is_over_numbers or not has_index
            else:
                # One sign is too few: NumPy starts a header with #, and rows may be short.
                is_better = sum([header in notes, above > usual_width, is_over_numbers]) >= 2
            if is_names and is_better:
                header = index
    return header


def _like_names(rows: Sequence[Sequence[str]], index: int) -> tuple[bool, bool]:
    """Whether a row looks unlike the values of the others, and whether it heads only numbers."""
    has_value = recurs = is_over_numbers = False
    for cells in zip_longest(*rows, fillvalue=""):
        if name := cells[index].strip():
            below = [cell.strip() for cell in cells[index + 1 :] if not is_missing_word(cell)]
            has_value |= bool(_NUMBER.fullmatch(name)) or is_missing_word(name)
            recurs |= cells.count(cells[index]) > 1
            is_over_numbers |= bool(below) and all(map(_NUMBER.fullmatch, below))
    # A column named "treatment" may well hold that word.
    return not has_value and (is_over_numbers or not recurs), is_over_numbers


def unnamed(position: int) -> str:
    return f"column_{position + 1}"


def _names(header: Sequence[str]) -> list[str]:
    names = [cell.strip().strip('"') for cell in header]
    while names and not names[-1]:
        names.pop()
    return distinct_names([name or unnamed(index) for index, name in enumerate(names)])
