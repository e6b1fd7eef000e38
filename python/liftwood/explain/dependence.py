"""What a model would predict if one feature took each of several values."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from liftwood import arguments
from liftwood.errors import LiftwoodError, quoted
from liftwood.evaluation.display import Block, Grid, Prose, Result, three_digits
from liftwood.experiment import Experiment
from liftwood.experiment.columns import Floats
from liftwood.explain.probes import Probe, counted
from liftwood.tables import Rows, operable, spell

_USUAL_POINTS = 20
_MOST_POINTS = 1_000
_BAND = (0.1, 0.9)
# The ends of a feature are too thin to show what a model has learnt.
_TAIL = 0.01


@dataclass(frozen=True, eq=False, repr=False)
class Dependence(Result):
    """How predictions change as one feature is varied in every row."""

    feature: str
    #: Whether its values are levels, with no order.
    is_category: bool
    #: `output`, `value`, the rows' `mean` prediction, and their `low` and `high` deciles.
    frame: pl.DataFrame
    #: The individual curves: `output`, `row` (its place in the input), `value`, `prediction`.
    curves: pl.DataFrame
    rows: int
    total_rows: int

    def to_dict(self) -> dict[str, Any]:
        facts = {name: it for name, it in vars(self).items() if not isinstance(it, pl.DataFrame)}
        frame = self.frame
        if not (frame["value"].dtype.is_integer() or _are_finite_floats(frame["value"])):
            frame = frame.with_columns(value=spell(frame["value"]))
        return facts | {"points": frame.to_dicts()}

    def _blocks(self) -> list[Block]:
        blocks: list[Block] = [
            Prose(
                f"What the model predicts for {counted(self.rows, self.total_rows)} when "
                f"{self.feature!r} is set to each value: the mean, and the range that holds 80% of "
                "the rows. The range is no confidence interval."
            )
        ]
        for (output,), part in self.frame.group_by("output", maintain_order=True):
            figures = (map(three_digits, row) for row in part["mean", "low", "high"].rows())
            rows = [
                [value, mean, f"{low} to {high}"]
                for value, (mean, low, high) in zip(shown(part["value"]), figures, strict=True)
            ]
            blocks.append(Grid([self.feature, str(output), "80% of rows"], rows))
        return blocks


def shown(values: pl.Series) -> list[str]:
    """For people: short, and a word for a gap."""
    values = operable(values)
    if values.dtype.is_float():
        values = values.cast(pl.Float64).round_sig_figs(6)
    return operable(spell(values)).fill_null("missing").to_list()


def _are_finite_floats(values: pl.Series) -> bool:
    return values.dtype.is_float() and bool(values.is_finite().all())


def partial_dependence(
    model: Any,
    data: Experiment | Rows,
    feature: str,
    arm: object = None,
    *,
    values: Iterable[Any] | None = None,
    points: int | None = None,
    output: str | None = None,
    max_rows: int | None = 2_000,
    random_state: int = 0,
) -> Dependence:
    """Sets `feature` to each value in every row, and gives each row's curve and their mean.

    Args:
        model: Any uplift model, regressor or classifier.
        arm: By default every treated arm.
        values: By default the feature's own: quantiles or the commonest levels, and missing.
        points: The most such values, besides missing. By default 20.
        output: As for `shap`.
        max_rows: The size of the sample, or None for all rows.
    """
    probe = Probe.of(model, data, arm, output, max_rows, random_state)
    feature = str(feature)  # pandas names columns by integers too.
    if feature not in probe.features:
        raise LiftwoodError(
            f"The model does not read {feature!r}. Choose from {quoted(probe.features)}."
        )
    sample, place = probe.sample, probe.features.index(feature)
    grid, column = _grid(probe, place, values, points)
    rows, count = len(sample.positions), len(grid)
    by_point = [
        probe.predict_with({place: probe.taken(column, np.full(rows, point))})
        for point in range(count)
    ]
    predictions = np.stack(by_point, axis=2)  # By output, row and point.
    low, high = np.quantile(predictions, _BAND, 1, method="inverted_cdf", weights=sample.weights)
    outputs, each = pl.Series(probe.outputs), np.arange(predictions.size)
    frame = {
        "output": outputs.gather(np.arange(low.size) // count),
        "value": grid.gather(np.arange(low.size) % count),
        "mean": np.average(predictions, 1, sample.weights).ravel(),
        "low": low.ravel(),
        "high": high.ravel(),
    }
    curves = {
        "output": outputs.gather(each // (rows * count)),
        "row": sample.positions[each // count % rows],
        "value": grid.gather(each % count),
        "prediction": predictions.ravel(),
    }
    is_category = probe.ordered(place) is None
    return Dependence(
        feature, is_category, pl.DataFrame(frame), pl.DataFrame(curves), rows, sample.total
    )


def _grid(
    probe: Probe, place: int, values: Iterable[Any] | None, points: int | None
) -> tuple[pl.Series, Any]:
    """The values to try, and the same as a column."""
    if values is None:
        most = _USUAL_POINTS if points is None else points
        own = operable(probe.sample.rows.get_column(probe.features[place]))
        most = arguments.whole_number("points", most, 2, _MOST_POINTS)
        rows = _typical_rows(own, probe.ordered(place), probe.sample.weights, most)
        grid = own.gather(rows)
        grid = grid.fill_nan(None) if grid.dtype.is_float() else grid
        return grid, probe.taken(probe.columns[place], rows.to_numpy())
    if points is not None:
        raise LiftwoodError("points does nothing when values are given. Leave one out.")
    is_list = isinstance(values, Iterable) and not isinstance(values, str)
    listed = [it.item() if isinstance(it, np.number) else it for it in values] if is_list else []
    if not 1 <= len(listed) <= _MOST_POINTS:
        raise LiftwoodError(f"values must be a list of 1 to {_MOST_POINTS:,} values.")
    grid = pl.Series(listed, strict=False)
    return grid, probe.encode(place, grid)


def _typical_rows(
    values: pl.Series, order: pl.Series | None, weights: Floats, most: int
) -> pl.Series:
    """A row for each value worth trying, and last for a gap if there is one."""
    rows = pl.DataFrame({"key": values if order is None else order, "weight": weights})
    rows = rows.with_row_index("row").filter(pl.col("weight") > 0)
    by_value = rows.group_by("key", maintain_order=True).agg(pl.first("row"), pl.sum("weight"))
    present, gap = by_value.drop_nulls("key"), by_value.filter(pl.col("key").is_null())
    if order is None:
        present = present.sort("weight", descending=True, maintain_order=True).head(most)
    elif (present := present.sort("key")).height > most:
        shares = (present["weight"].cum_sum() / present["weight"].sum()).to_numpy()
        present = present[np.unique(shares.searchsorted(np.linspace(_TAIL, 1 - _TAIL, most)))]
    return pl.concat([present["row"], gap["row"]])
