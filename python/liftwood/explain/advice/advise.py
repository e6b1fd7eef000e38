"""The way in: checks what was asked, and advises eagerly or inside a lazy query."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from liftwood import arguments
from liftwood.engine import Census
from liftwood.errors import LiftwoodError, quoted
from liftwood.experiment import Experiment, rows_of
from liftwood.explain.advice.actions import TIMES, Action, Menu
from liftwood.explain.advice.adviser import COLUMNS, Adviser
from liftwood.explain.advice.aims import Wish, aim_of_boosting, aim_of_uplift
from liftwood.explain.advice.derived import Derived, roots_of
from liftwood.explain.advice.outside import OutsideClassifier
from liftwood.explain.advice.own import OwnModel
from liftwood.explain.advice.subject import Subject, refuse_unused
from liftwood.models.base import UpliftModel
from liftwood.models.boosted import Boosting
from liftwood.tables import Frame, Rows, column, reading, require_columns
from liftwood.tables.frames import column_types


def what_if(
    model: Any,
    data: Experiment | Rows,
    actions: Mapping[str, Action | Iterable[Any]],
    top: int = 2,
    *,
    derived: Mapping[str, pl.Expr] | None = None,
    when: str | None = None,
    min_gain: float = 0.0,
    caution: float = 2.0,
    keep: str | Iterable[str] = (),
    arm: object = None,
    of: str | None = None,
    goal: str | None = None,
    positive: object = None,
    reference: Rows | None = None,
    _census: Census | None = None,
) -> Frame:
    """Each row's best changes, leaving out those whose gain is within the model's noise.

    A gain is a change in a prediction, signed so that more is better. It is what the change would
    cause only if nothing outside the model drives both that feature and the outcome.

    Args:
        model: An uplift model, Liftwood's boosting, or a scikit-learn classifier or pipeline.
        data: Rows in any form. Paths and LazyFrames give a LazyFrame, which streams.
        actions: For each column that can be changed, its allowed values or an `Action`.
        top: The most changes for a row, each to another column.
        derived: Expressions for the features that follow from other columns, in order.
        when: "now" or "next time" considers only those actions. By default all.
        min_gain: What a gain must exceed after its cost.
        caution: How many times its noise a gain must exceed. At 0 nothing counts as noise.
        keep: Columns to copy into the result, such as an id.
        arm: For an uplift model. By default each row's best.
        of: For an uplift model: "uplift", the default, or "outcome".
        goal: "min" if less is better. An uplift model has its own.
        positive: The class whose probability counts. By default the second of two.
        reference: For a scikit-learn model, its training rows, without labels.

    Returns:
        A line for each change: `row` (from 0), `rank` (from 1), `feature`, `value` (as text),
        `gain`, `noise`, `joint_gain` (with the changes ranked above it), `cost`, `when` and the
        `keep` columns. A row without advice has no line.
    """
    top, kept = arguments.count("top", top), arguments.names(keep)
    min_gain, caution = (
        arguments.number("min_gain", min_gain, 0),
        arguments.number("caution", caution, 0),
    )
    if clashing := [name for name in kept if name in COLUMNS]:
        raise LiftwoodError(
            f"The keep column {quoted(clashing)} has the name of a column of advice. Rename it."
        )
    chosen, census = _chosen(actions), _census or Census()
    formulas = Derived(_mapping("derived", {} if derived is None else derived))
    subject = _subject(model, Wish(arm, of, goal, positive), reference, census)
    source = rows_of(data)
    frame, features = subject.read(source, kept, formulas.names)
    frame = _narrowed(frame, features, chosen, formulas, kept)
    completed = formulas.added_to(subject.parsed(pl.DataFrame(schema=column_types(frame))))
    subject.check_types(completed if formulas.names else frame)
    types = completed.schema
    menus = [Menu(name, action, types[name], subject.parsed) for name, action in chosen.items()]
    for menu in menus:
        if menu.feature in features and not menu.has_steps:
            subject.check_values(menu.feature, menu.given)
        elif menu.feature in features and subject.is_category(menu.feature):
            raise LiftwoodError(
                f"The model knows {menu.feature!r} as a category, so a step could lead to a level "
                "that it never saw. List its values instead."
            )
        _check_condition(menu, completed)
    menus = _due(menus, when)
    if caution:
        menus = [it for it in menus if _may_matter(it, subject, features, formulas)] or menus[:1]
    adviser = Adviser(subject, features, menus, formulas, top, caution, min_gain, kept)
    if isinstance(frame, pl.LazyFrame):
        return _lazily(adviser, frame)
    advice = adviser.advise(frame, pl.int_range(frame.height, eager=True), subject.threads)
    census.warn()
    return advice


def _mapping(name: str, given: object) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise LiftwoodError(f"{name} must be a dict by the name of a column, not {given!r}.")
    return {str(key): value for key, value in given.items()}


def _chosen(actions: object) -> dict[str, Action]:
    given = _mapping("actions", actions)
    if not given:
        raise LiftwoodError("actions is empty. Name a feature and its allowed values.")
    return {name: it if isinstance(it, Action) else Action(it) for name, it in given.items()}


def _subject(model: Any, wish: Wish, reference: Rows | None, census: Census) -> Subject:
    if not isinstance(model, Boosting | UpliftModel):
        return OutsideClassifier(model, wish, reference)
    refuse_unused("a Liftwood model, which knows its training rows' spread", reference=reference)
    if isinstance(model, Boosting):
        return OwnModel(model, aim_of_boosting(model, wish), census)
    return OwnModel(model, aim_of_uplift(model, wish), census)


def _narrowed(
    frame: Frame, features: list[str], actions: dict[str, Action], derived: Derived, keep: list[str]
) -> Frame:
    """Only the columns that advice reads."""
    derived.require_used(features)
    levers = derived.sources(features)
    if found := [name for name in actions if name in derived.names]:
        raise LiftwoodError(f"{quoted(found)} is derived, so act on the columns that it reads.")
    if found := [name for name in actions if name not in levers]:
        raise LiftwoodError(
            f"The model does not read {quoted(found)}, so changing it would do nothing. "
            f"Choose from {quoted(levers)}."
        )
    conditions = [
        root
        for name, action in actions.items()
        if action.where is not None
        for root in roots_of(action.where, f"where for {name!r}")
    ]
    require_columns(frame, levers, "feature")
    require_columns(frame, derived.sources(conditions), "where")
    require_columns(frame, keep, "keep")
    names = dict.fromkeys([*derived.sources([*features, *conditions]), *keep])
    if isinstance(frame, pl.DataFrame):
        return pl.DataFrame({name: frame.get_column(name) for name in names})
    return frame.select(map(column, names))


def _check_condition(menu: Menu, frame: pl.DataFrame) -> None:
    if menu.where is not None:
        (dtype,) = column_types(frame.lazy().select(menu.where)).dtypes()
        if dtype != pl.Boolean:
            raise LiftwoodError(f"where for {menu.feature!r} must be true or false, not {dtype}.")


def _due(menus: list[Menu], when: str | None) -> list[Menu]:
    if when is None:
        return menus
    arguments.choice("when", when, TIMES)
    if due := [menu for menu in menus if menu.when == when]:
        return due
    raise LiftwoodError(f"No action has when={when!r}. Mark some with Action(..., when={when!r}).")


def _may_matter(menu: Menu, subject: Subject, features: list[str], derived: Derived) -> bool:
    """An action that could only ever give noise need not be scored."""
    touched = [menu.feature, *derived.following(menu.feature).names]
    return any(subject.may_matter(name) for name in touched if name in features)


def _lazily(adviser: Adviser, frame: pl.LazyFrame) -> pl.LazyFrame:
    types = column_types(frame)
    index = "_" * (1 + max(map(len, types)))

    def advise(rows: pl.DataFrame) -> pl.DataFrame:
        # polars already runs a batch on each core.
        return adviser.advise(rows, rows.get_column(index), 1)

    with reading():
        numbered = frame.with_row_index(index)
        return numbered.map_batches(advise, schema=adviser.schema(types), streamable=True)
