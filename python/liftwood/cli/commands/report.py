"""`liftwood report`."""

import click

from liftwood import reporting
from liftwood.cli import judging, options
from liftwood.cli.models import uplift_model
from liftwood.cli.options import Keywords
from liftwood.cli.prices import price_options, priced
from liftwood.policy import Policy
from liftwood.reporting.reports import check_destination
from liftwood.storage import load
from liftwood.tables import scan, shared_options


@judging.with_optional_roles
@click.command()
@click.argument("model")
@click.argument("data", nargs=-1)
@click.option(
    "-o", "--output", default="report.html", show_default=True, metavar="FILE", help="The page."
)
@price_options
@options.group(
    "terms",
    click.option("--budget-per-row", type=float, help="The most to spend on each row, on average."),
    click.option("--title", help="Of the page."),
    click.option("--level", type=float, help="Of the intervals. By default 0.95."),
)
@click.option(
    "--population", metavar="FILE", multiple=True, help="The customers to score next. Repeatable."
)
@options.role_options
@options.read_options
@options.json_option
def report(
    model: str,
    data: tuple[str, ...],
    output: str,
    prices: Keywords,
    terms: Keywords,
    population: tuple[str, ...],
    roles: Keywords,
    read: Keywords,
    as_json: bool,
) -> None:
    """Write one HTML page on a saved MODEL or policy, verdict first.

    DATA holds rows that the model was not fitted on. Without it, the page shows the evaluation
    that `fit` kept in the file. Profit needs DATA, and a policy or --value and --cost.
    """
    check_destination(output)
    held: object = priced(model, prices) if prices else load(model)
    policy = held if isinstance(held, Policy) else None
    fitted = policy.model if policy else uplift_model(held, model)
    if not data and any(roles.values()):
        raise click.UsageError("Flags that give columns their roles need DATA.")
    priced_by = policy._reading() if policy else {}
    of_test, of_population = (it | priced_by for it in shared_options(read, data, population))
    test = judging.read_experiment(data, roles, of_test, fitted) if data else None
    customers = None
    if population:
        customers = scan(population, schema=fitted.schema_, drop_blank=True, **of_population)
    found = reporting.report(policy or fitted, test, output, population=customers, **terms)
    options.show(as_json, found.to_dict() | {"output": output}, found, f"Wrote {output}.")
