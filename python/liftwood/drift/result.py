"""What `detect_drift` found, and the remedies that follow from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from liftwood import arguments
from liftwood.drift.matching import CALIPER
from liftwood.drift.odds import Odds
from liftwood.drift.pooled import Pooled
from liftwood.drift.stable import StableFeatures, stable_features
from liftwood.drift.validation import ValidationSplit, validation_split
from liftwood.drift.weighting import Weights, weights_of
from liftwood.errors import LiftwoodError, quoted, warn
from liftwood.evaluation.display import Block, Grid, Prose, Result
from liftwood.metrics import Estimate

_FEWEST_SHOWN, _MOST_SHOWN = 5, 20
_POOR_COVER = 0.1
_FORMS = {
    "gain_share": ("gain", ".0%"),
    "psi": ("PSI", ".3f"),
    "std_difference": ("std diff", "+z.2f"),
    "null_change": ("nulls", "+z.1%"),
    "unseen_share": ("unseen", ".1%"),
}


@dataclass(frozen=True, repr=False, eq=False)
class Drift(Result):
    """How the current rows differ from the reference."""

    #: A row for each `feature`, worst first.
    features: pl.DataFrame
    #: Of the reference and of the current data: all rows, and those that were compared.
    rows: tuple[int, int]
    rows_used: tuple[int, int]
    #: None if the reference was a model.
    _pooled: Pooled | None = None
    #: The features, other than ids and times, on which the two sides hardly meet.
    _disjoint: Sequence[str] = ()

    @property
    def drifted(self) -> bool:
        """Whether a feature has drifted, or the classifier tells the two sides apart."""
        return bool(self.features["drifted"].any()) or self._told_apart

    @property
    def auc(self) -> Estimate | None:
        """On held-out rows, without the features that were set aside; 0.5 means no difference."""
        return self._pooled.contest.auc if self._pooled and self._pooled.names else None

    @property
    def verdict(self) -> str:
        """One paragraph in plain words."""
        names = self.features.filter("drifted")["feature"].to_list()
        if names:
            return f"Drift in {len(names):,} of {self.features.height:,} features: {quoted(names)}."
        if self.drifted:
            return (
                "Drift: a classifier tells the two sides apart, though no one feature stands out."
            )
        return "No drift that is both clear and large enough to matter."

    def stable_features(
        self, *, max_auc: float | None = None, most_dropped: float = 0.1
    ) -> StableFeatures:
        """The features that are left when the worst are dropped, round by round, until no drift is.

        With `max_auc` it stops at that AUC instead. A round drops up to the share `most_dropped`
        of the features, and at least one.
        """
        limit = None if max_auc is None else arguments.number("max_auc", max_auc, 0.5, 1)
        share = arguments.number("most_dropped", most_dropped, 0, 1)
        pooled = self._rows_for("stable_features")
        return stable_features(pooled, self.features, self._disjoint, limit, share)

    def validation_split(self, share: float = 0.2, *, caliper: float = CALIPER) -> ValidationSplit:
        """Holds out up to `share` of the reference: the rows that best match the current ones.

        `caliper` is the widest gap in a match, in standard deviations of the log-odds.
        """
        wanted = arguments.number("share", share, 0, 1, "()")
        width = arguments.number("caliper", caliper, 0, ends="(]")
        pooled = self._rows_for("validation_split")
        split = validation_split(pooled, self._odds, wanted, width)
        self._warn_of_disjoint("Matching")
        return split

    def weights(self, *, trim: float | None = None) -> Weights:
        """A weight for each reference row, for `weight=`. It includes any that the row had.

        `trim` is the quantile at which they are capped. By default the cap is the larger of the
        99th percentile and a quarter of the root of the number of rows.
        """
        quantile = None if trim is None else arguments.number("trim", trim, 0.5, 1)
        weights = weights_of(self._odds, self._rows_for("weights").reference.weights, quantile)
        if self._warn_of_disjoint("Weighting"):
            weights.uncovered_share = 1.0
        elif weights.uncovered_share > _POOR_COVER:
            warn(
                f"About {weights.uncovered_share:.0%} of the current rows have too few "
                "counterparts in the reference, so the weights correct only part of the drift."
            )
        return weights

    def to_dict(self) -> dict[str, Any]:
        sides = ("reference", "current")
        return {
            "drifted": self.drifted,
            "verdict": self.verdict,
            "auc": self.auc and self.auc.to_dict(),
            "rows": dict(zip(sides, self.rows, strict=True)),
            "rows_used": dict(zip(sides, self.rows_used, strict=True)),
            "features": self.features.to_dicts(),
        }

    @property
    def _told_apart(self) -> bool:
        pooled = self._pooled
        return bool(pooled and pooled.names and pooled.contest.exceeds(pooled.settings.min_auc))

    @cached_property
    def _odds(self) -> Odds:
        if not (pooled := self._rows_for("Weighting or matching")).names:
            raise LiftwoodError(
                "No feature is left to weight or match on: each is missing, or tells the two "
                "sides apart alone."
            )
        return Odds.of(pooled.focused)

    def _rows_for(self, remedy: str) -> Pooled:
        if self._pooled is None:
            raise LiftwoodError(
                f"{remedy} needs the reference's rows, and a model holds only their bin counts. "
                "Give the training data to detect_drift."
            )
        return self._pooled

    def _warn_of_disjoint(self, remedy: str) -> bool:
        if self._disjoint:
            warn(
                f"The two sides hardly meet on {quoted(self._disjoint)}. {remedy} cannot mend "
                "that, and goes by the other features. Check how it is computed, or drop it."
            )
        return bool(self._disjoint)

    def _blocks(self) -> list[Block]:
        counted = [
            f"{used:,}" + (f" of {rows:,}" if used < rows else "")
            for rows, used in zip(self.rows, self.rows_used, strict=True)
        ]
        method = f"Compared {counted[0]} reference rows with {counted[1]} current ones"
        if self._pooled is None:
            method += ", a feature at a time, by the model's bin counts."
        elif self.auc is None:
            method += "."
        else:
            method += f". A classifier's held-out AUC is {self.auc}; 0.5 means no difference."
        return [Prose(self.verdict), Prose(method), *self._feature_blocks()]

    def _feature_blocks(self) -> list[Block]:
        table = self.features
        is_shown = (pl.int_range(pl.len()) < _FEWEST_SHOWN) | pl.col("finding").is_not_null()
        shown = table.filter(is_shown).head(_MOST_SHOWN).to_dicts()
        keys = [key for key in _FORMS if table[key].null_count() < table.height]
        rows = [
            [
                row["feature"],
                *("" if row[k] is None else format(row[k], _FORMS[k][1]) for k in keys),
            ]
            for row in shown
        ]
        blocks: list[Block] = [Grid(["feature", *(_FORMS[key][0] for key in keys)], rows)]
        if hidden := table.height - len(shown):
            blocks.append(f"And {hidden:,} more, in .features.")
        if found := [(row["feature"], row["finding"]) for row in shown if row["finding"]]:
            blocks.append(Grid(("feature", "finding"), found, left=2))
        return blocks
