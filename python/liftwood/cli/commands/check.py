"""`liftwood check`."""

import click

from liftwood.cli import judging, options
from liftwood.cli.options import Keywords


def _share(text: str) -> float:
    return click.FLOAT(text.removesuffix("%")) / (100 if text.endswith("%") else 1)


def _read_design(context: object, option: click.Parameter, texts: tuple[str, ...]) -> object:
    return options.by_arm(option, texts, _share) or None


@click.command()
@click.argument("data", nargs=-1, required=True)
@options.role_options
@click.option(
    "--design",
    metavar="ARM=SHARE",
    multiple=True,
    callback=_read_design,
    help="An arm's intended share, such as mail=0.25 or mail=25%. Repeatable.",
)
@judging.level_option
@click.option("--power", default=0.8, show_default=True, help="For the smallest detectable effect.")
@options.read_options
@options.json_option
def check(
    data: tuple[str, ...],
    roles: Keywords,
    design: dict[str, float] | None,
    level: float,
    power: float,
    read: Keywords,
    as_json: bool,
) -> None:
    """Check that the experiment in DATA is sound, and exit with 1 if it is not.

    Unless features are chosen, every column without a role is looked at.
    """
    experiment = judging.read_experiment(data, roles, read)
    result = experiment.check(design=design, level=level, power=power)
    options.show(as_json, result.to_dict(), result)
    if not result.is_sound:
        click.get_current_context().exit(1)
