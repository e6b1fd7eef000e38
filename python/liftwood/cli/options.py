"""Flags that several commands share. Each group reaches its command as one dict of keywords."""

import json
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, TypeAlias

import click

Command: TypeAlias = Callable[..., None]
Keywords: TypeAlias = dict[str, Any]


def group(name: str, *options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Passes the options that were given as `name`, so that defaults stay the library's own."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def collect(**values: Any) -> None:
            mine = {key: values.pop(key) for key in keys}
            given = {key: value for key, value in mine.items() if value not in (None, ())}
            command(**values, **{name: given})

        keys = [param.name for param in click.command()(_with(options, lambda: None)).params]
        return _with(options, collect)

    return decorate


def _with(options: tuple[Callable[[Command], Command], ...], command: Command) -> Command:
    for option in reversed(options):
        command = option(command)
    return command


def by_arm(
    option: click.Parameter, texts: Iterable[str], read: Callable[[str], object]
) -> Keywords:
    """Repeated ARM=VALUE. An arm's name may itself hold a "="."""
    found: Keywords = {}
    for text in texts:
        arm, is_pair, value = text.rpartition("=")
        if not is_pair or arm in found:
            what = str(option.metavar).rpartition("=")[2].lstrip("]")
            raise click.BadParameter(f"give each arm once, as ARM={what}; {text!r} does not.")
        found[arm] = read(value)
    return found


def number_or_name(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def read_amounts(context: object, option: click.Parameter, texts: tuple[str, ...]) -> object:
    """One value for all arms, or one for each."""
    if len(texts) <= 1 and "=" not in "".join(texts):
        return number_or_name(texts[0]) if texts else None
    return by_arm(option, texts, number_or_name)


def _column(flag: str, text: str, *name: str, **settings: Any) -> Callable[[Command], Command]:
    return click.option(flag, *name, metavar="COLUMN", help=text, **settings)


read_options = group(
    "read",
    click.option("--separator", metavar="CHARACTER", help="Between the values of a CSV file."),
    click.option("--decimal-comma/--decimal-point", default=None, help="1.234,5 or 1,234.5."),
    click.option("--encoding", help="Of a CSV file that is not UTF-8, such as cp1252."),
    click.option("--skip-lines", type=int, help="Lines above the header."),
    click.option("--null-values", metavar="WORD", multiple=True, help="Means missing. Repeatable."),
    click.option("--date-format", metavar="FORMAT", help="Such as %d/%m/%Y."),
)

role_options = group(
    "roles",
    _column("--treatment", "Which arm each row got.", required=True),
    _column("--outcome", "What the treatment is meant to move.", required=True),
    click.option("--control", metavar="ARM", help="The untreated arm, unless arms are 0/1."),
    _column("--feature", "Learn from this column. Repeatable.", "features", multiple=True),
    _column("--exclude", "Learn from all columns but this. Repeatable.", multiple=True),
    click.option("--all-features", is_flag=True, help="Learn from all columns without a role."),
    _column("--categorical", "A feature whose numbers are codes. Repeatable.", multiple=True),
    _column(
        "--confounder",
        "Only for estimating propensities. Repeatable.",
        "confounders",
        multiple=True,
    ),
    click.option("--minimize", is_flag=True, help="Less of the outcome is better."),
    click.option("--positive", metavar="VALUE", help="The event, in an outcome of text or codes."),
    _column("--id", "Identifies a person."),
    _column("--cluster", "Groups that were randomised together."),
    _column("--weight", "Each row's weight."),
    click.option(
        "--propensity",
        metavar="constant|estimate|ARM=VALUE",
        multiple=True,
        callback=read_amounts,
        help="Assert randomisation, estimate chances, or give an arm's (a number or a column).",
    ),
)

#: For every command that streams rows into a file: keywords of `write_scores`.
write_options = group(
    "write",
    click.option(
        "--progress/--no-progress", default=None, help="By default, on long runs in a terminal."
    ),
    click.option(
        "--escape-formulas/--no-escape-formulas",
        default=None,
        help="By default, text in a CSV output that a spreadsheet would run gets a leading '.",
    ),
)


output_option = click.option(
    "-o", "--output", required=True, metavar="FILE", help="Parquet, CSV or Arrow."
)
keep_option = _column("--keep", "Copy to the output. Repeatable.", multiple=True)
n_jobs_option = click.option("--n-jobs", type=int, help="Threads. By default, every core.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")


def experiment_keywords(roles: Keywords) -> Keywords:
    keywords = dict(roles)
    keywords["goal"] = "min" if keywords.pop("minimize") else "max"
    if keywords.pop("all_features"):
        if "features" in keywords:
            raise click.UsageError("--all-features and --feature contradict each other.")
        keywords.setdefault("exclude", [])
    return keywords


def show(as_json: bool, facts: Keywords, *paragraphs: object) -> None:
    click.echo(json.dumps(facts, indent=2) if as_json else "\n\n".join(map(str, paragraphs)))
