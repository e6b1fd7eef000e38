"""What a policy earns on held-out rows at any budget, with each row's influence on that."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from liftwood.engine import Census, _core
from liftwood.errors import LiftwoodError, warn
from liftwood.evaluation.judge import is_fitted, refuse_training_rows, with_features_of
from liftwood.experiment import Experiment, shared_arms
from liftwood.experiment.columns import Floats
from liftwood.metrics import Estimate
from liftwood.metrics.inputs import require_experiment
from liftwood.metrics.intervals import Intervals
from liftwood.metrics.policy import Mean
from liftwood.metrics.robust import robust_scores
from liftwood.policy.pricing import Pricing
from liftwood.tables import collect, column

# The return on the last unit of a budget is measured over this share of it on either side.
_WINDOW = 0.2
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Allotment:
    """Who gets what. Tied rows share what is left, as they do in expectation under `assign`."""

    #: Arms x rows: each row's share in each arm.
    shares: Floats
    #: How `shares` change with one more unit of budget per row; None if the budget is not binding.
    margin: Floats | None
    budget: float | None


def judged_arms(model: Any, experiment: Experiment) -> list[str]:
    """Refuses training rows, and an experiment that asks another question."""
    require_experiment(experiment)
    if not is_fitted(model):
        raise LiftwoodError(
            f"This {type(model).__name__} has no provenance_, so nothing shows that these rows "
            "were held out from it. In fit, set self.provenance_ = experiment.provenance."
        )
    refuse_training_rows(model, experiment)
    arms = shared_arms(model.arms_, model.goal_, experiment)
    if (fitted := getattr(model, "outcome_", experiment.outcome)) != experiment.outcome:
        warn(
            f"The policy's value is for one unit of {fitted!r}, but these rows have the outcome "
            f"{experiment.outcome!r}. The profits are right only if the two are the same thing."
        )
    return arms


class HeldOut:
    """Predictions order the steps, and doubly robust scores measure them. Figures are per row."""

    def __init__(
        self, pricing: Pricing, experiment: Experiment, arms: list[str], level: float
    ) -> None:
        self.experiment, self.arms, self.intervals = experiment, arms, Intervals(experiment, level)
        frame, census = pricing.read(experiment), Census()
        self.rows = collect(frame.select(map(column, pricing.columns(frame))))
        market = pricing.market(self.rows, census).among([pricing.arms.index(arm) for arm in arms])
        census.warn()
        self.predicted = market.figures()
        self.spend = self.predicted.spend

        self.scores = robust_scores(with_features_of([pricing.model], experiment))
        self.weights = self.scores.weights / self.scores.weights.sum()
        #: Arms x rows, like the two after it.
        self.outcomes = self.scores.values[[experiment.arm_index(arm) for arm in arms]]
        rates = np.array(np.broadcast_arrays(*market.per_conversion))
        self.conversion_costs = rates * self.outcomes
        earned = market.value * self.outcomes - self.conversion_costs - self.predicted.fixed_cost
        self.profits = earned - earned[0]

        first, rows, sources, targets, slopes = _core.hull_steps(market)
        order, size = np.argsort(-slopes, kind="stable"), len(first)
        # Places in a flat array of arms x rows.
        self._first = first.astype(np.int64) * size + np.arange(size)
        self._sources, self._targets = (
            (codes.astype(np.int64) * size + rows)[order] for codes in (sources, targets)
        )
        spend = self.spend.ravel()
        self.least = self.average(spend[self._first])
        costs = self.weights[rows[order]] * (spend[self._targets] - spend[self._sources])
        #: The steps before each block of ties and after the last, and the spend that they add.
        self._ends = np.flatnonzero(np.diff(slopes[order], prepend=np.inf, append=0))
        self._added = np.append(0, costs.cumsum())[self._ends]
        #: What the policy spends with no budget.
        self.most = self.least + float(self._added[-1])

    def average(self, by_row: Floats) -> float:
        return float((self.weights * by_row).sum())

    def allot(self, budget: float | None) -> Allotment:
        if budget is None or budget >= self.most:
            return Allotment(self._shares(np.inf), None, budget)
        if budget < self.least * (1 - _ROUNDING):
            raise LiftwoodError(
                f"budget_per_row is {budget:g}, and even each row's cheapest arm costs "
                f"{self.least:.6g}. Raise it, or leave out the cost of the control."
            )
        spare = max(budget - self.least, 0)
        low, high = spare * (1 - _WINDOW), min(spare * (1 + _WINDOW), self._added[-1])
        margin = (self._shares(high) - self._shares(low)) / (high - low) if high > low else None
        return Allotment(self._shares(spare), margin, budget)

    def _shares(self, spare: float) -> Floats:
        block = int(np.searchsorted(self._added, spare, side="right"))
        bought = np.ones(self._ends[min(block, len(self._ends) - 1)])
        if block < len(self._ends):
            before, after = self._added[block - 1 : block + 1]
            bought[self._ends[block - 1] :] = (spare - before) / (after - before)
        shares = np.zeros(self.spend.size)
        shares[self._first] = 1
        # No two steps reach, or leave, the same arm of one row.
        shares[self._targets[: len(bought)]] += bought
        shares[self._sources[: len(bought)]] -= bought
        return shares.reshape(self.spend.shape)

    def under(self, allotment: Allotment, values: Floats) -> Mean:
        """The mean of `values`, which are arms x rows or arms x 1, under the policy."""
        mean = self.scores.mean((allotment.shares * values).sum(axis=0))
        if allotment.margin is None:
            return mean
        # Other rows would have put the cut-off elsewhere, so that they too spend just the budget.
        rate = self.average((allotment.margin * values).sum(axis=0))
        spent = self.scores.mean((allotment.shares * self.spend).sum(axis=0))
        return Mean(mean.value, mean.influences - rate * spent.influences)

    def expected(self, allotment: Allotment, values: Floats) -> float:
        return self.average((allotment.shares * values).sum(axis=0))

    @cached_property
    def _offers(self) -> "_Offers":
        mean, spend = self.scores.mean, self.spend
        arms = range(1, len(self.arms))
        return _Offers(
            mean(spend[0]), [(mean(self.profits[k]), mean(spend[k] - spend[0])) for k in arms]
        )

    @cached_property
    def _exact_offers(self) -> "_Offers":
        control, arms = self._offers
        exact = [(Mean.exact(gain.value), Mean.exact(cost.value)) for gain, cost in arms]
        return _Offers(Mean.exact(control.value), exact)

    def single_offers(self, budget: float | None) -> list[Mean]:
        """The profit of giving one arm to as many rows as the budget allows, picked at random."""
        return self._offers.singly(budget)

    def at_random(self, allotment: Allotment) -> Mean:
        """The profit of the policy's mix of arms, dealt at random, as far as the budget allows."""
        shares = (self.under(allotment, is_arm) for is_arm in np.eye(len(self.arms))[1:, :, None])
        return self._offers.mixed(shares, allotment.budget)

    def yardsticks(self, allotment: Allotment) -> tuple[float, float]:
        """The best of `single_offers`, and `at_random`, without their costly influences."""
        offers = self._exact_offers
        shares = (Mean.exact(self.average(share)) for share in allotment.shares[1:])
        best = max(mean.value for mean in offers.singly(allotment.budget))
        return best, offers.mixed(shares, allotment.budget).value

    def estimate(self, mean: Mean) -> Estimate:
        return self.intervals.from_influences(*mean)

    def difference(self, first: Mean, second: Mean) -> Estimate:
        """Paired on the same rows."""
        return self.estimate(first.less(snapped(second, first)))


class _Offers(NamedTuple):
    """What arms do when they are given without a model."""

    control_spend: Mean
    #: Each treated arm's profit and spend against the control, if everyone got it.
    arms: list[tuple[Mean, Mean]]

    def singly(self, budget: float | None) -> list[Mean]:
        return [self._scaled_to(budget, *arm) for arm in self.arms]

    def mixed(self, shares: Iterable[Mean], budget: float | None) -> Mean:
        profit = extra = Mean.exact(0.0)
        for share, (gain, cost) in zip(shares, self.arms, strict=True):
            profit, extra = profit.plus(share.times(gain)), extra.plus(share.times(cost))
        return self._scaled_to(budget, profit, extra)

    def _scaled_to(self, budget: float | None, profit: Mean, extra: Mean) -> Mean:
        if budget is None:
            return profit
        room = Mean(max(budget - self.control_spend.value, 0.0), -self.control_spend.influences)
        if extra.value <= room.value * (1 + _ROUNDING):
            return profit
        return profit.times(room.over(extra))


def snapped(mean: Mean, to: Mean) -> Mean:
    """Two ways to one policy differ by rounding, which must not pass for evidence."""
    gap, size = to.less(mean), abs(to.value) + np.abs(to.influences).sum()
    return to if abs(gap.value) + np.abs(gap.influences).sum() <= _ROUNDING * size else mean
