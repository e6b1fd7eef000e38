"""A model with prices: who gets which arm, and what that earns."""

import os
from collections.abc import Iterable
from typing import Any

from liftwood import arguments
from liftwood.engine import Census
from liftwood.errors import LiftwoodError
from liftwood.experiment import Experiment
from liftwood.models.base import Keep
from liftwood.policy.assignment import Assignment
from liftwood.policy.curve import BudgetCurve, read_budgets
from liftwood.policy.heldout import HeldOut, judged_arms
from liftwood.policy.population import resembling
from liftwood.policy.prices import Amount, Costs, Prices, money
from liftwood.policy.pricing import Pricing, require_model
from liftwood.policy.profit import PolicyEvaluation
from liftwood.policy.rules import Rules
from liftwood.policy.segments import Segments
from liftwood.tables import Frame, Rows, Schema

_MOST_SEGMENTS = 32


class Policy:
    """Gives each row the arm that earns most after costs, within a budget if there is one.

    Every amount is a number, or the name of a column that has one for each row.

    Args:
        model: A fitted uplift model.
        value: What one more unit of the outcome is worth. Below 0 if the goal is "min".
        cost: `{arm: amount}` for each row that gets the arm, or one amount for every treated arm.
            The control may be left out, and is then free.
        conversion_cost: In the same form, for each unit of the outcome among the rows that get
            the arm, also where they would have converted anyway. Arms that are left out pay none.
    """

    def __init__(
        self, model: Any, *, value: Amount, cost: Costs, conversion_cost: Costs | None = None
    ) -> None:
        self.model, self.value, self.cost = model, value, cost
        self.conversion_cost = conversion_cost
        self._pricing()

    def _pricing(self) -> Pricing:
        """Checked at each use, since the model may have been fitted again or a price changed."""
        model = self.model
        require_model(model)
        if getattr(model, "_predicts_taking", False):
            raise LiftwoodError(
                f"{type(model).__name__} predicts the effect of taking an offer, but a policy "
                "makes offers, and some are refused. Give it AutoUplift, fitted on the same rows."
            )
        arms = [str(arm) for arm in model.arms_]
        return Pricing(
            model, Prices.of(arms, model.goal_, self.value, self.cost, self.conversion_cost)
        )

    def assign(
        self,
        data: Experiment | Rows,
        *,
        budget: float | None = None,
        budget_per_row: float | None = None,
        keep: Keep = (),
        explore: float = 0.0,
        reasons: int = 0,
        details: bool | None = None,
        random_state: int = 0,
    ) -> Frame:
        """The `keep` columns and `arm`, in input order. Paths and LazyFrames give a LazyFrame.

        With a budget, a lazy input is read once now, and again when the result runs.

        Args:
            budget: The most that fixed costs and expected conversion costs may add up to.
            budget_per_row: Instead of `budget`: that amount times the number of rows.
            explore: The chance that a row gets one of all arms at random, within the budget.
                Adds `propensity_<arm>` for every arm, for `Experiment(propensity=...)`.
            reasons: Adds `runner_up`, and this many `reason_<n>` with `reason_<n>_profit`.
            details: Adds `expected_profit`, `expected_cost` and any `expected_conversion_cost`.
                By default they come with conversion costs, unless the policy explores.
            random_state: Seeds `explore`.
        """
        census = Census()
        arms = self._assign(
            data,
            keep,
            census,
            budget=budget,
            budget_per_row=budget_per_row,
            explore=explore,
            reasons=reasons,
            details=details,
            random_state=random_state,
        )
        census.warn()
        return arms

    def _assign(self, data: Experiment | Rows, keep: Keep, census: Census, **terms: Any) -> Frame:
        return Assignment(self._pricing(), data, keep, census, **terms).frame()

    def _reading(self, keep: Iterable[str] = ()) -> dict[str, Any]:
        return self._pricing().reading(keep)

    def evaluate(
        self,
        test: Experiment,
        budget_per_row: float | None = None,
        *,
        population: Experiment | Rows | None = None,
        level: float = 0.95,
    ) -> PolicyEvaluation:
        """Profit per row against nobody, the best single offer and random targeting.

        Rows that the model was fitted on are refused. With `population`, the held-out rows are
        reweighted to resemble it, which forecasts the profit on customers who have drifted.
        """
        budget, pricing, forecast = _per_row(budget_per_row), self._pricing(), None
        arms = judged_arms(self.model, test)
        if population is not None:
            test, forecast, _ = resembling(pricing, test, population)
        return PolicyEvaluation.of(HeldOut(pricing, test, arms, level), budget, forecast)

    def budget_curve(
        self, test: Experiment, budgets: Iterable[float] | None = None, *, level: float = 0.95
    ) -> BudgetCurve:
        """Held-out profit by budget per row: by default, up to all that the policy would spend."""
        listed = read_budgets(budgets)
        return BudgetCurve.of(self._held_out(test, level), listed)

    def segments(
        self,
        test: Experiment,
        budget_per_row: float | None = None,
        *,
        max_segments: int = 5,
        min_share: float = 0.05,
        level: float = 0.95,
    ) -> Segments:
        """A few rules on the features, each with its offers and its held-out effects and profit."""
        most = arguments.whole_number("max_segments", max_segments, 2, _MOST_SEGMENTS)
        least = arguments.number("min_share", min_share, 0, 0.5, "(]")
        budget, pricing = _per_row(budget_per_row), self._pricing()
        held = self._held_out(test, level)
        schema = getattr(self.model, "schema_", None) or Schema.infer(
            held.rows, getattr(self.model, "features_", None) or test.features
        )
        rules = Rules(schema, held.rows, held.predicted.profit[1:], held.weights, pricing.threads)
        return Segments.of(held, budget, rules.grow(most, least))

    def _held_out(self, test: Experiment, level: float) -> HeldOut:
        return HeldOut(self._pricing(), test, judged_arms(self.model, test), level)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the prices and the model to one file, whole or not at all, for `liftwood.load`."""
        from liftwood.storage import save

        save(self, path)

    def __repr__(self) -> str:
        paid = "" if self.conversion_cost is None else f", conversion_cost={self.conversion_cost!r}"
        return f"Policy({self.model!r}, value={self.value!r}, cost={self.cost!r}{paid})"


def _per_row(budget: float | None) -> float | None:
    return None if budget is None else money("budget_per_row", budget)
