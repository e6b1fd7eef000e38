"""Any model on a sample of rows, ready to be asked what it would say if a column were otherwise."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood import arguments
from liftwood.engine import Census
from liftwood.engine.bins import sample
from liftwood.errors import LiftwoodError, quoted
from liftwood.experiment import Experiment, rows_of
from liftwood.experiment.columns import Floats, is_text
from liftwood.experiment.sources import column_names, count_rows, repeatable
from liftwood.explain.foreign import (
    asking,
    encoder_levels,
    fitted_names,
    handed,
    pandas_kinds,
    require_known_levels,
    unwrapped,
)
from liftwood.explain.quantities import Quantity, place_of, read, refuse_arm
from liftwood.models import UpliftModel
from liftwood.models.estimator import Estimator
from liftwood.tables import Column, Frame, Rows, operable, require_columns, scan, spell

Places = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Sample:
    """Some rows' features, spread evenly over the input."""

    rows: pl.DataFrame
    #: In the input.
    positions: Places
    #: An Experiment's own, or all 1.
    weights: Floats
    #: The rows of the input.
    total: int

    @classmethod
    def of(
        cls, data: object, frame: Frame, names: list[str], max_rows: int | None, seed: int
    ) -> "Sample":
        frame = repeatable(frame)
        if not (total := count_rows(frame)):
            raise LiftwoodError("There are no rows to explain. Check the file, and any filter.")
        size = total if max_rows is None else arguments.count("max_rows", max_rows)
        rows, positions = sample(frame, names, total, size, arguments.seed(seed))
        if not isinstance(data, Experiment) or data.weights is None:
            return cls(rows, positions, np.ones(len(positions)), total)
        if not (weights := data.weights[positions]).any():
            raise LiftwoodError("Every sampled row has weight 0. Raise max_rows.")
        return cls(rows, positions, weights, total)


def counted(rows: int, total: int, kind: str = "rows") -> str:
    return f"{rows:,} {kind}" if rows == total else f"{rows:,} of {total:,} {kind}"


class Probe(ABC):
    frame: Frame
    sample: Sample
    features: list[str]
    #: What each predicted number is called.
    outputs: list[str]
    #: The sample's, in the form that `predict` takes.
    columns: list[Any]

    @staticmethod
    def of(
        model: Any,
        data: Experiment | Rows,
        arm: object,
        output: str | None,
        max_rows: int | None,
        seed: int,
    ) -> "Probe":
        """Without `arm`, an uplift model gives a number for every arm."""
        kind = _Own if isinstance(model, Estimator) else _Foreign
        return kind(model, data, arm, output, max_rows, seed)

    @abstractmethod
    def predict(self, columns: Sequence[Any]) -> Floats:
        """Outputs x rows."""

    @abstractmethod
    def encode(self, place: int, values: pl.Series) -> Any:
        """Values for one feature, as a column. Those that the model cannot know are refused."""

    @abstractmethod
    def taken(self, column: Any, rows: Places) -> Any: ...

    @abstractmethod
    def ordered(self, place: int) -> pl.Series | None:
        """What a feature's values sort by, with nulls for gaps. A category has no order."""

    def for_shuffling(self) -> "Probe":
        """A probe that may be quicker, and whose columns can only be `taken` and predicted."""
        return self

    def predict_with(self, changed: dict[int, Any]) -> Floats:
        return self.predict([changed.get(at, own) for at, own in enumerate(self.columns)])


class _Own(Probe):
    """Encodes the rows once."""

    def __init__(
        self,
        model: Estimator[Any],
        data: Experiment | Rows,
        arm: object,
        output: str | None,
        max_rows: int | None,
        seed: int,
    ) -> None:
        arms = [arm]
        if arm is None and isinstance(model, UpliftModel):
            arms = [*model.arms_[output != "outcome" :]]
        quantities = [Quantity.of(model, each, output) for each in arms]
        weights = np.array([quantity.weights for quantity in quantities])
        used = np.flatnonzero(weights.any(axis=0))
        self._predictor, self._used = quantities[0].predictor, range(used[0], used[-1] + 1)
        self._compute = self._predictor.outputs(self._used)
        self._weights, self._model = weights[:, used[0] : used[-1] + 1], model
        self.features, self.outputs = model.features_, [quantity.name for quantity in quantities]
        self.frame = read(model, data)
        self.sample = Sample.of(data, self.frame, self.features, max_rows, seed)
        self.columns = encoded(model, self.sample.rows)

    def for_shuffling(self) -> Probe:
        binned = copy(self)
        binned._compute, binned.columns = self._predictor.on_bins(self._used, self.columns)
        return binned

    def predict(self, columns: Sequence[Column]) -> Floats:
        scores = self._compute(columns, self._model._threads)
        return np.asarray(np.einsum("qo,or->qr", self._weights, scores))

    def encode(self, place: int, values: pl.Series) -> Column:
        feature = self._model.schema_.features[place]
        feature.check(values.dtype)
        column, unseen = feature.encode(values)
        if unseen:
            raise LiftwoodError(
                f"Of {quoted(values)}, the model never saw {unseen} in {feature.name!r}. It knows "
                f"{quoted(feature.levels)}."
            )
        return column

    def taken(self, column: Column, rows: Places) -> Column:
        values, missing = column
        return values[rows], None if missing is None else missing[rows]

    def ordered(self, place: int) -> pl.Series | None:
        is_category = self._model.schema_.features[place].is_category
        return None if is_category else as_series(self.columns[place])


def encoded(model: Estimator[Any], rows: pl.DataFrame) -> list[Column]:
    """With a warning of unseen levels."""
    found, census = model.schema_.encode(rows), Census()
    census.add(rows.height, found.unseen)
    census.warn()
    return found.columns


def as_series(column: Column) -> pl.Series:
    values, missing = column
    series = pl.Series(values, nan_to_null=True)
    return series if missing is None else series.set(pl.Series(missing), None)


class _Foreign(Probe):
    """A scikit-learn estimator, or anything with `predict_array` and `arms_`."""

    def __init__(
        self,
        model: Any,
        data: Experiment | Rows,
        arm: object,
        output: str | None,
        max_rows: int | None,
        seed: int,
    ) -> None:
        self._model, self._name = model, type(model).__name__
        if output is not None:
            raise LiftwoodError(f"output= is for Liftwood's own models, not a {self._name}.")
        self._method, names, self._places = _outputs(model, arm)
        self.outputs, self._width = [names[place] for place in self._places], len(names)
        self.frame = scan(rows_of(data))
        present = column_names(self.frame)
        named = fitted_names(model, present) or getattr(model, "features_", None)
        self._takes_array = named is None and self._method != "predict_array"
        usual = data.features if isinstance(data, Experiment) else None
        self.features = arguments.names((usual or present) if named is None else list(named))
        require_columns(self.frame, self.features, "feature")
        self.sample = Sample.of(data, self.frame, self.features, max_rows, seed)
        self.columns = [operable(self.sample.rows.get_column(name)) for name in self.features]
        self._kinds = pandas_kinds(data)

    def predict(self, columns: Sequence[pl.Series]) -> Floats:
        rows = pl.DataFrame(dict(zip(self.features, columns, strict=True)))
        with asking(f"The {self._name} failed on the rows"):
            given = rows.to_numpy() if self._takes_array else handed(rows, self._model, self._kinds)
            found = np.asarray(getattr(self._model, self._method)(given), np.float64)
        if found.size != rows.height * self._width or not np.isfinite(found).all():
            raise LiftwoodError(
                f"The {self._name} must give {self._width} finite numbers for each row, but its "
                f"{self._method} gave NaN, infinities or another shape: {found.shape}."
            )
        return found.reshape(rows.height, self._width).T[self._places]

    def encode(self, place: int, values: pl.Series) -> pl.Series:
        dtype, name = self.columns[place].dtype, self.features[place]
        steps, last = unwrapped(self._model)
        levels = encoder_levels([*steps, last][0])
        require_known_levels(name, values, levels.get(name, levels.get(place)), self._kinds)
        if is_text(self.columns[place]):
            values = operable(spell(values))
        if dtype.is_integer() and values.dtype.is_float():
            return values
        cast = values.cast(dtype, strict=False)
        if cast.null_count() > values.null_count():
            raise LiftwoodError(f"{name!r} has type {dtype}, which cannot hold {quoted(values)}.")
        return cast

    def taken(self, column: pl.Series, rows: Places) -> pl.Series:
        return column.gather(rows)

    def ordered(self, place: int) -> pl.Series | None:
        values: pl.Series = self.columns[place]
        if values.dtype.is_float():
            return values.fill_nan(None)
        has_order = values.dtype.is_numeric() or values.dtype.is_temporal()
        return values if has_order else None


def _outputs(model: Any, arm: object) -> tuple[str, list[str], list[int]]:
    """The method to call, the names of what it gives, and the places of those that are wanted."""
    if hasattr(model, "predict_array") and hasattr(model, "arms_"):
        arms = list(model.arms_[1:])
        places = range(len(arms)) if arm is None else [place_of(arm, arms, "a treated arm")]
        return "predict_array", [f"uplift_{each}" for each in arms], list(places)
    refuse_arm(model, arm)
    if hasattr(model, "predict_proba") and hasattr(model, "classes_"):
        names = [f"probability_{label}" for label in model.classes_]
        return "predict_proba", names, [1] if len(names) == 2 else list(range(len(names)))
    if hasattr(model, "predict") and not hasattr(model, "classes_"):
        return "predict", ["mean"], [0]
    raise LiftwoodError(
        f"This {type(model).__name__} gives no numbers to explain. Give a fitted Liftwood model, "
        "a regressor, or a classifier with predict_proba."
    )
