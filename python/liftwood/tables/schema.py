"""The features that a model was trained on. It travels with the model."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self, get_args

import polars as pl

from liftwood import arguments
from liftwood.errors import LiftwoodError, quoted
from liftwood.tables.features import Column, Feature, Kind, TimeUnit
from liftwood.tables.frames import Frame, collect, column, column_types, in_threads, require_columns
from liftwood.tables.inference import infer_features
from liftwood.tables.notation import CLEAR_DATES, RIVAL_DATES


@dataclass(frozen=True)
class Encoded:
    """Arrays in schema order, and for each category with unseen levels, the rows that have one."""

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
    ) -> Self:
        """The schema of training columns. Only text and `categorical` columns are read."""
        names, categorical = arguments.names(names), arguments.names(categorical)
        require_columns(frame, names, "feature")
        if strangers := [name for name in categorical if name not in names]:
            raise LiftwoodError(
                f"categorical= names {quoted(strangers)}, but the features are {quoted(names)}."
            )
        return cls(infer_features(frame, names, categorical))

    def check(self, frame: Frame) -> None:
        """Refuse missing columns, and types that the features cannot be read from."""
        require_columns(frame, self.names, "feature")
        types = column_types(frame)
        for feature in self.features:
            try:
                feature.check(types[feature.name])
            except LiftwoodError:
                # A column of nothing but nulls gets whatever type its writer defaults to.
                if collect(frame.select(column(feature.name).count())).item():
                    raise

    def encode(self, batch: pl.DataFrame, threads: int = 1) -> Encoded:
        """Arrays for the engine, sharing the batch's memory where they can. Thread-safe."""
        try:
            pairs = [(feature, batch.get_column(feature.name)) for feature in self.features]
        except pl.exceptions.ColumnNotFoundError:
            require_columns(batch, self.names, "feature")
            raise
        # Numbers without gaps are only borrowed, which takes less time than starting a thread.
        is_work = threads > 1 and any(it.is_category or given.has_nulls() for it, given in pairs)
        found = in_threads(
            lambda pair: pair[0].encode(pair[1]), pairs, batch.height * is_work, threads
        )
        unseen = {it.name: rows for it, (_, rows) in zip(self.features, found, strict=True) if rows}
        return Encoded([array for array, _ in found], unseen)

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        return {
            "features": [
                {field.name: getattr(feature, field.name) for field in fields(feature)}
                | {"levels": list(feature.levels)}
                for feature in self.features
            ]
        }

    @classmethod
    def from_dict(cls, stored: Any) -> Self:
        try:
            schema = cls(tuple(map(_stored_feature, stored["features"])))
        except (KeyError, TypeError, ValueError, pl.exceptions.PolarsError) as error:
            raise LiftwoodError(f"The stored schema is damaged: {error}") from error
        if len(set(schema.names)) < len(schema.features):
            raise LiftwoodError("The stored schema is damaged: it names a feature twice.")
        return schema


def _stored_feature(stored: Any) -> Feature:
    feature = Feature(**{**stored, "levels": tuple(stored["levels"])})
    texts = (feature.name, feature.symbol, *feature.levels)
    is_dated = feature.kind in ("date", "datetime")
    is_sound = (
        isinstance(stored["levels"], list)
        and all(isinstance(text, str) for text in texts)
        and feature.kind in get_args(Kind)
        and feature.time_unit in get_args(TimeUnit)
        and feature.style in ("", *(CLEAR_DATES + RIVAL_DATES if is_dated else ".,"))
        and len(set(feature.levels) - {""}) == len(feature.levels)
        and (feature.is_category or not feature.levels)
        and (feature.time_zone is None or feature.kind == "datetime")
    )
    if not is_sound:
        raise ValueError(f"feature {feature.name!r} is not valid.")
    if feature.time_zone is not None:
        feature.show(0)  # polars refuses a zone that it does not know.
    return feature
