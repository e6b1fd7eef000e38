import os
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from liftwood.tables.frames import Frame
from liftwood.tables.schema import Schema

Rows: TypeAlias = Any


def scan(
    source: Rows,
    *,
    separator: str | None = None,
    decimal_comma: bool | None = None,
    encoding: str | None = None,
    skip_lines: int | None = None,
    null_values: str | Sequence[str] | None = None,
    date_format: str | None = None,
    schema: Schema | None = None,
    keep: str | Sequence[str] = (),
) -> Frame:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source
    if isinstance(source, str | os.PathLike):
        path = os.fspath(source)
        if path.endswith(".parquet"):
            return pl.scan_parquet(path)
        return pl.scan_csv(path, infer_schema_length=None, null_values="NA")
    if isinstance(source, np.ndarray):
        return pl.DataFrame({f"x{i}": column for i, column in enumerate(source.T)})
    return pl.DataFrame(source)
