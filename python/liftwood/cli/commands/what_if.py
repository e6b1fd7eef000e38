"""`liftwood what-if`."""

import csv
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time
from typing import Any

import click
import polars as pl

from liftwood.batch import write_scores
from liftwood.cli import options
from liftwood.cli.options import Command, Keywords
from liftwood.errors import LiftwoodError
from liftwood.explain import advice
from liftwood.models.estimator import Estimator
from liftwood.storage import load
from liftwood.tables import Schema

_TRUTHS = {"true": True, "false": False}
_READERS: dict[str, tuple[Callable[[str], object], ...]] = {
    "category": (),
    "date": (date.fromisoformat,),
    "datetime": (datetime.fromisoformat,),
    "time": (time.fromisoformat,),
}


def _listed(text: str) -> list[str]:
    return [value.strip() for value in next(csv.reader([text], skipinitialspace=True), [])]


def _numbers(text: str) -> list[float]:
    return [float(value) for value in _listed(text)]


def _bounds(text: str) -> Keywords:
    low, high = (float(bound) if bound else None for bound in _listed(text))
    return {"low": low, "high": high}


def _by_column(
    flag: str, name: str, shape: str, read: Callable[[str], object], text: str
) -> Callable[[Command], Command]:
    """A repeatable COLUMN=... flag, which arrives as a dict."""

    def pairs(context: object, option: object, texts: tuple[str, ...]) -> Keywords:
        found: Keywords = {}
        for pair in texts:
            column, is_pair, value = pair.partition("=")
            if not is_pair or column in found:
                raise click.BadParameter(f"give each column once, as COLUMN={shape}, not {pair!r}.")
            try:
                found[column] = read(value)
            except (ValueError, csv.Error, pl.exceptions.PolarsError) as error:
                raise click.BadParameter(f"{pair!r} is not COLUMN={shape}: {error}") from error
        return found

    metavar = f"COLUMN={shape}"
    return click.option(flag, name, metavar=metavar, multiple=True, callback=pairs, help=text)


_action_options = options.group(
    "terms",
    _by_column("--set", "values", "A,B", _listed, "What it may be set to. Repeatable."),
    _by_column("--step", "steps", "-1,1", _numbers, "What may be added to it. Repeatable."),
    _by_column("--between", "bounds", "LOW,HIGH", _bounds, "Where its steps may end."),
    _by_column("--cost", "cost", "AMOUNT", float, "Of changing it, in the units of the gain."),
    _by_column("--where", "where", "SQL", pl.sql_expr, "The rows that can change it."),
    click.option("--next-time", metavar="COLUMN", multiple=True, help="Too late to change now."),
)
_advice_options = options.group(
    "settings",
    _by_column("--derived", "derived", "SQL", pl.sql_expr, "A feature that follows from others."),
    click.option("--top", type=int, help="The most changes for a row. By default 2."),
    click.option("--when", type=click.Choice(advice.TIMES), help="Only those actions."),
    click.option("--min-gain", type=float, help="What a gain must exceed after its cost."),
    click.option("--caution", type=float, help="Times its noise a gain must exceed. By default 2."),
    click.option("--arm", help="For an uplift model. By default each row's best."),
    click.option("--of", type=click.Choice(["uplift", "outcome"]), help="What to raise."),
    click.option("--minimize", "goal", flag_value="min", default=None, help="Less is better."),
    click.option("--positive", metavar="VALUE", help="The class whose probability counts."),
)


@click.command("what-if")
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@options.output_option
@options.keep_option
@_action_options
@_advice_options
@options.write_options
@options.read_options
@options.json_option
def what_if(
    model: str,
    data: tuple[str, ...],
    output: str,
    keep: tuple[str, ...],
    terms: Keywords,
    settings: Keywords,
    write: Keywords,
    read: Keywords,
    as_json: bool,
) -> None:
    """Tell each row of DATA what to change, where a saved MODEL sees a gain beyond its noise.

    A gain is a change in a prediction. It is what the change would cause only if nothing outside
    the model drives both that column and the outcome.
    """
    fitted: object = load(model)
    if not isinstance(fitted, Estimator):
        raise LiftwoodError(f"{model!r} holds a {type(fitted).__name__}. Give a model's file.")
    actions = _actions(terms, fitted.schema_)
    summary = write_scores(
        fitted,
        data,
        output,
        lambda rows, census: advice.what_if(
            fitted, rows, actions, keep=keep, _census=census, **settings
        ),
        keep=keep,
        derived=settings["derived"],
        inputs=[model],
        **write,
        **read,
    )
    headline = f"Wrote {summary.rows:,} changes to {output}. Rows without a clear gain have none."
    options.show(as_json, summary.to_dict(), headline, *summary.reassurance())
    summary.warn()


def _actions(terms: Keywords, schema: Schema) -> dict[str, advice.Action]:
    kinds = {feature.name: feature.kind for feature in schema.features}
    fields: dict[str, Keywords] = defaultdict(dict)
    for column, texts in terms["values"].items():
        fields[column]["values"] = [_typed(text, kinds.get(column, "")) for text in texts]
    for field in ("steps", "cost", "where"):
        for column, value in terms[field].items():
            fields[column][field] = value
    for column, bounds in terms["bounds"].items():
        fields[column] |= bounds
    for column in terms.get("next_time", ()):
        fields[column]["when"] = "next time"
    if not fields:
        raise click.UsageError("Say what can be changed, with --set or --step.")
    return {column: advice.Action(**own) for column, own in fields.items()}


def _typed(text: str, kind: str) -> Any:
    """What cannot be read stays text, for the library to judge."""
    for read in _READERS.get(kind, (int, float, lambda word: _TRUTHS[word.lower()])):
        with suppress(ValueError, KeyError):
            return read(text)
    return text
