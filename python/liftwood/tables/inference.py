"""What kind of feature a training column is."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import polars as pl

from liftwood.errors import LiftwoodError, quoted, warn
from liftwood.tables.distinct import Distinct
from liftwood.tables.features import Feature, Kind
from liftwood.tables.frames import Frame, batches, column_types, in_threads
from liftwood.tables.notation import (
    CLEAR_DATES,
    CURRENCIES,
    MISSING_WORDS,
    RIVAL_DATES,
    Moment,
    Notation,
    Number,
    evaluate,
    is_missing,
    tidy,
    without_symbol,
)
from liftwood.tables.readings import (
    CODE,
    TIME_OF_DAY,
    TRUE_OR_FALSE,
    ambiguous_number,
    best_reading,
    date_readings,
    number_readings,
)
from liftwood.tables.spelling import require_plain, spell

# In fewer rows than this, values that occur once are no sign of an id.
_FEWEST_UNIQUE_IN_AN_ID = 20
_COUNTS_HELD_APART = 32
_MOST_SPELLINGS = 6
_SYMBOL = f"[{CURRENCIES}%]"
_LIKE_A_NUMBER = rf"^[(+\u2212-]?{_SYMBOL}?\s?-?[.,]?\d[\d.,'\s]*([eE][+-]?\d+)?{_SYMBOL}?[)-]?$"
_LIKE_A_DATE = r"^\d{1,4}[/.-](\d\d?|[A-Za-z]{3})[/.-]\d{2,4}($|[ T])"
_LIKE_A_CODE = "^[A-Z]{2,5}$"
_KINDS: dict[type[pl.DataType], Kind] = {
    pl.Float16: "float32",
    pl.Float32: "float32",
    pl.Float64: "float",
    pl.Boolean: "boolean",
    pl.Date: "date",
    pl.Datetime: "datetime",
    pl.Time: "time",
    pl.Duration: "duration",
}


def infer_features(
    frame: Frame, names: Sequence[str], categorical: Collection[str]
) -> tuple[Feature, ...]:
    types = column_types(frame)
    for name in names:
        require_plain(name, types[name])
    counted = [
        name
        for name in names
        if name in categorical
        or isinstance(types[name], pl.String | pl.Categorical | pl.Enum | pl.Null)
    ]
    counts = _level_counts(frame, counted) if counted else {}

    def infer(name: str) -> Feature:
        if name not in counts:
            return _of_type(name, types[name])
        if name not in categorical:
            if types[name] == pl.String and (feature := _written_as_text(name, counts[name])):
                return feature
            _refuse_id(name, counts[name])
            _warn_of_twins(name, counts[name]["level"])
            if types[name] == pl.String:
                return Feature(name, "category", _without_missing_word(name, counts[name]["level"]))
        return Feature(name, "category", tuple(counts[name]["level"]))

    return tuple(map(infer, names))


def _without_missing_word(name: str, levels: pl.Series) -> tuple[str, ...]:
    """R writes gaps as NA and databases as NULL, so such a word is the same as an empty cell."""
    words = [level for level in levels if level in MISSING_WORDS]
    others = levels.filter(~levels.is_in(words))
    if "NA" in words and (codes := others.filter(others.str.contains(_LIKE_A_CODE))).len():
        warn(
            f"Column {name!r} holds 'NA' among codes such as {quoted(codes.head(2))}, so it is "
            "kept as a level. If it means missing, read the file with null_values='NA'. If it is a "
            "code, name the column in categorical=."
        )
        words.remove("NA")
    return tuple(level for level in levels if level not in words)


def _of_type(name: str, dtype: pl.DataType) -> Feature:
    has_fractions = isinstance(dtype, pl.Decimal) and dtype.scale
    kind = _KINDS.get(type(dtype), "float" if has_fractions else "integer")
    unit = dtype.time_unit if isinstance(dtype, pl.Datetime | pl.Duration) else "us"
    return Feature(name, kind, time_unit=unit, time_zone=getattr(dtype, "time_zone", None))


def _level_counts(frame: Frame, names: list[str]) -> dict[str, pl.DataFrame]:
    """Columns `level` and `rows`, commonest first, from one pass over the frame."""
    nothing = pl.DataFrame(schema={"level": pl.String, "rows": pl.Int64})
    parts = {name: [nothing] for name in names}
    for batch in batches(frame, names):
        for name, counts in zip(
            names, in_threads(_counts, batch.get_columns(), batch.height), strict=True
        ):
            parts[name].append(counts)
            if len(parts[name]) > _COUNTS_HELD_APART:
                parts[name] = [_summed(parts[name])]
    return {
        name: _summed(counts).sort("rows", "level", descending=[True, False])
        for name, counts in parts.items()
    }


def _counts(values: pl.Series) -> pl.DataFrame:
    distinct = Distinct.of(values)
    return pl.DataFrame({"level": spell(distinct.values), "rows": distinct.counts()})


def _summed(counts: list[pl.DataFrame]) -> pl.DataFrame:
    levels = pl.concat(counts).group_by(tidy(pl.col("level"))).agg(pl.sum("rows"))
    return levels.filter(pl.col("level").is_not_null(), pl.col("rows") > 0)


def _written_as_text(name: str, counts: pl.DataFrame) -> Feature | None:
    """The numbers, dates or truth values that a column of text holds, if it is no category."""
    counts = counts.filter(~is_missing(pl.col("level")))
    if counts.is_empty():
        return None
    text = counts["level"]
    symbols = text.str.extract(f"({_SYMBOL})").drop_nulls()
    symbol = symbols[0] if len(symbols) else ""
    bare = evaluate(without_symbol(pl.first(), symbol), text)
    found = (
        number_readings(bare, ".,", trust_point=symbol in ("", "%"))
        or best_reading([TRUE_OR_FALSE, TIME_OF_DAY], text)
        or _yes_or_no(text)
        or date_readings(CLEAR_DATES + RIVAL_DATES, text)
    )
    if not found:
        _refuse_stray_words(name, counts)
        return None
    if len(found) > 1 and isinstance(found[0], Number):
        raise ambiguous_number(name, text)
    if len(found) > 1:
        raise LiftwoodError(
            f"Column {name!r} holds dates such as {text[0]!r}, which may start with the day or "
            "with the month. Read the file with date_format="
            + " or ".join(repr(_style(notation)) for notation in found)
            + ", or convert the column."
        )
    if found == [CODE]:
        _check_codes(name, bare, counts)
        return Feature(name, "integer", symbol=symbol)
    return replace(_of_type(name, found[0].dtype), style=_style(found[0]), symbol=symbol)


def _yes_or_no(text: pl.Series) -> list[Notation]:
    """It takes both words of a pair and no other, since Y, N and T may be three codes."""
    words = set(text.head(_MOST_SPELLINGS).str.to_lowercase())
    is_pair = len(text) <= _MOST_SPELLINGS and words in ({"yes", "no"}, {"y", "n"}, {"t", "f"})
    return [TRUE_OR_FALSE] if is_pair else []


def _style(notation: Notation) -> str:
    if isinstance(notation, Moment):
        return notation.date_format
    return notation.mark if isinstance(notation, Number) else ""


def _check_codes(name: str, digits: pl.Series, counts: pl.DataFrame) -> None:
    """Digits with leading zeros are numbers, as long as that loses nothing."""
    _refuse_id(name, counts)
    numbers = digits.cast(pl.Int64, strict=False)
    lost = digits.filter(numbers.is_null() | numbers.is_duplicated())
    if len(lost):
        raise LiftwoodError(
            f"Column {name!r} holds digits that would not stay distinct as numbers, such as "
            f"{quoted(lost.head(2))}. Name it in categorical= if they are codes, or leave it out."
        )


def _refuse_stray_words(name: str, counts: pl.DataFrame) -> None:
    for shape, holds, option in (
        (_LIKE_A_DATE, "dates", "date_format="),
        (_LIKE_A_NUMBER, "numbers", "decimal_comma="),
    ):
        alike = counts["level"].str.contains(shape)
        if 2 * counts["rows"].filter(alike).sum() <= counts["rows"].sum():
            continue
        strays = counts["level"].filter(~alike)
        if strays.is_empty():
            shapes = _one_of_each_shape(counts["level"])
            found = f"{holds} in an unknown or mixed notation, such as {quoted(shapes)}"
        else:
            found, option = f"mostly {holds}, but also {quoted(strays.head(3))}", "null_values="
        raise LiftwoodError(
            f"Column {name!r} holds {found}. Correct the values, read the file with {option}, "
            "or name the column in categorical= if it is a category."
        )


def _one_of_each_shape(text: pl.Series) -> pl.Series:
    return text.filter(text.str.replace_all("[0-9]+", "0").is_first_distinct()).head(4)


def _refuse_id(name: str, counts: pl.DataFrame) -> None:
    unique, rows = (counts["rows"] == 1).sum(), counts["rows"].sum()
    if unique >= _FEWEST_UNIQUE_IN_AN_ID and 2 * unique > rows:
        raise LiftwoodError(
            f"Column {name!r} looks like an id or free text: {unique:,} of its {rows:,} values "
            f"occur once, such as {counts['level'][-1][:60]!r}. Leave it out of the features, or "
            "name it in categorical= if it is a category."
        )


def _warn_of_twins(name: str, levels: pl.Series) -> None:
    plain = levels.str.normalize("NFKC").str.to_lowercase().str.strip_suffix(".")
    # Only words count: codes such as aB and Ab differ in case on purpose.
    is_twin = plain.is_duplicated() & plain.str.contains(r"^[\p{L} -]{3,}$")
    if is_twin.any():
        twins = levels.filter(is_twin).gather(plain.filter(is_twin).arg_sort())
        warn(
            f"Column {name!r} has levels that look like one word typed in several ways: "
            f"{quoted(twins)}. They are kept apart. Make them agree, or name the column in "
            "categorical= if they do differ."
        )
