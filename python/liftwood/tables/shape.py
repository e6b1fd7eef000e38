"""Rows of a file that are not data: blank ones, ones that are too long, and a footer."""

import polars as pl

from liftwood.errors import LiftwoodError
from liftwood.tables.frames import RAGGED
from liftwood.tables.notation import is_missing, trim

_FOOTER = r"(?i)^((grand |sub)?totals?:?|```)$"


def shape_queries(rows: pl.LazyFrame, named: int) -> dict[str, pl.Expr]:
    """What `data_rows` must know of a file, to be asked in the pass that proves its types."""
    width = len(rows.collect_schema())
    is_blank = [is_missing(pl.col(str(position)), ()) for position in range(width)]
    is_long = pl.any_horizontal(False, *(~blank for blank in is_blank[named:]))
    first = trim(pl.first()).filter(pl.first().is_not_null())
    # A few columns are enough to spare most files the filter, which reads all of them.
    probes = {0, named // 2, named - 1}
    return {
        "may_have_blank_rows": pl.all_horizontal(is_blank[probe] for probe in probes).any(),
        "long_row": pl.first().fill_null("").filter(is_long).first(),
        "footers": first.str.contains(_FOOTER).sum(),
        "footer": first.last().str.extract(_FOOTER),
    }


def data_rows(path: str, rows: pl.LazyFrame, named: int, found: dict[str, object]) -> pl.LazyFrame:
    if found["long_row"] is not None:
        raise LiftwoodError(f"In {path!r}, the row that starts with {found['long_row']!r} {RAGGED}")
    if found["footer"] is not None and found["footers"] == 1:
        raise LiftwoodError(
            f"The last row of {path!r} starts with {found['footer']!r}, so it is a footer and "
            "not data. Delete that row."
        )
    rows = rows.select(str(position) for position in range(named))
    if found["may_have_blank_rows"]:
        return rows.filter(~pl.all_horizontal(is_missing(pl.all(), ())))
    return rows
