"""What the commands that put prices on a model share."""

from collections.abc import Callable

import click

from liftwood.cli import options
from liftwood.cli.options import Command, Keywords
from liftwood.errors import LiftwoodError
from liftwood.models import UpliftModel
from liftwood.policy import Policy
from liftwood.storage import load


def _read_value(context: object, option: object, text: str | None) -> object:
    return None if text is None else options.number_or_name(text)


def _costs(flag: str, text: str) -> Callable[[Command], Command]:
    return click.option(
        flag, metavar="[ARM=]AMOUNT", multiple=True, callback=options.read_amounts, help=text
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
