"""Rows of a file that are not data: blank ones, ones that are too long, and a footer."""

import polars as pl

from liftwood.errors import LiftwoodError
from liftwood.tables.cells import Cells
from liftwood.tables.frames import RAGGED, reading
from liftwood.tables.notation import SPACES, is_missing, trim

_FOOTER = r"(?i)^((grand |sub)?totals?:?|```)$"


def shape_queries(rows: pl.LazyFrame, named: int) -> dict[str, pl.Expr]:
    """What `data_rows` must know of a file, to be asked in the pass that proves its types."""
    may_be_blank, is_long, first = _signs(rows, named)
    return {
        "may_have_blank_rows": may_be_blank.any(),
        "long_row": pl.first().filter(is_long).first().cast(pl.String),
        "is_long": is_long.any(),
        "footers": first.str.contains(_FOOTER).sum(),
        "footer": first.drop_nulls().last().str.extract(_FOOTER),
    }


def may_not_be_data(rows: pl.LazyFrame, named: int) -> pl.Expr:
    """True of every row that `data_rows` might drop or refuse."""
    may_be_blank, is_long, first = _signs(rows, named)
    return may_be_blank | is_long | first.str.contains(_FOOTER)


def ends_in_a_row(cells: Cells) -> bool:
    """Blank rows are mostly at the end, where a query would meet them last."""
    assert cells.lines is not None
    with reading(cells.path):
        last = cells.lines.last().collect()
    return bool(last.select(~_is_empty(pl.col("line"), cells.separator).any()).item())


def _signs(rows: pl.LazyFrame, named: int) -> tuple[pl.Expr, pl.Expr, pl.Expr]:
    """Whether a row may be blank, whether it is too long, and the word that it starts with."""
    is_blank = _blanks(rows)
    # A few columns are enough to spare most files the filter, which reads all of them.
    may_be_blank = pl.all_horizontal(is_blank[probe] for probe in {0, named // 2, named - 1})
    is_long = pl.any_horizontal(False, *(~blank for blank in is_blank[named:]))
    # A first column of numbers holds no footer.
    first = trim(pl.col("0")) if rows.collect_schema()["0"] == pl.String else pl.lit("")
    return may_be_blank, is_long, first


def data_rows(
    cells: Cells, rows: pl.LazyFrame, found: dict[str, object], keeps_empty: bool
) -> pl.LazyFrame:
    """`keeps_empty` keeps rows of empty cells. A blank line is no row, unless it is one cell."""
    path, named = cells.path, len(cells.names)
    if found["is_long"]:
        start = found["long_row"] or ""
        raise LiftwoodError(f"In {path!r}, the row that starts with {start!r} {RAGGED}")
    if found["footer"] is not None and found["footers"] == 1:
        raise LiftwoodError(
            f"The last row of {path!r} starts with {found['footer']!r}, so it is a footer and "
            "not data. Delete that row."
        )
    rows = rows.select(str(position) for position in range(named))
    if not found["may_have_blank_rows"]:
        return _unsliced(rows)
    is_filled = ~pl.all_horizontal(_blanks(rows))
    if not keeps_empty:
        return rows.filter(is_filled)
    if named == 1 or cells.lines is None:
        return _unsliced(rows)
    with reading(path):
        is_spelled_out = pl.col("row").is_in(_empty_rows(cells.lines, cells.separator).implode())
    return rows.with_row_index("row").filter(is_filled | is_spelled_out).drop("row")


def _unsliced(rows: pl.LazyFrame) -> pl.LazyFrame:
    """A filter keeps `tail` out of polars' reader, which would then miss the spare column."""
    return rows.filter(pl.first().is_null() | pl.first().is_not_null())


def _is_empty(line: pl.Expr, separator: str) -> pl.Expr:
    return line.fill_null("").str.strip_chars(f'{SPACES}"{separator}') == ""


def _blanks(rows: pl.LazyFrame) -> list[pl.Expr]:
    return [
        is_missing(pl.col(name), ()) if dtype == pl.String else pl.col(name).is_null()
        for name, dtype in rows.collect_schema().items()
    ]


def _empty_rows(lines: pl.LazyFrame, separator: str) -> pl.Series:
    """Which rows are nothing but separators. polars reads those as it does blank lines."""
    line = pl.col("line").fill_null("")
    quotes = line.str.count_matches('"', literal=True) % 2
    starts_row = (quotes.cum_sum() - quotes) % 2 == 0
    rows = lines.with_columns(starts_row=starts_row).filter("starts_row").with_row_index("row")
    empty = rows.filter(_is_empty(line, separator) & line.str.contains(separator, literal=True))
    return empty.select("row").collect().to_series()
