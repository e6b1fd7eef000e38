"""`liftwood drift`."""

from typing import Any

import click
import numpy as np
import polars as pl

from liftwood.batch import Output
from liftwood.cli import judging, options
from liftwood.cli.models import load_estimator
from liftwood.cli.options import Keywords
from liftwood.drift import Drift, detect_drift, detect_effect_drift
from liftwood.drift.classifier import CLASSIFIERS
from liftwood.errors import LiftwoodError
from liftwood.experiment.sources import beside, column_names
from liftwood.models import UpliftModel
from liftwood.storage.container import is_model_file
from liftwood.tables import labels_among, scan, shared_options, source_files

_CHOICE_OF_COLUMNS = ("features", "exclude", "categorical")
_WEIGHT = "drift_weight"


@judging.with_optional_roles
@click.command()
@click.argument("reference")
@click.argument("current", nargs=-1, required=True)
@click.option("--effect", is_flag=True, help="CURRENT is a newer experiment: has the effect moved?")
@click.option("--stable-features", is_flag=True, help="Also list the features that are stable.")
@click.option("--weights", metavar="FILE", help=f"Write REFERENCE with a column {_WEIGHT}.")
@options.group(
    "settings",
    click.option("--classifier", type=click.Choice(CLASSIFIERS), help="By default boosting."),
    click.option("--min-auc", type=float, help="The least AUC that counts as drift."),
    click.option("--min-psi", type=float, help="The least index at which a feature has drifted."),
    click.option("--max-rows", type=int, help="A larger side is sampled down to this."),
    click.option("--random-state", type=int, help="The seed."),
    options.n_jobs_option,
)
@options.role_options
@options.read_options
@options.json_option
def drift(
    reference: str,
    current: tuple[str, ...],
    effect: bool,
    stable_features: bool,
    weights: str | None,
    settings: Keywords,
    roles: Keywords,
    read: Keywords,
    as_json: bool,
) -> None:
    """Whether the CURRENT rows differ from REFERENCE, which is data or a saved model.

    It exits with 1 on drift. With --treatment and --outcome, REFERENCE is read as an experiment,
    whose features are compared.
    """
    inputs = [*source_files(current), *source_files(reference)]
    output = None if weights is None else Output(weights, inputs)
    before: Any = load_estimator(reference) if is_model_file(reference) else reference
    results: dict[str, Any] = {}
    of_reference, of_current = shared_options(read, reference, current)
    if effect:
        if not isinstance(before, UpliftModel):
            raise click.UsageError("--effect needs a saved uplift model as REFERENCE.")
        newer = judging.read_experiment(current, roles, read, before)
        results["effect"] = detect_effect_drift(before, newer)
    elif before is reference and roles.keys() & {"treatment", "outcome"}:
        before, read = judging.read_experiment([reference], roles, of_reference), of_current
    else:
        settings |= _chosen_columns(roles)
    found = detect_drift(before, current, **settings, **read)
    if stable_features:
        results["stable_features"] = found.stable_features()
    facts = found.to_dict() | {name: result.to_dict() for name, result in results.items()}
    if output:
        of_reference["labels"] = labels_among(roles)
        facts["weights"], results["weights"] = _write_weights(
            found, reference, of_reference, output
        )
    facts["drifted"] = found.drifted or (effect and results["effect"].drifted)
    options.show(as_json, facts, found, *results.values())
    click.get_current_context().exit(int(facts["drifted"]))


def _chosen_columns(roles: Keywords) -> Keywords:
    others = (name for name, value in roles.items() if value and name not in _CHOICE_OF_COLUMNS)
    if unused := next(others, None):
        raise click.UsageError(
            f"--{unused.replace('_', '-')} describes an experiment. Give --treatment and --outcome "
            "for a REFERENCE of data, or --effect for a model."
        )
    return {name: roles[name] for name in _CHOICE_OF_COLUMNS if name in roles}


def _write_weights(
    found: Drift, reference: str, read: Keywords, output: Output
) -> tuple[Keywords, str]:
    weights, rows = found.weights(), scan(reference, **read)
    if _WEIGHT in column_names(rows):
        raise LiftwoodError(f"{reference!r} already has a column {_WEIGHT!r}. Give the original.")
    output.write(beside(rows, [pl.Series(_WEIGHT, np.asarray(weights))]).lazy())
    facts = {
        "output": output.path,
        "effective_rows": weights.effective_rows,
        "uncovered_share": weights.uncovered_share,
    }
    return facts, f"{weights} Wrote {output.path}, for `liftwood fit --weight {_WEIGHT}`."
