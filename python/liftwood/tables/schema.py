from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from liftwood.tables.features import Column, Feature
from liftwood.tables.frames import Frame, collect, require_columns
from liftwood.tables.spelling import spell


@dataclass(frozen=True)
class Encoded:
    columns: list[Column]
    unseen: dict[str, int]


@dataclass(frozen=True)
class Schema:
    features: tuple[Feature, ...]

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @classmethod
    def infer(
        cls, frame: Frame, names: Sequence[str], *, categorical: Collection[str] = ()
    ) -> "Schema":
        require_columns(frame, names, "feature")
        types, features = frame.collect_schema(), []
        for name in names:
            if name in categorical or types[name] in (pl.String, pl.Categorical, pl.Enum):
                counts = (
                    spell(collect(frame.select(name))[name]).drop_nulls().alias("v").value_counts()
                )
                levels = counts.sort("count", "v", descending=[True, False])["v"]
                features.append(Feature(name, "category", tuple(levels)))
            else:
                features.append(Feature(name, "float" if types[name].is_float() else "integer"))
        return cls(tuple(features))

    def check(self, frame: Frame) -> None:
        require_columns(frame, self.names, "feature")

    def encode(self, batch: pl.DataFrame) -> Encoded:
        columns: list[Column] = []
        for feature in self.features:
            values = batch[feature.name]
            if feature.is_category:
                codes = spell(values).cast(pl.Enum(feature.levels), strict=False).to_physical()
                bins = (codes.cast(pl.Int64) + 1).fill_null(0).clip(0, 255).cast(pl.UInt8)
                columns.append((bins.to_numpy(), None))
            elif values.dtype.is_float():
                columns.append((np.ascontiguousarray(values.to_numpy()), None))
            else:
                missing = values.is_null().to_numpy() if values.null_count() else None
                columns.append((values.cast(pl.Int64).fill_null(0).to_numpy(), missing))
        return Encoded(columns, {})

    def to_dict(self) -> dict[str, Any]:
        return {
            "features": [
                {"name": f.name, "kind": f.kind, "levels": list(f.levels)} for f in self.features
            ]
        }

    @classmethod
    def from_dict(cls, stored: Any) -> "Schema":
        return cls(
            tuple(Feature(f["name"], f["kind"], tuple(f["levels"])) for f in stored["features"])
        )
