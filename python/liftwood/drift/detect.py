"""From two sets of rows, or a model and one set, to a `Drift`."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from liftwood import arguments
from liftwood.drift import findings
from liftwood.drift.classifier import CLASSIFIERS
from liftwood.drift.columns import Compared, infer_schema, strays
from liftwood.drift.findings import Note
from liftwood.drift.marginals import MIN_PSI, Counts, against_model
from liftwood.drift.pooled import Pooled, Settings
from liftwood.drift.result import Drift
from liftwood.drift.sampling import FEWEST_ROWS, Side
from liftwood.engine import BINS, Binning
from liftwood.errors import LiftwoodError, quoted
from liftwood.experiment import Experiment, roles
from liftwood.experiment.roles import Names
from liftwood.models.estimator import Estimator
from liftwood.tables import (
    Feature,
    Frame,
    Rows,
    Schema,
    in_one_pass,
    scan,
    shared_options,
    source_files,
)
from liftwood.tables.frames import column_types
from liftwood.tables.spelling import is_plain

_MOST_ROWS_A_SIDE = 50_000_000
_MIN_AUC = 0.55
_UNUSUAL_SHARE = 0.05


def detect_drift(
    reference: Experiment | Estimator[Any] | Rows,
    current: Experiment | Rows,
    *,
    features: Names | None = None,
    exclude: Names = (),
    categorical: Names = (),
    classifier: str | None = None,
    min_auc: float | None = None,
    min_psi: float = MIN_PSI,
    max_rows: int = 100_000,
    random_state: int = 0,
    n_jobs: int | None = None,
    **options: Any,
) -> Drift:
    """Whether the `current` rows differ from the `reference`, and in which features.

    Args:
        reference: Rows, an Experiment or a fitted model. The last two compare their features.
            A model holds no rows, so its features are compared one at a time, with no classifier.
        current: The new rows.
        features: The columns to compare, instead of all.
        exclude: Columns to leave out, such as the outcome.
        categorical: Columns to treat as categories whatever their type.
        classifier: "boosting" (the default), "forest" or "tree".
        min_auc: The least held-out AUC that counts as drift; by default 0.55.
        min_psi: The least population stability index at which one feature has drifted.
        max_rows: A larger side is sampled down to this, across its whole length.
        random_state: The seed. The same seed gives the same bits at any `n_jobs`.
        n_jobs: Threads. None or -1 uses every core.
        options: Those of `scan`, for whichever side is a file that takes them.
    """
    settings = Settings(
        arguments.choice("classifier", classifier or "boosting", CLASSIFIERS),
        arguments.whole_number("max_rows", max_rows, 10 * FEWEST_ROWS, _MOST_ROWS_A_SIDE),
        arguments.number("min_auc", _MIN_AUC if min_auc is None else min_auc, 0.5, 1),
        arguments.number("min_psi", min_psi, 0),
        arguments.seed(random_state),
        arguments.thread_count(n_jobs),
    )
    if not source_files(reference) and not source_files(current):
        scan(pl.DataFrame(), **options)  # Refuses any.
    # A policy stands for its model.
    inner = getattr(reference, "model", None)
    model = inner if isinstance(inner, Estimator) else reference
    of_reference, of_current = shared_options(options, reference, current)

    # The current rows are read only while they are compared, so one pass may do.
    def reader(prove_types: bool) -> Callable[[Schema], Side]:
        return partial(Side.of, "current", current, of_current | {"prove_types": prove_types})

    if not isinstance(model, Estimator):
        wanted = [features, exclude, categorical]
        before = Side.of("reference", model, of_reference | {"wanted": wanted})
        chosen = (features, exclude, categorical, settings)
        return in_one_pass(current, lambda proves: _between_rows(before, reader(proves), *chosen))
    unusable = {"classifier": classifier, "min_auc": min_auc, "categorical": categorical or None}
    if given := [f"{name}=" for name, value in unusable.items() if value is not None]:
        raise LiftwoodError(
            f"{', '.join(given)} needs the reference's rows, and a model holds only their bin "
            "counts. Give the training data as the reference, or leave that out."
        )
    return in_one_pass(
        current, lambda proves: _against_model(model, reader(proves), features, exclude, settings)
    )


def _between_rows(
    before: Side,
    read_current: Callable[[Schema], Side],
    features: Names | None,
    exclude: Names,
    categorical: Names,
    settings: Settings,
) -> Drift:
    experiment, types = before.experiment, column_types(before.source)
    own = types.names() if experiment is None or features is not None else experiment.features
    names = _chosen(before.source, own, features, exclude)
    nested = [name for name in names if not is_plain(types[name])]
    names = [name for name in names if name not in nested]
    categories = [*roles.choose_categorical(before.source, names, categorical, ())]
    categories += experiment.categorical if experiment else ()

    if not names:
        raise LiftwoodError(f"No column is left to compare, since {quoted(nested)} is nested.")
    reference_rows, places = before.draw(names, settings.max_rows, settings.seed)
    schema = infer_schema(reference_rows, categories)
    after = read_current(schema)
    current_rows, _ = after.draw(_shared(names, after), settings.max_rows, settings.seed)
    readable, notes = _readable(schema.features, types, current_rows)
    notes += [Note(name, f"not compared: it has type {types[name]}") for name in nested]
    pooled = Pooled.of(before, places, readable, (reference_rows, current_rows), settings)
    table, pooled, uncovered = findings.between_rows(pooled, reference_rows, notes)
    rows = (before.rows, after.rows), (len(places), current_rows.height)
    return Drift(table, *rows, pooled, uncovered)


def _against_model(
    model: Estimator[Any],
    read_current: Callable[[Schema], Side],
    features: Names | None,
    exclude: Names,
    settings: Settings,
) -> Drift:
    binning, expected = model.fitted_.predictor.binning, model.fitted_.bin_counts
    schema = binning.schema
    after = read_current(schema)
    # The model never compares its outcome, so to exclude that too does no harm.
    known = pl.DataFrame(schema=arguments.names([*schema.names, *column_types(after.source)]))
    listed = roles.listed_columns(known, "exclude", exclude, "excluded")
    exclude = [name for name in listed if name in schema.names]
    names = _chosen(pl.DataFrame(schema=schema.names), schema.names, features, exclude)
    rows, _ = after.draw(_shared(names, after), settings.max_rows, settings.seed)
    compared = [feature for feature in schema.features if feature.name in names]
    readable, notes = _readable(compared, {}, rows)
    observed, unseen = _bin_counts(binning, rows, readable, settings.threads)
    chosen = [schema.features.index(feature) for feature in readable]
    far = _strays(binning, expected, rows, readable)
    table = against_model(
        Schema(tuple(readable)), expected[chosen], observed[chosen], unseen, settings.min_psi, far
    )
    trained = int(expected[0].sum())
    return Drift(
        findings.against_model(table, notes), (trained, after.rows), (trained, rows.height)
    )


def _bin_counts(
    binning: Binning, rows: pl.DataFrame, readable: Sequence[Feature], threads: int
) -> tuple[Counts, dict[str, int]]:
    blank = pl.Series(dtype=pl.Null).extend_constant(None, rows.height)
    whole = pl.DataFrame(
        dict.fromkeys(binning.schema.names, blank)
        | {feature.name: rows.get_column(feature.name) for feature in readable}
    )
    matrix = binning.matrix(whole, rows.height, threads)
    counts = binning.bins.count(matrix, np.zeros(rows.height, np.uint8), 1, threads).reshape(
        -1, BINS
    )
    categories = Schema(tuple(feature for feature in readable if feature.is_category))
    return counts, categories.encode(whole).unseen


def _strays(
    binning: Binning, expected: Counts, rows: pl.DataFrame, readable: Sequence[Feature]
) -> dict[str, tuple[float, float]]:
    """A model knows only its bins' edges, so any row of an outer bin may have lain far out."""
    found: dict[str, tuple[float, float]] = {}
    features = binning.schema.features
    for feature, edges, counts in zip(features, binning.bins.edges(), expected, strict=True):
        if len(edges) > 1 and not feature.is_category and feature in readable:
            values = Compared(feature).values(rows.get_column(feature.name))
            below, above = strays(values, float(edges[0]), float(edges[-1]))
            far, outer = (below, counts[1]) if below > above else (above, counts[len(edges) + 1])
            if far and outer <= _UNUSUAL_SHARE * counts.sum():
                found[feature.name] = (float(outer), far)
    return found


def _chosen(source: Frame, own: list[str], features: Names | None, exclude: Names) -> list[str]:
    listed = (
        own if features is None else roles.listed_columns(source, "features", features, "feature")
    )
    excluded = roles.listed_columns(source, "exclude", exclude, "excluded")
    if not (names := [name for name in listed if name not in excluded]):
        raise LiftwoodError("No column is left to compare. Check features= and exclude=.")
    return names


def _shared(names: list[str], current: Side) -> list[str]:
    present = column_types(current.source)
    if not (shared := [name for name in names if name in present]):
        raise LiftwoodError(
            f"The two sides have no column in common: the reference has {quoted(names)}, and the "
            f"current data has {quoted(present) or 'none'}. Check the files, or rename columns."
        )
    return shared


def _readable(
    features: Sequence[Feature], types: Mapping[str, pl.DataType], rows: pl.DataFrame
) -> tuple[list[Feature], list[Note]]:
    """The features that the current rows can be read as, and notes on columns and types."""
    readable, notes, present = [], [], rows.schema
    for feature in features:
        name = feature.name
        if name not in present:
            notes.append(Note(name, "the column is missing", is_drift=True))
            continue
        values, was = rows.get_column(name), types.get(name)
        change = f"its type went from {was or feature.kind} to {values.dtype}"
        try:
            feature.check(values.dtype if values.null_count() < len(values) else pl.Null())
            feature.encode(values.head(0) if feature.is_category else values)
        except LiftwoodError:
            example = values.drop_nulls().head(1).to_list()[0]
            found = f"{change}, with values such as {str(example)[:40]!r}"
            notes.append(Note(name, found, is_drift=True))
            continue
        readable.append(feature)
        if was is not None and was.base_type() != values.dtype.base_type():
            notes.append(Note(name, change))
    return readable, notes
