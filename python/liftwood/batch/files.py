"""Scoring files into a file."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from liftwood import arguments
from liftwood.batch.output import Output
from liftwood.batch.summary import Summary
from liftwood.engine import Census
from liftwood.errors import LiftwoodError
from liftwood.models.estimator import Estimator, Keep
from liftwood.storage.atomic import Location
from liftwood.tables import Frame, Rows, collect, reading, scan, source_files

_SCANNED = re.compile(r"SCAN \[(.*?)(?:, \.\.\. \d+ other sources)?\]$", re.MULTILINE)

#: Makes the lazy output from the lazy input, and has the census filled as it runs.
Query = Callable[[pl.LazyFrame, Census], Frame]


class _Policy(Protocol):
    @property
    def model(self) -> Estimator[Any]: ...

    def _assign(self, data: Rows, keep: Keep, census: Census, **budgets: Any) -> Frame: ...


def score_files(
    model: Estimator[Any] | _Policy,
    source: Rows,
    destination: Location,
    keep: Keep = (),
    **options: Any,
) -> int:
    """Stream a model's predictions, or a policy's arms, into a Parquet, CSV or Arrow file.

    The file appears whole or not at all. Unseen levels and drifted features give a warning.

    Args:
        options: `progress`, `escape_formulas`, those of `scan`, and for a policy `budget` or
            `budget_per_row`.
    """
    kept = arguments.names(keep)
    budgets = {name: options.pop(name) for name in ("budget", "budget_per_row") if name in options}
    if isinstance(model, Estimator) and budgets:
        raise LiftwoodError(f"{next(iter(budgets))}= needs a Policy, which knows what arms cost.")
    if not isinstance(model, Estimator) and not hasattr(model, "_assign"):
        raise LiftwoodError(
            f"score_files takes a fitted model or a Policy, not {type(model).__name__}. "
            "Read a saved one with liftwood.load."
        )

    def query(rows: pl.LazyFrame, census: Census) -> Frame:
        if isinstance(model, Estimator):
            return model._predict(rows, kept, census)
        return model._assign(rows, kept, census, **budgets)

    scorer = model if isinstance(model, Estimator) else model.model
    summary = write_scores(scorer, source, destination, query, keep=kept, **options)
    summary.warn()
    return summary.rows


def write_scores(
    model: Estimator[Any],
    source: Rows,
    destination: Location,
    query: Query,
    *,
    keep: Keep = (),
    inputs: Iterable[Location] = (),
    progress: bool | None = None,
    escape_formulas: bool = True,
    **options: Any,
) -> Summary:
    """Read `source` as `model` would, and stream `query` of it into `destination`.

    `keep` columns are read as they were typed. `inputs` are further files not to overwrite, such
    as the model's own. `options` are those of `scan`.
    """
    from liftwood.drift.marginals import drifted_features

    paths = source_files(source)
    output = Output(destination, [*paths, *inputs], escape_formulas)
    show = None if progress is None else arguments.flag("progress", progress)
    census = Census(counts_bins=True)
    rows = model._read(source, arguments.names(keep), **options).lazy()
    scores = query(rows, census).lazy()
    if isinstance(source, pl.LazyFrame):
        _refuse_likely_input(source, model.features_, scores, destination)
    # Counting the rows of a user's own query could cost as much as running it.
    total = None if isinstance(source, pl.LazyFrame) else lambda: _count(rows)
    output.write(scores, total, show)
    observed = census.bin_counts(len(model.features_))
    unseen = {name: rows * census.counted / census.rows for name, rows in census.unseen.items()}
    return Summary(
        output=output.path,
        rows=output.rows,
        unseen=dict(census.unseen.most_common()),
        drifted=drifted_features(model.schema_, model.fitted_.bin_counts, observed, unseen),
        rows_counted=census.counted,
        escaped=dict(output.escaped.most_common()),
    )


def _count(rows: pl.LazyFrame) -> int:
    return int(collect(rows.select(pl.len())).item())


def _refuse_likely_input(
    source: pl.LazyFrame, features: list[str], scores: pl.LazyFrame, destination: Location
) -> None:
    """A plan names only the first file of each scan, so also go by what the destination holds."""
    target = Path(destination).expanduser()
    if not target.exists():
        return
    with reading():
        named = _SCANNED.findall(source.explain(optimized=False))
        added = set(scores.collect_schema()) - set(source.collect_schema())
    try:
        held = set(scan(target).collect_schema())
    except LiftwoodError:
        held = set()
    is_named = any(Path(path).exists() and target.samefile(path) for path in named)
    would_lose = bool(held - set(scores.collect_schema()))
    holds_features = held >= set(features) or (held & set(features) and not held & added)
    if is_named or (holds_features and would_lose):
        raise LiftwoodError(
            f"Cannot write {os.fspath(destination)!r}: it seems to be also an input, which would "
            "be lost. Choose another path, or delete it first if it is not."
        )
