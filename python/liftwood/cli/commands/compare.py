"""`liftwood compare`."""

from pathlib import Path

import click

from liftwood import evaluation
from liftwood.cli import judging, options
from liftwood.cli.models import KINDS, load_uplift_model, model_of_kind
from liftwood.cli.options import Keywords
from liftwood.evaluation.judge import is_fitted
from liftwood.models import UpliftModel
from liftwood.tables import shared_options

_USUAL_KINDS = ("auto", "forest", "x")


@judging.with_optional_roles
@click.command()
@click.argument("data", nargs=-1, required=True)
@click.option(
    "--model",
    "models",
    metavar="KIND|FILE",
    multiple=True,
    help=f"A saved model, or one to fit: {', '.join(KINDS)}. Repeatable.",
)
@options.role_options
@click.option("--train", metavar="FILE", multiple=True, help="Fit on this instead of splitting.")
@click.option("--test-share", type=float, help="Judged on: 0.5, or 0.75 if all models are saved.")
@click.option("--random-state", default=0, help="The seed of the split and of the models.")
@judging.level_option
@judging.adjust_option
@options.read_options
@options.json_option
def compare(
    data: tuple[str, ...],
    models: tuple[str, ...],
    roles: Keywords,
    train: tuple[str, ...],
    test_share: float | None,
    random_state: int,
    level: float,
    adjust: bool,
    read: Keywords,
    as_json: bool,
) -> None:
    """Compare models with each other, a constant effect and a response model, on DATA.

    Arguments that end in .lw are saved models. With no model named, auto, forest and x are
    fitted. Roles that the flags leave open are the first saved model's.
    """
    saved = [path for path in data if path.lower().endswith(".lw")]
    files, names = [path for path in data if path not in saved], [*saved, *models]
    if not files:
        raise click.UsageError("Name a file of rows to judge the models on.")
    if len(set(names)) < len(names):
        raise click.UsageError("A model is named twice.")
    named = {name: _model(name, random_state) for name in names or _USUAL_KINDS}
    first = next(filter(is_fitted, named.values()), None)
    of_files, of_train = shared_options(read, files, train)
    result = evaluation.compare(
        named,
        judging.read_experiment(files, roles, of_files, first),
        train=judging.read_experiment(train, roles, of_train, first) if train else None,
        test_share=test_share,
        level=level,
        adjust=adjust,
        random_state=random_state,
    )
    options.show(as_json, result.to_dict(), result)


def _model(name: str, random_state: int) -> UpliftModel:
    if name in KINDS:
        return model_of_kind(name).set_params(random_state=random_state)
    if not Path(name).suffix and not Path(name).exists():
        raise click.UsageError(f"{name!r} is neither a file nor one of {', '.join(KINDS)}.")
    return load_uplift_model(name)
