"""scikit-learn classifiers under changes."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import polars as pl

from liftwood.engine.bins import sample
from liftwood.engine.scoring import Scores
from liftwood.errors import LiftwoodError, quoted, warn
from liftwood.experiment.sources import count_rows
from liftwood.explain.advice.aims import Wish
from liftwood.explain.advice.noise import NEIGHBOURHOOD, Codes, Noise, Shift, Variances
from liftwood.explain.advice.recall import Recalled, recall, recall_rows, worth_of_a_row
from liftwood.explain.advice.subject import Change, refuse_unused
from liftwood.explain.foreign import (
    Kinds,
    asking,
    encoder_levels,
    fitted_names,
    handed,
    pandas_kinds,
    require_known_levels,
    unwrapped,
)
from liftwood.tables import (
    Frame,
    Rows,
    collect,
    operable,
    require_columns,
    scan,
    spell,
)
from liftwood.tables.frames import column_types

# For an estimator that does not say. Any other than a linear one is noisier than its rows imply.
_ASSUMED_ROWS, _MOST_ROWS_UNPROBED = 20_000, 5_000
_MOST_REFERENCE_ROWS = 20_000


class OutsideClassifier:
    """Noise is judged on the columns that the last step reads, since that step remembers."""

    threads = 1  # The estimator has its own.

    def __init__(self, model: Any, wish: Wish, reference: Rows | None) -> None:
        self._name, (self._steps, self._last) = type(model).__name__, unwrapped(model)
        self.of_chances = hasattr(self._last, "predict_proba")
        can_score = self.of_chances or hasattr(self._last, "decision_function")
        if not can_score or not hasattr(self._last, "classes_"):
            raise LiftwoodError(
                "what_if needs a fitted Liftwood model or a fitted scikit-learn classifier, and "
                f"this {self._name} is neither. For an amount, fit a BoostedRegressor."
            )
        if np.ndim(self._last.classes_[0]):
            raise LiftwoodError(f"This {self._name} predicts several targets. Fit it on one.")
        refuse_unused(f"a {self._name}", arm=wish.arm, of=wish.of)
        self._class, self._sign = wish.place_among(list(self._last.classes_)), wish.sign
        self._first, self._reference = [*self._steps, self._last][0], reference
        self.width = int(getattr(self._last, "n_features_in_", 1))
        self.error = 1.0
        self._features: list[str] = []
        self._levels = encoder_levels(self._first)
        #: The types of a pandas frame's columns, if the rows or the reference came as one.
        self._kinds: Kinds | None = None
        self._recalled = Recalled()
        self._noise: Noise | None = None

    def read(self, data: Rows, keep: list[str], derived: list[str]) -> tuple[Frame, list[str]]:
        frame = scan(data, keep=keep)
        self._kinds = pandas_kinds(data, self._reference)
        names = fitted_names(self._first, [*column_types(frame), *derived])
        self._features = names or self._in_order(frame, keep, derived)
        return frame, self._features

    def parsed(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows

    def check_types(self, frame: Frame) -> None:
        require_columns(frame, self._features, "feature")
        self._recalled = self._recall()
        rows, sketches = self._recalled.rows, self._recalled.sketches
        is_linear = hasattr(self._last, "coef_")
        if not rows or (sketches is None and not is_linear):
            rows = _ASSUMED_ROWS if is_linear else min(rows or np.inf, _MOST_ROWS_UNPROBED)
            self._warn_of_guess(rows)
        rows *= worth_of_a_row(self._last)
        self.error = float(rows**-0.5)
        if sketches is not None:
            spreads = [sketch.spread for sketch in sketches]
            self._noise = Noise(lambda: spreads, self._probe, rows, self.error, self.of_chances, {})

    def is_category(self, feature: str) -> bool:
        return self._known_levels(feature) is not None

    def check_values(self, feature: str, values: pl.Series) -> None:
        require_known_levels(feature, values, self._known_levels(feature), self._kinds)

    def may_matter(self, feature: str) -> bool:
        return True  # Only transforming rows shows which columns it reaches.

    def score(self, rows: pl.DataFrame) -> Scores:
        return self._predict(self._transformed(rows))

    def sweep(
        self, rows: pl.DataFrame, changes: Sequence[Change]
    ) -> tuple[Scores, list[Variances]]:
        inputs = self._transformed(rows)
        scores, variances, before = [self._predict(inputs)], [], collect(scan(inputs))
        for change in changes:
            own = np.empty((change.options, rows.height), dtype=np.float32)
            for option in range(change.options):
                inputs = self._transformed(_changed(rows, change, option))
                scores.append(self._predict(inputs))
                own[option] = self._variances(before, collect(scan(inputs)))
            variances.append(own)
        return np.array(scores), variances

    def _known_levels(self, feature: str) -> Any:
        return self._levels.get(feature, self._levels.get(self._features.index(feature)))

    def _in_order(self, frame: Frame, keep: list[str], derived: list[str]) -> list[str]:
        """The features of a model that was fitted on an array."""
        present = list(dict.fromkeys([*frame.collect_schema(), *derived]))
        width = getattr(self._first, "n_features_in_", len(present))
        numbered = [f"x{place}" for place in range(width)]
        for names in (present, [name for name in present if name not in keep]):
            if len(names) == width:
                return numbered if set(names) == set(numbered) else names
        raise LiftwoodError(
            f"This {self._name} was fitted on {width} columns without names, but the data has "
            f"{quoted(present)}. Give it those columns, in the same order, and any others in keep=."
        )

    def _recall(self) -> Recalled:
        if self._reference is None:
            return recall(self._steps, self._last)
        frame = scan(self._reference)
        require_columns(frame, self._features, "feature")
        if not (total := count_rows(frame)):
            raise LiftwoodError("reference= has no rows. Give the rows that the model learnt from.")
        rows, _ = sample(frame, self._features, total, _MOST_REFERENCE_ROWS)
        return recall_rows(self._transformed(rows), total)

    def _warn_of_guess(self, rows: float) -> None:
        warn(
            f"This {self._name} keeps too little of its training rows to show its noise, so it is "
            f"taken to be as precise as a linear model of {rows:,.0f} rows. Pass its training "
            "rows, without labels, as reference=."
        )

    def _variances(self, before: pl.DataFrame, after: pl.DataFrame) -> Variances | float:
        if self._noise is None or self._recalled.sketches is None:
            return 2 / NEIGHBOURHOOD
        shifts: list[Shift] = []
        for at, (sketch, old, new) in enumerate(
            zip(self._recalled.sketches, before, after, strict=True)
        ):
            if old.dtype != new.dtype and not (old.dtype.is_numeric() and new.dtype.is_numeric()):
                old, new = spell(old), spell(new)
            if (differs := operable(old).ne_missing(operable(new))).any():
                shifts.append((at, sketch.codes(old), sketch.codes(new), differs.to_numpy()))
        return self._noise.variances(shifts)

    def _probe(self, probes: Codes, column: int, codes: Codes) -> Scores:
        stacked = np.tile(probes, (len(codes), 1))
        stacked[:, column] = codes.ravel()
        names = fitted_names(self._last, self._features) or [
            f"x{at}" for at in range(probes.shape[1])
        ]
        columns = zip(names, self._recalled.sketches or (), stacked.T, strict=True)
        rows = pl.DataFrame({name: it.values.gather(own - 1) for name, it, own in columns})
        return self._predict(self._handed(rows, self._last)).reshape(codes.shape)

    def _handed(self, rows: pl.DataFrame, receiver: Any) -> Any:
        """The rows in the form that the estimator was most likely fitted on."""
        if not fitted_names(receiver):
            return rows.to_numpy()
        is_raw = receiver is self._first or self._kinds is None
        return handed(rows, receiver, self._kinds if is_raw else {})

    def _transformed(self, rows: pl.DataFrame) -> Any:
        features = pl.DataFrame({name: rows.get_column(name) for name in self._features})
        with self._asking():
            inputs = self._handed(features, self._first)
            for step in self._steps:
                inputs = step.transform(inputs)
        return inputs

    def _predict(self, inputs: Any) -> Scores:
        with self._asking():
            method = self._last.predict_proba if self.of_chances else self._last.decision_function
            scores = np.asarray(method(inputs), dtype=np.float64)
        if self.of_chances and not (np.abs(scores - 0.5) < 0.5001).all():
            raise LiftwoodError(
                f"The predict_proba of this {self._name} gives numbers outside 0 to 1. Fit it with "
                "an objective that gives probabilities."
            )
        scores = (np.column_stack([-scores, scores]) if scores.ndim == 1 else scores)[
            :, self._class
        ]
        return scores if self._sign > 0 else self.of_chances - scores

    def _asking(self) -> AbstractContextManager[None]:
        return asking(f"The {self._name} refused the rows or an action's value")


def _changed(rows: pl.DataFrame, change: Change, option: int) -> pl.DataFrame:
    columns = rows.to_dict()
    for name, values in change.columns.items():
        each = len(values) // change.options
        own = operable(values).slice(option * each, each)
        columns[name] = own if each == rows.height else own.new_from_index(0, rows.height)
    return pl.DataFrame(columns)
