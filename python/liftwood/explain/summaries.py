"""Contributions beside the values that they belong to: for reading, plots and the shap package."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from liftwood import arguments
from liftwood.errors import LiftwoodError
from liftwood.evaluation.display import Block, Grid, Prose, Result, three_digits
from liftwood.experiment import Experiment
from liftwood.experiment.columns import Floats
from liftwood.experiment.goals import better_way
from liftwood.experiment.sources import count_rows, read_columns
from liftwood.explain.contributions import is_linear
from liftwood.explain.dependence import shown
from liftwood.explain.groups import Groups
from liftwood.explain.probes import Sample, as_series, counted, encoded
from liftwood.explain.shapley import Question
from liftwood.models import UpliftModel
from liftwood.models.estimator import Estimator
from liftwood.tables import Column, Rows

_MOST_SHOWN = 20


@dataclass(frozen=True, eq=False, repr=False)
class Summary(Result):
    """The SHAP values of a sample of rows, with the features ranked by them."""

    #: What is explained, such as "uplift_email".
    output: str
    base: float
    #: `feature`, its `mean_abs` contribution and its `share` of all those, largest first.
    frame: pl.DataFrame
    #: A row for each sampled row, and a column for each feature or group.
    contributions: pl.DataFrame
    #: The sampled rows' features, as they were given.
    values: pl.DataFrame
    #: The same as floats, to colour by. Null for a category or a gap.
    numbers: pl.DataFrame
    #: The sampled rows' places in the input.
    positions: pl.Series
    #: The features behind each column of `contributions`.
    groups: dict[str, list[str]]
    total_rows: int
    is_exact: bool
    #: What the numbers mean, in words.
    meaning: str

    def to_dict(self) -> dict[str, Any]:
        facts = {name: getattr(self, name) for name in ("output", "base", "is_exact", "total_rows")}
        grouped = {name: members for name, members in self.groups.items() if members != [name]}
        rows = len(self.positions)
        return facts | {"rows": rows, "groups": grouped, "features": self.frame.to_dicts()}

    def _blocks(self) -> list[Block]:
        rows = [
            [name, three_digits(size), f"{share:.1%}"] for name, size, share in self.frame.rows()
        ]
        if len(rows) > _MOST_SHOWN + 1:
            size, share = self.frame[_MOST_SHOWN:, 1:].sum().row(0)
            rest = [f"{len(rows) - _MOST_SHOWN:,} others", three_digits(size), f"{share:.1%}"]
            rows[_MOST_SHOWN:] = [rest]
        return [
            Prose(
                f"How far each feature moves {self.meaning} from its base of "
                f"{three_digits(self.base)}, in {counted(len(self.positions), self.total_rows)}."
            ),
            Grid(["Feature", "Mean size", "Share"], rows),
        ]


@dataclass(frozen=True, eq=False, repr=False)
class Waterfall(Result):
    """One row's prediction, as the base and each feature's contribution."""

    output: str
    #: Its place in the input.
    row: int
    base: float
    prediction: float
    #: `feature`, its `value` as text, its `contribution`, and the running `total`. Largest first.
    frame: pl.DataFrame
    meaning: str

    def to_dict(self) -> dict[str, Any]:
        facts = {name: getattr(self, name) for name in ("output", "row", "base", "prediction")}
        return facts | {"features": self.frame.to_dicts()}

    def steps(self, top: int) -> list[tuple[str, str, float, float]]:
        """The rows of `frame` that move the prediction, with those past `top` as one."""
        steps = self.frame.filter(pl.col("contribution") != 0).rows()
        if len(steps) > top + 1:
            rest = sum(step[2] for step in steps[top:])
            steps[top:] = [(f"{len(steps) - top:,} others", "", rest, steps[-1][3])]
        return steps

    def _blocks(self) -> list[Block]:
        rows = [
            [name, value, signed(part), three_digits(total)]
            for name, value, part, total in self.steps(_MOST_SHOWN)
        ]
        return [
            Prose(f"For row {self.row:,}, {self.meaning} is {three_digits(self.prediction)}."),
            Grid(
                ["Feature", "Value", "Contribution", "Total"],
                [["(base)", "", "", three_digits(self.base)], *rows],
                left=2,
            ),
        ]


def signed(part: float) -> str:
    return "+" * (part > 0) + three_digits(part)


def summary(
    model: Estimator[Any],
    data: Experiment | Rows,
    arm: object = None,
    groups: Groups = None,
    *,
    output: str | None = None,
    max_rows: int | None = 5_000,
    random_state: int = 0,
) -> Summary:
    """`shap` on a sample of at most `max_rows` rows, with the features ranked by mean size."""
    question = Question.of(model, data, arm, groups, output)
    sample = Sample.of(data, question.rows, model.features_, max_rows, random_state)
    columns, names = encoded(model, sample.rows), question.players.names
    base, *parts = question.compute(columns, question.threads)
    sizes = np.average(np.abs(parts), axis=1, weights=sample.weights)
    frame = pl.DataFrame({"feature": names, "mean_abs": sizes, "share": sizes / (sizes.sum() or 1)})
    numbers = {
        feature.name: _numbers(column).clear(len(base)) if feature.is_category else _numbers(column)
        for feature, column in zip(model.schema_.features, columns, strict=True)
    }
    return Summary(
        output=question.quantity.name,
        base=float(base[0]),
        frame=frame.sort("mean_abs", descending=True, maintain_order=True),
        contributions=pl.DataFrame(dict(zip(names, parts, strict=True))),
        values=sample.rows,
        numbers=pl.DataFrame(numbers),
        positions=pl.Series("row", sample.positions),
        groups=question.players.members,
        total_rows=sample.total,
        is_exact=is_linear(question.quantity.predictor, question.quantity.weights),
        meaning=_meaning(model, question.quantity.name),
    )


def waterfall(
    model: Estimator[Any],
    data: Experiment | Rows,
    arm: object = None,
    groups: Groups = None,
    *,
    row: int = 0,
    output: str | None = None,
) -> Waterfall:
    """The way from the base to the prediction for one `row`, counted from 0."""
    question, row = Question.of(model, data, arm, groups, output), arguments.count("row", row, 0)
    values = read_columns(question.rows.slice(row, 1), model.features_)
    if values.is_empty():
        raise LiftwoodError(
            f"There is no row {row:,}: the data has {count_rows(question.rows):,}, counted from 0."
        )
    base, *parts = question.compute(encoded(model, values), 1)[:, 0].tolist()
    texts = [text[0] for text in _texts(question, values)]
    frame = pl.DataFrame({"feature": question.players.names, "value": texts, "contribution": parts})
    frame = frame.sort(pl.col("contribution").abs(), descending=True, maintain_order=True)
    frame = frame.with_columns(total=base + pl.col("contribution").cum_sum())
    name = question.quantity.name
    return Waterfall(name, row, base, frame["total"][-1], frame, _meaning(model, name))


def to_shap(
    model: Estimator[Any],
    data: Experiment | Rows,
    arm: object = None,
    groups: Groups = None,
    *,
    output: str | None = None,
    interactions: bool = False,
) -> Any:
    """Every row's contributions as a `shap.Explanation`, for that package's plots.

    With `interactions` its values are rows x features x features, and each half of the matrix
    holds half of a pair's part, as that package expects.
    """
    try:
        from shap import Explanation
    except ImportError as error:
        raise LiftwoodError("to_shap needs the shap package: pip install shap.") from error
    pairs = arguments.flag("interactions", interactions)
    question = Question.of(model, data, arm, groups, output, pairs=pairs)
    rows, players = read_columns(question.rows, model.features_), question.players
    columns = encoded(model, rows)
    parts = question.compute(columns, question.threads)
    # A group has no one value to colour by.
    numbers = [
        np.zeros(rows.height) if others else _numbers(columns[model.features_.index(first)])
        for first, *others in players.members.values()
    ]
    return Explanation(
        _squares(parts[1:], len(players.names)) if pairs else parts[1:].T,
        base_values=parts[0],
        data=np.column_stack(numbers),
        display_data=np.array(_texts(question, rows), dtype=object).T,
        feature_names=players.names,
    )


def _squares(parts: Floats, players: int) -> Floats:
    squares = np.empty((parts.shape[1], players, players))
    (low, high), each = np.triu_indices(players, 1), np.arange(players)
    squares[:, each, each] = parts[:players].T
    squares[:, low, high] = squares[:, high, low] = parts[players:].T / 2
    return squares


def _numbers(column: Column) -> pl.Series:
    return as_series(column).cast(pl.Float64)


def _texts(question: Question, rows: pl.DataFrame) -> list[list[str]]:
    """By player and row. A group lists its members' values."""
    by_member = (
        [shown(rows.get_column(name)) for name in members]
        for members in question.players.members.values()
    )
    return [list(map(", ".join, zip(*texts, strict=True))) for texts in by_member]


def _meaning(model: Estimator[Any], name: str) -> str:
    if not isinstance(model, UpliftModel):
        return "the prediction" if name == "mean" else f"the predicted {name.replace('_', '-')}"
    kind, _, arm = name.partition("_")
    better = f"({better_way(model.goal_)} is better)"
    if kind == "uplift":
        return f"the predicted effect of {arm!r} on {model.outcome_!r} {better}"
    return f"the predicted {model.outcome_!r} under {arm!r} {better}"
