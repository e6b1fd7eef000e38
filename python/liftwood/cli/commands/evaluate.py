"""`liftwood evaluate`."""

import click
from click.core import ParameterSource

from liftwood import evaluation
from liftwood.cli import judging, options
from liftwood.cli.models import load_uplift_model
from liftwood.cli.options import Keywords
from liftwood.errors import LiftwoodError


@judging.with_optional_roles
@click.command()
@click.argument("model")
@click.argument("data", nargs=-1)
@options.role_options
@judging.level_option
@judging.adjust_option
@options.read_options
@options.json_option
def evaluate(
    model: str,
    data: tuple[str, ...],
    roles: Keywords,
    level: float,
    adjust: bool,
    read: Keywords,
    as_json: bool,
) -> None:
    """Judge a saved MODEL on rows of DATA that it was not fitted on.

    Every role, clusters and propensities included, is the model's unless a flag says otherwise.
    Without DATA, print the evaluation that `fit` kept in the file.
    """
    fitted = load_uplift_model(model)
    if data:
        experiment = judging.read_experiment(data, roles, read, fitted)
        result = evaluation.evaluate(fitted, experiment, level=level, adjust=adjust)
    elif fitted.evaluation_ is None:
        raise LiftwoodError(f"{model!r} holds no evaluation. Name a file of held-out rows as well.")
    else:
        _refuse_flags()
        result = fitted.evaluation_
    options.show(as_json, result.to_dict(), result)


def _refuse_flags() -> None:
    context = click.get_current_context()
    for param in context.command.params:
        is_given = context.get_parameter_source(param.name or "") is ParameterSource.COMMANDLINE
        if is_given and isinstance(param, click.Option) and param.name != "as_json":
            raise click.UsageError(f"{param.opts[0]} needs DATA: a kept evaluation cannot change.")
