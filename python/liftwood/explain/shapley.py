"""Each row's prediction, split among its features."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import polars as pl

from liftwood import arguments
from liftwood.engine import Census
from liftwood.engine.scoring import Scores
from liftwood.errors import LiftwoodError, quoted
from liftwood.experiment import Experiment
from liftwood.explain.contributions import contributions, is_linear, require_trees
from liftwood.explain.groups import Groups, Players
from liftwood.explain.quantities import Quantity, read
from liftwood.models.base import Keep
from liftwood.models.estimator import Estimator
from liftwood.tables import Column, Frame, Rows

_MOST_PAIRED = 150


def shap(
    model: Estimator[Any],
    data: Experiment | Rows,
    arm: object = None,
    groups: Groups = None,
    *,
    output: str | None = None,
    keep: Keep = (),
) -> Frame:
    """The `keep` columns, `base`, and a column for each feature or group, in input order.

    Base and contributions add up to the prediction, on its own scale and with the outcome's own
    sign. Paths and LazyFrames give a LazyFrame; everything else gives a DataFrame.

    Args:
        arm: Whose effect to explain, if there are several.
        groups: `{name: features}` to sum over, or "correlated" to find them in `data`.
        output: For an uplift model "uplift" (the default), or "outcome" under `arm`. For a
            classifier "probability" (the default) or "log_odds".
    """
    return Question.of(model, data, arm, groups, output, keep).answer()


def interactions(
    model: Estimator[Any],
    data: Experiment | Rows,
    arm: object = None,
    groups: Groups = None,
    *,
    output: str | None = None,
    keep: Keep = (),
) -> Frame:
    """Like `shap`, with what two features do only together moved to a column `a & b`.

    Each row still adds up to the prediction. The model must be one that `is_exact`.
    """
    return Question.of(model, data, arm, groups, output, keep, pairs=True).answer()


def is_exact(model: Estimator[Any], arm: object = None, *, output: str | None = None) -> bool:
    """Whether `shap` gives this model's Shapley values exactly: it is linear in its trees."""
    require_trees(model)
    quantity = Quantity.of(model, arm, output)
    return is_linear(quantity.predictor, quantity.weights)


@dataclass(frozen=True, eq=False)
class Question:
    """Checked arguments of `shap` or `interactions`."""

    rows: Frame
    keep: list[str]
    quantity: Quantity
    players: Players
    pairs: bool
    threads: int

    @classmethod
    def of(
        cls,
        model: Estimator[Any],
        data: Experiment | Rows,
        arm: object = None,
        groups: Groups = None,
        output: str | None = None,
        keep: Keep = (),
        pairs: bool = False,
    ) -> "Question":
        require_trees(model)
        quantity, kept = Quantity.of(model, arm, output), arguments.names(keep)
        if pairs and not is_linear(quantity.predictor, quantity.weights):
            raise LiftwoodError(
                f"Interactions need a model that is linear in its trees, and {quantity.name} of "
                f"this {type(model).__name__} is not. DRLearner, RLearner, UpliftTree and "
                "UpliftForest(criterion='euclidean') are, as are a classifier's log_odds."
            )
        rows = read(model, data, kept)
        players = Players.of(model.features_, groups, model, rows)
        if pairs and len(players.names) > _MOST_PAIRED:
            raise LiftwoodError(
                f"Interactions take at most {_MOST_PAIRED} features or groups, not "
                f"{len(players.names):,}. Put some together with groups=."
            )
        return cls(rows, kept, quantity, players, pairs, model._threads)

    @property
    def columns(self) -> list[str]:
        names = self.players.names
        paired = map(" & ".join, combinations(names, 2)) if self.pairs else ()
        return ["base", *names, *paired]

    def compute(self, columns: Sequence[Column], threads: int) -> Scores:
        quantity, places = self.quantity, self.players.places
        return contributions(
            quantity.predictor, columns, quantity.weights, threads, places, self.pairs
        )

    def answer(self, census: Census | None = None) -> Frame:
        """A lazy answer fills `census` only as it runs, so a warning is the caller's to give."""
        names, census = self.columns, census or Census()
        if clashing := [name for name, count in Counter(names).items() if count > 1]:
            raise LiftwoodError(
                f"Two columns of the result would be named {quoted(clashing)}. Rename the feature "
                "or group, as in groups={'new name': ['feature']}."
            )

        def present(parts: Scores) -> pl.DataFrame:
            return pl.DataFrame(dict(zip(names, parts, strict=True)))

        predictor = self.quantity.predictor
        frame = predictor.frame(self.rows, self.compute, present, self.keep, self.threads, census)
        census.warn()
        return frame
