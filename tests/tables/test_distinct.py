"""Distinct values found by hashing equal those that polars finds."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_series_equal

from liftwood.tables.distinct import Distinct
from liftwood.tables.levels import LevelBins

TYPES = [pl.String, pl.Categorical, pl.Int64, pl.Int128, pl.Float32, pl.Date, pl.Boolean, pl.Null]


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(("rows", "levels"), [(0, 1), (1, 1), (50, 7), (150_000, 90_000)])
def test_codes_give_the_column_back_from_values_that_occur_once(dtype, rows, levels):
    numbers = pl.Series("^x$", np.random.default_rng(0).integers(levels, size=rows), pl.Int32)
    numbers = numbers.alias("").scatter(np.arange(3, rows, 11), None)
    if dtype == pl.Null:
        column = pl.repeat(None, rows, eager=True)
    else:
        column = (numbers.cast(pl.String) if dtype == pl.Categorical else numbers).cast(dtype)
    chunked = pl.concat([column[: rows // 2], column[rows // 2 :]], rechunk=False)
    distinct = Distinct.of(chunked.alias("^x$"))
    assert_series_equal(distinct.values.gather(distinct.codes), column, check_names=False)
    assert len(distinct.values) == column.n_unique()
    assert distinct.counts().sum() == rows


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, "enum"])
def test_a_large_batch_gets_the_bins_of_a_small_one(dtype):
    bins = LevelBins(["a", "1", *(f"level {number}" for number in range(300))])
    few = pl.Series(["a", " a", "1.0", None, "", "NA", "new", "level 5", "level 299"])
    few = few.cast(pl.Enum(["unused", *few.drop_nulls()]) if dtype == "enum" else dtype)
    many, unseen = bins.encode(pl.concat([few] * 3_000))
    assert many.tolist() == [1, 1, 2, 0, 0, 0, 0, 8, 255] * 3_000
    assert (unseen, bins.encode(few)[1]) == (3_000, 1)
    assert np.array_equal(bins.encode(few)[0], many[: len(few)])
