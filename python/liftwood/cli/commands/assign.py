"""`liftwood assign`."""

import click
import polars as pl

from liftwood.batch import write_scores
from liftwood.cli import options
from liftwood.cli.options import Keywords
from liftwood.cli.prices import price_options, priced
from liftwood.engine import Census
from liftwood.policy.assignment import Assignment
from liftwood.tables import Frame

_term_options = options.group(
    "terms",
    click.option("--budget", type=float, help="The most to spend on all of DATA."),
    click.option("--budget-per-row", type=float, help="The same, over the number of rows."),
    click.option("--explore", type=float, metavar="SHARE", help="Give this share a random arm."),
    click.option("--reasons", type=int, metavar="COUNT", help="Name the features behind each arm."),
    click.option("--details/--no-details", default=None, help="Write expected profits and costs."),
    click.option("--seed", "random_state", type=int, help="For --explore. By default 0."),
)


@click.command()
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@options.output_option
@options.keep_option
@price_options
@_term_options
@options.write_options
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
        return made[-1].frame()

    read |= policy._reading(keep)
    summary = write_scores(policy.model, data, output, query, inputs=[model], **write, **read)
    totals, headline = made[-1].totals, f"Assigned {summary.rows:,} rows into {output}."
    facts = summary.to_dict() | totals.to_dict()
    options.show(as_json, facts, headline, totals, *summary.reassurance())
    summary.warn()
