"""One report on a model or a policy, verdict first."""

import copy
import os
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

from liftwood.drift import Drift, detect_drift
from liftwood.errors import LiftwoodError, warn
from liftwood.evaluation import Comparison, Evaluation, evaluate
from liftwood.evaluation.display import Block, Prose, Result
from liftwood.evaluation.judge import with_features_of
from liftwood.evaluation.soundness import Soundness
from liftwood.experiment import Experiment
from liftwood.metrics.inputs import require_experiment
from liftwood.models import UpliftModel
from liftwood.policy import Policy
from liftwood.policy.curve import BudgetCurve
from liftwood.policy.population import drift_for, resembling
from liftwood.policy.profit import PolicyEvaluation
from liftwood.policy.segments import Segments
from liftwood.reporting import sections
from liftwood.reporting.drivers import Drivers
from liftwood.reporting.page import NO_CHARTS, Opening, Section, page
from liftwood.reporting.plots import can_plot, plot
from liftwood.storage.atomic import Location, replacing, writable
from liftwood.tables import Rows

_ENDINGS = (".html", ".htm")


@dataclass(frozen=True, repr=False, eq=False)
class Report(Result):
    """The results behind the page. Those that its inputs did not allow are None."""

    title: str
    evaluation: Evaluation
    soundness: Soundness | None = None
    profit: PolicyEvaluation | None = None
    budget_curve: BudgetCurve | None = None
    segments: Segments | None = None
    drift: Drift | None = None
    comparison: Comparison | None = None
    drivers: Drivers | None = None

    @property
    def verdict(self) -> str:
        """The page's opening, in plain words."""
        return " ".join([f"{self._opening.headline}.", *self._opening.sentences])

    @cached_property
    def html(self) -> str:
        """The whole page, which loads nothing and runs nothing."""
        found = self.evaluation
        footer = (
            f"Measured on {found.rows:,} people whom the model had not seen. A plausible range is "
            f"a {found.level * 100:g}% confidence interval, and a row is one person."
        )
        return page(self.title, self._opening, list(self._sections()), footer)

    def save(self, path: Location) -> None:
        """Write the page, whole or not at all."""
        check_destination(path)
        with replacing(path) as draft:
            draft.write_bytes(self.html.encode(errors="replace"))
        if not can_plot():
            warn(NO_CHARTS)

    def plot(self, kind: str | None = None, **options: Any) -> Any:
        """A plot of the evaluation. The other results have their own."""
        return plot(self.evaluation, kind, **options)

    def to_dict(self) -> dict[str, Any]:
        parts = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        summary = {"title": self.title, "verdict": self.verdict}
        return summary | {name: part.to_dict() for name, part in parts.items() if part is not None}

    @cached_property
    def _opening(self) -> Opening:
        profit = self.profit
        plain = (
            sections.opening_of_policy(profit) if profit else sections.opening_of(self.evaluation)
        )
        return sections.with_warnings(plain, self.evaluation.is_thin, self.soundness, self.drift)

    def _sections(self) -> Iterator[Section]:
        if self.profit and self.segments and self.budget_curve and self._opening.cards:
            yield sections.whom_to_treat(self.profit, self.segments)
            yield sections.budgets(self.budget_curve)
        yield sections.offers_for_everyone(self.evaluation)
        yield sections.ranking(self.evaluation)
        if self.drivers:
            yield self.drivers.section()
        if self.comparison:
            yield sections.rivals(self.comparison)
        if self.drift:
            yield sections.newcomers(self.drift)
        if self.soundness:
            yield sections.trust(self.soundness)

    def _blocks(self) -> list[Block]:
        opening = self._opening
        cards = (f"{card.figure} {card.meaning} ({card.range})." for card in opening.cards)
        return [f"{opening.headline}.", *map(Prose, [*opening.sentences, *cards])]

    def _repr_html_(self) -> str:
        """In a frame, so that the page's style stays out of the notebook."""
        size = 'style="width:100%;height:40rem;border:0"'
        return f'<iframe sandbox {size} srcdoc="{escape(self.html)}"></iframe>'


def report(
    model: UpliftModel | Policy,
    test: Experiment | None = None,
    path: Location | None = None,
    *,
    budget_per_row: float | None = None,
    population: Experiment | Rows | None = None,
    comparison: Comparison | None = None,
    title: str | None = None,
    level: float | None = None,
) -> Report:
    """A report that a marketing manager can read, as one self-contained HTML file.

    Args:
        model: A fitted uplift model, or a Policy, which adds profit, budgets and segments.
        test: Held-out rows. Without them, the evaluation that `liftwood fit` kept in the model.
        path: Where to write the page. Otherwise use `.save` or `.html`.
        budget_per_row: The policy's budget.
        population: The customers to be scored next. Adds drift, and makes a policy's profit,
            budgets and segments a forecast for them.
        comparison: What `compare` found, for a section on other models.
        title: The page's title.
        level: Of the intervals; by default 0.95.
    """
    if path is not None:
        check_destination(path)
    policy = model if isinstance(model, Policy) else None
    fitted: UpliftModel = model.model if isinstance(model, Policy) else model
    if budget_per_row is not None and policy is None:
        raise LiftwoodError("budget_per_row= needs prices. Give a Policy instead of its model.")
    if comparison is not None and not isinstance(comparison, Comparison):
        raise LiftwoodError(
            f"comparison= takes what compare returns, not {type(comparison).__name__}."
        )
    parts: dict[str, Any] = {"comparison": comparison}
    if test is None:
        evaluation = _kept_evaluation(fitted, policy is not None, level)
        if population is not None:
            parts["drift"] = detect_drift(fitted, population)
    else:
        level = 0.95 if level is None else level
        require_experiment(test)
        test = with_features_of([fitted], test)
        parts["soundness"] = test.check()
        if not parts["soundness"].is_sound:
            test = _at_face_value(test)
        evaluation = evaluate(fitted, test, level=level)
        parts["drivers"] = Drivers.of(fitted, test, level)
        if policy:
            parts |= _priced(policy, test, population, budget_per_row, level)
        elif population is not None:
            parts["drift"] = drift_for(fitted, test, population)
    found = Report(str(title or f"Whom to treat, for {evaluation.outcome}"), evaluation, **parts)
    if path is not None:
        found.save(path)
    return found


def _at_face_value(test: Experiment) -> Experiment:
    """The page opens with what is wrong, so the test of randomisation need not stop it."""
    trusted = copy.copy(test)
    trusted.propensity = test.propensity or "constant"
    return trusted


def _priced(
    policy: Policy,
    test: Experiment,
    population: Experiment | Rows | None,
    budget: float | None,
    level: float,
) -> dict[str, Any]:
    """Every figure in money is for the same people."""
    forecast = drift = None
    if population is not None:
        test, forecast, drift = resembling(policy._pricing(), test, population)
    return {
        "profit": replace(policy.evaluate(test, budget, level=level), forecast=forecast),
        "budget_curve": policy.budget_curve(test, level=level),
        "segments": policy.segments(test, budget, level=level),
        "drift": drift,
    }


def check_destination(path: Location) -> None:
    """By its ending too, so that a slip cannot overwrite data or a model."""
    if Path(path).suffix.lower() not in _ENDINGS:
        raise LiftwoodError(f"A report is a page, so {os.fspath(path)!r} must end in .html.")
    writable(path)


def _kept_evaluation(model: object, is_priced: bool, level: float | None) -> Evaluation:
    kept = getattr(model, "evaluation_", None)
    if not isinstance(kept, Evaluation):
        needs = f"this {type(model).__name__} holds no evaluation, as one from `liftwood fit` does"
    elif is_priced:
        needs = "profit cannot be had from the evaluation that the model holds"
    elif level not in (None, kept.level):
        needs = f"the evaluation that the model holds is at the level {kept.level}"
    else:
        return kept
    raise LiftwoodError(f"The report needs held-out rows, since {needs}. Give them as well.")
