"""One uplift tree, for people to read."""

from dataclasses import dataclass, replace
from typing import Any, Self

import polars as pl

from liftwood import arguments
from liftwood.engine import Predictor
from liftwood.engine.formula import outputs_of
from liftwood.errors import LiftwoodError
from liftwood.experiment import Experiment
from liftwood.models import pruning, rules
from liftwood.models.estimator import or_default
from liftwood.models.grown import GrownModel


@dataclass(repr=False, eq=False)
class UpliftTree(GrownModel):
    """One tree, grown on all rows. It prints as rules, and can be pruned.

    It takes the arguments of `UpliftForest`, less those about sampling many trees.
    Its `min_child_share` is 0 by default.
    """

    criterion: str = "causal"
    max_depth: int | None = 3
    min_samples_leaf: int = 100
    max_features: int | float | str | None = None

    def _sampling(self) -> dict[str, Any]:
        return {}

    def prune(self, validation: Experiment, *, by: str | None = None) -> Self:
        """Undo the splits that do not hold up on other rows. The tree changes in place.

        Args:
            validation: Rows that the tree was not fitted on. They count as training rows from now.
            by: "effect" keeps a split if it lowers the squared error of the effects. "decision"
                keeps it only if it leads to better choices of arm, and is the default for "cts".
        """
        default = "decision" if self.criterion == "cts" else "effect"
        by = arguments.choice("by", or_default(by, default), ("effect", "decision"))
        if not isinstance(validation, Experiment):
            raise LiftwoodError(
                f"prune needs an Experiment, not a {type(validation).__name__}. "
                "Set validation rows aside with experiment.split."
            )
        fitted = self.fitted_
        ensemble = pruning.pruned(fitted, validation, by, self._threads)
        self._fitted = replace(
            fitted,
            predictor=Predictor.of(fitted.predictor.binning, outputs_of(ensemble)),
            provenance=fitted.provenance.including(validation.provenance),
            evaluation=None,
        )
        return self

    def rules(self) -> pl.DataFrame:
        """A row for each leaf: `rule`, `rows`, `outcome_<control>` and each `uplift_<arm>`."""
        return rules.leaf_table(self.fitted_)

    def plot(self, **options: Any) -> Any:
        """A matplotlib figure of the tree, down to `max_depth=` (4). It needs the `plot` extra."""
        from liftwood.reporting.plots import plot

        return plot(self, None, **options)

    def __str__(self) -> str:
        return repr(self) if self._fitted is None else rules.as_text(self._fitted)
