"""How alike the two arms are in each feature, before and after a method has weighted them."""

import numpy as np
import polars as pl

from liftwood.drift.balance import standardised_differences
from liftwood.experiment import Experiment
from liftwood.experiment.columns import Floats
from liftwood.experiment.sources import read_columns, unused_name
from liftwood.tables import Schema

_COLUMNS = {"feature": pl.String, "before": pl.Float64, "after": pl.Float64}


def comparable_features(experiment: Experiment) -> pl.DataFrame:
    """Numbers and Enums, with a flag for the gaps of each number that has some."""
    table = read_columns(experiment.source, experiment.features)
    schema = Schema.infer(table, experiment.features, categorical=experiment.categorical)
    found = {}
    for feature, (values, gaps) in zip(schema.features, schema.encode(table).columns, strict=True):
        if feature.is_category:
            names = [str(code) for code in range(feature.level_bins)]
            found[feature.name] = pl.Series(names, dtype=pl.Enum(names)).gather(values)
            continue
        numbers = np.where(False if gaps is None else gaps, np.nan, values.astype(np.float64))
        found[feature.name] = pl.Series(numbers)
        if (is_gap := np.isnan(numbers)).any():
            name = unused_name(f"{feature.name} is missing", schema.names)
            found[name] = pl.Series(is_gap.astype(np.float64))
    return pl.DataFrame(found)


def balance_of(features: pl.DataFrame, own: list[Floats], weights: list[Floats]) -> pl.DataFrame:
    """The treated less the controls, in standard deviations, worst first."""
    gaps = (standardised_differences(features, features, *each) for each in (own, weights))
    table = pl.DataFrame([features.columns, *gaps], schema=_COLUMNS, orient="col")
    return table.sort(pl.col("after").abs(), descending=True, nulls_last=True, maintain_order=True)
