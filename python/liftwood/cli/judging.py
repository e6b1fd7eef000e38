"""How the commands that fit and judge models read an experiment."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from liftwood.cli import options
from liftwood.cli.options import Keywords
from liftwood.errors import LiftwoodError, quoted
from liftwood.experiment import Experiment
from liftwood.experiment.propensity import propensity_columns
from liftwood.models import UpliftModel
from liftwood.tables import Frame, columns_among, labels_among, scan, source_files
from liftwood.tables.frames import column_types

_WAYS_OUT = {
    "id": "'' if they have none",
    "cluster": "'' if each row was randomised on its own",
    "weight": "'' if they count equally",
    "propensity": "constant if every row had the same chances",
}

level_option = click.option("--level", default=0.95, show_default=True, help="Of the intervals.")
adjust_option = click.option(
    "--adjust/--no-adjust", default=True, help="Whether the features narrow the intervals."
)


def refuse_repeats(files: Sequence[str]) -> None:
    if len({Path(file).resolve() for file in files}) < len(files):
        raise LiftwoodError(
            "A file is named twice, so the same rows would count twice, or be both fitted on and "
            "held out."
        )


def with_optional_roles(command: click.Command) -> click.Command:
    """For a command that can take the roles from a saved model."""
    for param in command.params:
        if param.name in ("treatment", "outcome"):
            param.required = False
    return command


def read_experiment(
    data: Sequence[str], roles: Keywords, read: Keywords, model: UpliftModel | None = None
) -> Experiment:
    """Roles that the flags leave open are those that the model was fitted with."""
    refuse_repeats(source_files(data))
    keywords = options.experiment_keywords(roles)
    if model is None:
        if missing := [name for name in ("treatment", "outcome") if name not in keywords]:
            raise click.UsageError(f"Missing option '--{missing[0]}'.")
        return Experiment(scan_for_roles(data, keywords, **read), **keywords)
    known = model.fitted_.roles
    usual: Keywords = {"treatment": known.treatment, "control": known.arms[0]}
    if keywords.get("outcome", known.outcome) == known.outcome:
        usual |= {"outcome": known.outcome, "positive": known.positive}
    if not roles["minimize"]:
        keywords["goal"] = known.goal
    rows = scan_for_roles(data, known.design | usual | keywords, schema=model.schema_, **read)
    keywords = _with_design(keywords, known.design, list(column_types(rows)))
    if not keywords.keys() & {"features", "exclude"} and keywords.get("propensity") == "estimate":
        categories = [feature.name for feature in model.schema_.features if feature.is_category]
        usual |= {"features": model.features_, "categorical": categories}
    return Experiment(rows, **usual | keywords)


def scan_for_roles(
    data: Sequence[str], roles: Keywords, wanted: Sequence[str] = (), **read: Any
) -> Frame:
    named = [columns_among(roles), wanted]
    return scan(data, labels=labels_among(roles), wanted=named, drop_blank=True, **read)


def _with_design(keywords: Keywords, design: Keywords, columns: list[str]) -> Keywords:
    """Forgotten clusters would narrow the intervals, and forgotten chances bias the effects."""
    kept = {role: design[role] for role in _WAYS_OUT if role in design and role not in keywords}
    if kept.get("propensity") == "estimate" and "confounders" in design:
        kept["confounders"] = design["confounders"]
    for role, way_out in _WAYS_OUT.items():
        used = kept.get(role)
        needed = propensity_columns(used) if role == "propensity" else [used] * bool(used)
        if missing := [name for name in needed if name not in columns]:
            raise LiftwoodError(
                f"The model was fitted with the {role} column {quoted(missing)}, which these rows "
                f"lack. Name theirs with --{role}, or give --{role} {way_out}."
            )
    return kept | keywords | {role: None for role in _WAYS_OUT if keywords.get(role) == ""}
