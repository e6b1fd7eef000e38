"""What a report says about each result, for a reader who is no statistician."""

from dataclasses import replace

from liftwood.drift import Drift
from liftwood.evaluation import Comparison, Evaluation
from liftwood.evaluation.display import Block, Grid, three_digits
from liftwood.evaluation.single_offers import direction
from liftwood.evaluation.soundness import Soundness
from liftwood.evaluation.wording import handed_out, single_offer
from liftwood.experiment.goals import better_way, sign_of
from liftwood.metrics import Estimate
from liftwood.policy.curve import BudgetCurve
from liftwood.policy.profit import PolicyEvaluation
from liftwood.policy.segments import Segments
from liftwood.reporting.page import Card, Chart, Opening, Section

_PER = 1_000
_PEOPLE = "per 1,000 people"
_MOST_FINDINGS = 10


def in_thousands(found: Estimate | None, signed: bool = True) -> tuple[str, str]:
    """The figure for a thousand people, and its plausible range."""
    if found is None:
        return "unknown", "too few rows"
    scaled = {key: _PER * getattr(found, key) for key in ("value", "stderr", "low", "high")}
    value, low, high = replace(found, **scaled).rounded()
    return "+" * (signed and found.value > 0) + value, f"{low} to {high}"


def _card(found: Estimate, meaning: str) -> Card:
    value, ends = in_thousands(found)
    return Card(value, meaning, f"plausibly {ends}")


def opening_of(found: Evaluation) -> Opening:
    best = single_offer(found.best_single_arm, found.arms[0])
    change = f"in {found.outcome} {_PEOPLE}"
    cards = [
        _card(found.policy_gain, f"{change}, following the model instead of treating nobody"),
        _card(found.personalising_gain, f"{change}, following the model instead of {best}"),
    ]
    sentences = [
        found.verdict,
        f"Here {better_way(found.goal)} is better, and offers count as free.",
    ]
    if found.personalising_pays:
        return Opening("Personalise the offers", "good", sentences, cards)
    if found.best_single_arm in found.helpful_arms:
        return Opening(f"Nothing clearly beats {best}", "unclear", sentences, cards)
    if direction(found.policy_gain, sign_of(found.goal)) > 0:
        return Opening("The model helps, but one offer may do as well", "unclear", sentences, cards)
    return Opening("No clear gain from any offer", "unclear", sentences, cards)


def opening_of_policy(found: PolicyEvaluation) -> Opening:
    if found.forecast is not None and not found.forecast.is_reliable:
        return Opening("The profit cannot be forecast", "bad", [found.verdict], [])
    treated, single = 1 - next(iter(found.shares.values())), f"offering only {found.best_offer!r}"
    cost = three_digits(_PER * (found.fixed_cost + found.expected_conversion_cost))
    cards = [
        _card(found.profit, f"profit {_PEOPLE} after costs, against treating nobody"),
        _card(found.against_best_offer, f"profit {_PEOPLE}, against {single} without a model"),
        Card(f"{treated:.0%}", "of people get an offer", f"at a cost of {cost} {_PEOPLE}"),
    ]
    if found.pays:
        headline, mood = "Personalise the offers", "good"
    elif found.profit.high < 0:
        headline, mood = "This plan loses money", "bad"
    elif found.against_best_offer.high < 0 < found.single_offers[found.best_offer].low:
        headline, mood = f"This plan earns less than {single}", "bad"
    elif found.profit.low > 0:
        headline, mood = "This plan earns money, but one offer may do as well", "unclear"
    else:
        headline, mood = "No clear profit from this plan", "unclear"
    return Opening(headline, mood, [found.verdict], cards)


def with_warnings(
    opening: Opening, is_thin: bool, soundness: Soundness | None, drift: Drift | None
) -> Opening:
    """A fault that undoes the figures comes before them."""
    sentences = list(opening.sentences)
    if is_thin:
        opening = replace(opening, headline="Too little data to tell", mood="unclear")
    if drift is not None and drift.drifted:
        sentences.append("The new customers differ from those in the experiment: see below.")
    if soundness is None or soundness.is_sound:
        return replace(opening, sentences=sentences)
    faults = [found.message for found in soundness.findings if found.is_serious]
    sentences = [soundness.verdict, faults[0], f"Taken at face value: {' '.join(sentences)}"]
    return Opening("Do not act on this experiment yet", "bad", sentences, opening.cards)


def whom_to_treat(profit: PolicyEvaluation, segments: Segments) -> Section:
    rows = [
        (each.rule, handed_out(each.shares), f"{each.share:.0%}", *in_thousands(each.profit))
        for each in segments.segments
    ]
    heading = ("Who", "What they get", "Share", "Profit per 1,000", "Plausibly")
    caption = "The plan beside simpler ones on the same budget. A line is a plausible range."
    parts: list[Block | Chart] = [
        f"In all, the plan gives {handed_out(profit.shares)}. These groups summarise it.",
        Grid(heading, rows, left=2),
        Chart(profit, "profit", caption),
    ]
    return Section("Who gets what?", parts, [*profit._blocks()[1:], *segments._blocks()])


def budgets(curve: BudgetCurve) -> Section:
    caption = "Where the curve flattens, more budget buys little. The band is the plausible range."
    parts: list[Block | Chart] = [curve.verdict, Chart(curve, "budget", caption)]
    return Section("What does more budget buy?", parts, curve._blocks()[1:])


def offers_for_everyone(found: Evaluation) -> Section:
    control = found.arms[0]
    rows = [
        (arm, in_thousands(found.arm_value[arm], signed=False)[0])
        + (("", "") if arm == control else in_thousands(found.average_effect[arm]))
        for arm in found.arms
    ]
    heading = ("If everyone got", f"{found.outcome} per 1,000", "Change", "Plausibly")
    lead = f"Before any costs. A {better_way(found.goal)} figure is better."
    return Section("What does each offer do?", [lead, Grid(heading, rows)])


def ranking(found: Evaluation) -> Section:
    qini = (
        "What treating only the people whom the model ranks first would achieve. The further a "
        "curve lies above its dotted line, the better the model is than picking at random."
    )
    deciles = (
        "People in ten groups, from those expected to respond best to those expected to respond "
        "least. If the model is right, the bars follow the diamonds."
    )
    parts: list[Block | Chart] = [found._on_ranking()]
    if any(fit.slope for fit in found.calibration.values()):
        parts += [Chart(found, "qini", qini), Chart(found, "deciles", deciles)]
    return Section("Can the model tell who responds?", parts, found._blocks()[1:])


def rivals(found: Comparison) -> Section:
    caption = "Each model against the best single offer. Grey means that chance could explain it."
    parts: list[Block | Chart] = [
        f"Here offers count as free. {found.verdict}",
        Chart(found, "gains", caption),
    ]
    return Section("Would another model do better?", parts, found._blocks()[1:])


def newcomers(found: Drift) -> Section:
    lead = "Yes: no difference is both clear and large enough to matter."
    if found.drifted:
        lead = f"No. {found.verdict} The model is less reliable for people unlike those it knows."
    caption = "How far each feature has moved. Orange marks a difference that matters."
    parts: list[Block | Chart] = [lead, Chart(found, "drift", caption, {"top": 10})]
    return Section("Are the new customers like the old?", parts, found._blocks()[1:])


def trust(found: Soundness) -> Section:
    findings = [finding.message for finding in found.findings[:_MOST_FINDINGS]]
    details = found._blocks()[1 + len(findings) :]
    return Section("Can the experiment be trusted?", [found.verdict, *findings], details)
