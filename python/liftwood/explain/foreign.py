"""Another library's estimator: the columns and levels that it knows, and the form they go in."""

import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl

from liftwood.errors import LiftwoodError, quoted
from liftwood.experiment.columns import is_text
from liftwood.tables import operable, spell, spell_value

#: pandas' types, by the name of the column.
Kinds = Mapping[str, Any]


def fitted_names(estimator: Any, present: Collection[str] = ()) -> list[str]:
    """Its features as they are spelled among the `present` columns. An array's have no names."""
    names = [str(name) for name in getattr(estimator, "feature_names_in_", ())]
    if not hasattr(estimator, "booster_"):
        return names
    # LightGBM makes names up for an array, and writes spaces as underscores.
    if names == [f"Column_{at}" for at in range(len(names))]:
        return []
    spaced = {name.replace(" ", "_"): name for name in present}
    return [name if name in present else spaced.get(name, name) for name in names]


def pandas_kinds(*sources: object) -> Kinds | None:
    """Of the first source that is a pandas frame."""
    pandas: Any = sys.modules.get("pandas")
    frames: list[Any] = [it for it in sources if pandas and isinstance(it, pandas.DataFrame)]
    return {str(name): kind for name, kind in frames[0].dtypes.items()} if frames else None


def handed(rows: pl.DataFrame, receiver: Any, kinds: Kinds | None) -> Any:
    """The rows as they are, or as a pandas frame if there are `kinds` or the receiver needs one."""
    if kinds is None and (kinds := _lightgbm_kinds(rows, receiver)) is None:
        return rows
    columns = {
        name: _as_category(values, kinds[name])
        if hasattr(kinds.get(name), "categories")
        else values.to_numpy()
        for name, values in rows.to_dict().items()
    }
    return sys.modules["pandas"].DataFrame(columns)


def _lightgbm_kinds(rows: pl.DataFrame, receiver: Any) -> Kinds | None:
    """It takes categories from pandas alone, and remembers their levels but not their columns."""
    if not (levels := getattr(getattr(receiver, "booster_", None), "pandas_categorical", None)):
        return None
    import pandas

    texts = [values.name for values in rows if is_text(values)]
    if len(texts) != len(levels):
        raise LiftwoodError(
            f"It was fitted on {len(levels)} pandas categories, but the columns of text are "
            f"{quoted(texts) or 'none'}. Give those columns a categorical type."
        )
    return dict(zip(texts, map(pandas.CategoricalDtype, levels), strict=True))


def _as_category(values: pl.Series, kind: Any) -> Any:
    """Levels are matched by spelling, since polars holds a category of numbers as text."""
    pandas, texts = sys.modules["pandas"], operable(spell(values))
    levels = {spell_value(level): level for level in kind.categories}
    # A few rows may lack levels that the estimator knows, and those must not turn into gaps.
    others = pandas.Index([it for it in texts.drop_nulls().unique().sort() if it not in levels])
    typed = pandas.to_numeric(others) if kind.categories.dtype.kind in "iuf" else others
    levels |= zip(others, typed, strict=True)
    places = {text: place for place, text in enumerate(levels)}
    codes = texts.replace_strict(places, default=-1, return_dtype=pl.Int32).fill_null(-1)
    categories = list(levels.values()) if len(others) else kind.categories
    return pandas.Categorical.from_codes(codes.to_numpy(), categories, kind.ordered)


@contextmanager
def asking(failure: str) -> Iterator[None]:
    """Each library has its own errors for rows that it cannot take."""
    try:
        yield
    except (MemoryError, Warning):
        raise
    except Exception as error:
        cause = str(error).partition("\nStack trace")[0]
        raise LiftwoodError(f"{failure}: {cause}") from error


def unwrapped(model: Any) -> tuple[list[Any], Any]:
    """The transformers, and the estimator after them."""
    if hasattr(model, "best_estimator_"):
        return unwrapped(model.best_estimator_)
    if not getattr(model, "steps", None):
        return [], model
    later, last = unwrapped(model.steps[-1][1])
    return [step for _, step in model.steps[:-1] if hasattr(step, "transform")] + later, last


def parts_of(estimator: Any) -> Iterator[Any]:
    """It and, for a pipeline or a column transformer, all that it is made of."""
    yield estimator
    for _, part, *_ in [*getattr(estimator, "steps", ()), *getattr(estimator, "transformers_", ())]:
        yield from parts_of(part)


def encoder_levels(first: Any) -> dict[str | int, Any]:
    """The levels that its encoders know, by the column's name or place."""
    first = getattr(first, "_preprocessor", None) or first
    routes = getattr(first, "transformers_", [("", first, None)])
    levels: dict[str | int, Any] = {}
    for _, route, chosen in routes:
        for encoder in (part for part in parts_of(route) if hasattr(part, "categories_")):
            columns: Any = fitted_names(route) or range(len(encoder.categories_))
            if not fitted_names(route) and chosen is not None:
                columns = np.arange(first.n_features_in_)[chosen].ravel().tolist()
            if len(columns) == len(encoder.categories_):
                levels |= zip(columns, encoder.categories_, strict=True)
    return levels


def require_known_levels(
    feature: str, values: pl.Series, known: Collection[Any] | None, kinds: Kinds | None
) -> None:
    """If no encoder says which levels are `known`, a pandas category does."""
    if known is None:
        known = getattr((kinds or {}).get(feature), "categories", None)
    if known is not None:
        # NaN, which differs from itself, is no level.
        levels = [spell_value(it) for it in list(known) if it is not None and it == it]
        if found := [it for it in spell(values) if it is not None and it not in levels]:
            raise unknown_levels(feature, found, levels)


def unknown_levels(feature: str, found: Collection[Any], known: Collection[Any]) -> LiftwoodError:
    way_on = f"Choose from {quoted(known)}." if len(known) else "It was always missing."
    return LiftwoodError(
        f"The model never saw the level {quoted(found)} of {feature!r}, so it cannot say what that "
        f"would do. {way_on}"
    )
