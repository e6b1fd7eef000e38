import polars as pl


def spell(values: pl.Series) -> pl.Series:
    if values.dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return values.cast(pl.String)


def spell_value(value: object) -> str:
    return str(spell(pl.Series([value]))[0])
