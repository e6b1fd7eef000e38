"""Keeping text in a CSV file from being run by a spreadsheet."""

import polars as pl

from liftwood.errors import LiftwoodError, quoted
from liftwood.tables import operable
from liftwood.tables.spelling import TEXT_TYPES

_LIKE_A_FORMULA = r"^([\t\r]|\s*[=+\-@])"
# Keys such as -Nq3_x, signed numbers, phone numbers and base64 can call nothing, and must join.
_LIKE_AN_ID = r"^[+\-@]([\w.\-]*|[\d.,\- ]*%?|[A-Za-z0-9+/]{15,}={0,2})$"


def defused(batch: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, int]]:
    """The rows with an apostrophe before each formula, and the number of those by column."""
    columns, counts = batch.to_dict(), {}
    for name, values in columns.items():
        if isinstance(values.dtype, TEXT_TYPES):
            columns[name], counts[name] = _defused(operable(values).cast(pl.String))
    return pl.DataFrame(columns), {name: cells for name, cells in counts.items() if cells}


def defused_names(names: list[str]) -> dict[str, str]:
    safe, _ = _defused(pl.Series(names, dtype=pl.String))
    changes = {name: new for name, new in zip(names, safe, strict=True) if name != new}
    if clashing := [new for new in changes.values() if new in names]:
        raise LiftwoodError(f"Two columns would be written as {quoted(clashing)}. Rename one.")
    return changes


def _defused(text: pl.Series) -> tuple[pl.Series, int]:
    is_formula = text.str.contains(_LIKE_A_FORMULA)
    if not is_formula.any():
        return text, 0
    is_formula = (is_formula & ~text.str.contains(_LIKE_AN_ID)).fill_null(False)
    return ("'" + text).zip_with(is_formula, text), int(is_formula.sum())
