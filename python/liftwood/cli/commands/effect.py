"""`liftwood effect`."""

import click

from liftwood import effects, iv
from liftwood.cli import judging, options
from liftwood.cli.options import Keywords
from liftwood.experiment.roles import choose_features, listed_columns
from liftwood.tables import source_files

_INSTRUMENTED_ROLES = {"treatment", "outcome", "control", "positive", "categorical"}
_INSTRUMENTED_ROLES |= {"cluster", "weight"}


@click.command()
@click.argument("data", nargs=-1, required=True)
@options.role_options
@options.group(
    "settings",
    click.option("--method", type=click.Choice(effects.METHODS), help="[default: aipw]"),
    click.option(
        "--on",
        type=click.Choice(effects.POPULATIONS),
        help="Whose effects to average.  [default: everyone]",
    ),
    click.option("--by", metavar="COLUMN", help="Also give the effect in each of its segments."),
    click.option("--balance/--no-balance", default=None, help="Compare the arms' features."),
    click.option("--n-folds", type=int, help="For cross-fitting."),
    click.option("--random-state", type=int, help="The seed of the outcome's models."),
    options.n_jobs_option,
)
@click.option(
    "--instrument",
    "instruments",
    metavar="COLUMN",
    multiple=True,
    help="Use two-stage least squares, with the features as controls. Repeatable.",
)
@judging.level_option
@options.read_options
@options.json_option
def effect(
    data: tuple[str, ...],
    roles: Keywords,
    settings: Keywords,
    instruments: tuple[str, ...],
    level: float,
    read: Keywords,
    as_json: bool,
) -> None:
    """Estimate each arm's average effect in DATA.

    If the arms were not randomised, give --propensity estimate and the features that drove them,
    or an --instrument.
    """
    if instruments:
        found = _instrumented(data, roles, settings, instruments, level, read)
        options.show(as_json, found.to_dict(), found.summary())
        return
    experiment = judging.read_experiment(data, roles, read)
    result = effects.average_effect(experiment, level=level, **settings)
    options.show(as_json, result.to_dict(), result)


def _instrumented(
    data: tuple[str, ...],
    roles: Keywords,
    settings: Keywords,
    instruments: tuple[str, ...],
    level: float,
    read: Keywords,
) -> iv.InstrumentedEffect:
    keywords = options.experiment_keywords(roles)
    features, exclude = keywords.pop("features", None), keywords.pop("exclude", None)
    idle = [*settings, *sorted(keywords.keys() - _INSTRUMENTED_ROLES - {"goal"})]
    if keywords.pop("goal") == "min":
        idle.append("minimize")
    if idle:
        flag = idle[0].replace("_", "-").replace("confounders", "confounder")
        raise click.UsageError(f"--{flag} does nothing with --instrument. Leave it out.")
    judging.refuse_repeats(source_files(data))
    source = judging.scan_for_roles(data, roles, instruments, **read)
    taken = dict.fromkeys(instruments, "instrument")
    for role in ("treatment", "outcome", "weight", *(() if features else ("cluster",))):
        if role in keywords:
            taken[keywords[role]] = role
    if exclude is not None:
        exclude = listed_columns(source, "exclude", exclude, "excluded")
    controls = choose_features(source, taken, features, exclude) or ()
    return iv.two_stage_least_squares(
        source, instruments=instruments, controls=controls, level=level, **keywords
    )
