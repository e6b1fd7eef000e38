"""`liftwood assign`."""

from typing import Any

import click
import polars as pl

from liftwood.batch import write_scores
from liftwood.cli import options
from liftwood.cli.commands.score import write_options
from liftwood.cli.options import Keywords
from liftwood.engine import Census
from liftwood.errors import LiftwoodError
from liftwood.models import UpliftModel
from liftwood.policy import Policy
from liftwood.policy.assignment import Assignment
from liftwood.policy.prices import Amount, Costs
from liftwood.storage import load
from liftwood.tables import Frame


def _amount(text: str) -> Amount:
    try:
        return float(text)
    except ValueError:
        return text


def _read_value(context: object, option: object, text: str | None) -> Amount | None:
    return None if text is None else _amount(text)


def _read_costs(context: object, option: object, texts: tuple[str, ...]) -> Costs | None:
    if len(texts) <= 1 and "=" not in "".join(texts):
        return _amount(texts[0]) if texts else None
    by_arm: dict[str, Amount] = {}
    for text in texts:
        arm, is_pair, amount = text.rpartition("=")
        if not is_pair or arm in by_arm:
            raise click.BadParameter(f"give each arm once, as ARM=AMOUNT; {text!r} does not.")
        by_arm[arm] = _amount(amount)
    return by_arm


def _costs(flag: str, text: str) -> Any:
    return click.option(
        flag, metavar="[ARM=]AMOUNT", multiple=True, callback=_read_costs, help=text
    )


#: For every command that prices a model: keywords of `Policy`.
price_options = options.group(
    "prices",
    click.option(
        "--value", metavar="AMOUNT", callback=_read_value, help="Of one more unit of the outcome."
    ),
    _costs("--cost", "For each row that gets the arm. Repeatable."),
    _costs("--conversion-cost", "For each conversion under the arm. Repeatable."),
)

_term_options = options.group(
    "terms",
    click.option("--budget", type=float, help="The most to spend on all of DATA."),
    click.option("--budget-per-row", type=float, help="The same, over the number of rows."),
    click.option("--explore", type=float, metavar="SHARE", help="Give this share a random arm."),
    click.option("--reasons", type=int, metavar="COUNT", help="Name the features behind each arm."),
    click.option("--details/--no-details", default=None, help="Write expected profits and costs."),
    click.option("--seed", "random_state", type=int, help="For --explore. By default 0."),
)


def priced(path: str, prices: Keywords) -> Policy:
    """The policy in a file, or its model with these prices. They replace a policy's own."""
    held: object = load(path)
    if isinstance(held, Policy):
        own = {name: getattr(held, name) for name in ("value", "cost", "conversion_cost")}
        return Policy(held.model, **own | prices)
    if not isinstance(held, UpliftModel):
        raise LiftwoodError(
            f"{path!r} holds a {type(held).__name__}, which has no arms to choose from. Give an "
            "uplift model, as `liftwood fit` saves, or a policy."
        )
    if missing := [f"--{name}" for name in ("value", "cost") if name not in prices]:
        raise click.UsageError(
            f"{path!r} holds a model without prices. Give {' and '.join(missing)}."
        )
    return Policy(held, **prices)


@click.command()
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@click.option("-o", "--output", required=True, metavar="FILE", help="Parquet, CSV or Arrow.")
@click.option("--keep", metavar="COLUMN", multiple=True, help="Copy to the output. Repeatable.")
@price_options
@_term_options
@write_options
@options.read_options
@options.json_option
def assign(
    model: str,
    data: tuple[str, ...],
    output: str,
    keep: tuple[str, ...],
    prices: Keywords,
    terms: Keywords,
    write: Keywords,
    read: Keywords,
    as_json: bool,
) -> None:
    """Give every row of DATA the arm that earns most, within a budget.

    MODEL is a saved policy, or a saved model with --value and --cost. An AMOUNT is a number or the
    name of a column. Without ARM= it holds for every treated arm.
    """
    policy, made = priced(model, prices), []

    def query(rows: pl.LazyFrame, census: Census) -> Frame:
        made.append(Assignment(policy._pricing(), rows, keep, census, **terms))
        return made[0].frame()

    as_typed = policy._as_typed(keep)
    summary = write_scores(
        policy.model, data, output, query, keep=as_typed, inputs=[model], **write, **read
    )
    totals, headline = made[0].totals, f"Assigned {summary.rows:,} rows into {output}."
    facts = summary.to_dict() | totals.to_dict()
    options.show(as_json, facts, headline, totals, *summary.reassurance())
    summary.warn()
