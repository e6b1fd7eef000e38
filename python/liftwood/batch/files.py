"""Scoring files into a file."""

import inspect
import os
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from liftwood import arguments
from liftwood.batch.blame import naming_the_file
from liftwood.batch.output import Output
from liftwood.batch.summary import Summary
from liftwood.engine import Census
from liftwood.errors import LiftwoodError, quoted
from liftwood.models.estimator import Estimator, Keep
from liftwood.storage.atomic import Location
from liftwood.tables import Frame, Rows, count_rows, in_one_pass, reading, scan, source_files
from liftwood.tables.options import ReadOptions
from liftwood.tables.sources import source_patterns

_OPTIONS = ("progress", "escape_formulas", *(option.name for option in fields(ReadOptions)))
_SCANNED = re.compile(r"SCAN \[(.*?)(?:, \.\.\. \d+ other sources)?\]$", re.MULTILINE)

#: Makes the lazy output from the lazy input, and has the census filled as it runs.
Query = Callable[[pl.LazyFrame, Census], Frame]


class _Policy(Protocol):
    @property
    def model(self) -> Estimator[Any]: ...

    @property
    def assign(self) -> Callable[..., Frame]: ...

    def _reading(self, keep: list[str]) -> dict[str, Any]: ...

    def _assign(self, data: Rows, keep: Keep, census: Census, **options: Any) -> Frame: ...


def score_files(
    model: Estimator[Any] | _Policy,
    source: Rows,
    destination: Location,
    keep: Keep = (),
    **options: Any,
) -> Summary:
    """Stream a model's predictions, or a policy's arms, into a Parquet, CSV or Arrow file.

    The file appears whole or not at all. Unseen levels and drifted features give a warning.

    Args:
        options: `progress`, `escape_formulas`, those of `scan`, and for a policy those of
            `assign`, such as `budget`.
    """
    kept = arguments.names(keep)
    own = {name: options.pop(name) for name in list(options) if name not in _OPTIONS}
    if not isinstance(model, Estimator) and not hasattr(model, "_assign"):
        raise LiftwoodError(
            f"score_files takes a fitted model or a Policy, not {type(model).__name__}. "
            "Read a saved one with liftwood.load."
        )
    terms = () if isinstance(model, Estimator) else inspect.signature(model.assign).parameters
    if unknown := [name for name in own if name not in terms or name == "data"]:
        raise LiftwoodError(
            f"score_files takes no {quoted(unknown)} with this {type(model).__name__}. It takes "
            f"{', '.join(_OPTIONS)}, and with a Policy also the options of assign, such as budget."
        )

    def query(rows: pl.LazyFrame, census: Census) -> Frame:
        if isinstance(model, Estimator):
            return model._predict(rows, kept, census)
        return model._assign(rows, kept, census, **own)

    if isinstance(model, Estimator):
        scorer, options = model, options | {"keep": kept, "type_others": False}
    else:
        scorer, options = model.model, options | model._reading(kept)
    summary = write_scores(scorer, source, destination, query, **options)
    summary.warn()
    return summary


def write_scores(
    model: Estimator[Any],
    source: Rows,
    destination: Location,
    query: Query,
    *,
    keep: Keep = (),
    derived: Collection[str] = (),
    inputs: Iterable[Location] = (),
    progress: bool | None = None,
    escape_formulas: bool = True,
    **options: Any,
) -> Summary:
    """Read `source` as `model` would, and stream `query` of it into `destination`.

    `keep` columns are read as they were typed. `inputs` are further files not to overwrite, such
    as the model's own. `derived` features are worked out by the query, and need not be in the
    source. `options` are those of `scan`.
    """
    from liftwood.drift.marginals import drifted_features

    paths = source_files(source)
    output = Output(destination, [*paths, *inputs], escape_formulas)
    _refuse_input_folder(source, destination)
    show = None if progress is None else arguments.flag("progress", progress)
    kept = arguments.names(keep)
    reader = partial(scan, schema=model.schema_) if derived else model._read

    def read(files: Rows, prove_types: bool = True) -> pl.LazyFrame:
        return reader(files, keep=kept, prove_types=prove_types, **options).lazy()

    def write(prove_types: bool) -> Census:
        rows, census = read(source, prove_types), Census(counts_bins=True)
        scores = query(rows, census).lazy()
        if isinstance(source, pl.LazyFrame):
            _refuse_likely_input(source, model.features_, scores, destination)
        # Counting the rows of a user's own query could cost as much as running it.
        total = None if isinstance(source, pl.LazyFrame) else lambda: count_rows(rows)
        output.write(scores, total, show)
        return census

    with naming_the_file(paths, read, lambda it: query(it.lazy(), Census()), lambda: output.rows):
        census = in_one_pass(source, write)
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


def _refuse_input_folder(source: Rows, destination: Location) -> None:
    target = Path(destination).expanduser().resolve()
    for folder in source_patterns(source):
        if Path(os.path.expanduser(folder)).resolve() in target.parents:  # noqa: PTH111
            raise LiftwoodError(
                f"Cannot write {os.fspath(destination)!r}: it is inside {folder!r}, so it would "
                "become a part of that input. Choose a path outside it."
            )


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
