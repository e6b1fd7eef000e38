"""`liftwood score`."""

import click

from liftwood.batch import write_scores
from liftwood.cli import options
from liftwood.cli.options import Keywords
from liftwood.errors import LiftwoodError
from liftwood.experiment.goals import better_way
from liftwood.models import UpliftModel
from liftwood.models.estimator import Estimator
from liftwood.storage import load


@click.command()
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@options.output_option
@options.keep_option
@options.write_options
@options.read_options
@options.json_option
def score(
    model: str,
    data: tuple[str, ...],
    output: str,
    keep: tuple[str, ...],
    write: Keywords,
    read: Keywords,
    as_json: bool,
) -> None:
    """Predict each arm's effect for every row of DATA, with a saved MODEL.

    DATA is files, globs or folders, which may be partitioned as in country=DE/part-0.parquet.
    """
    fitted: object = load(model)
    if not isinstance(fitted, Estimator):
        raise LiftwoodError(
            f"{model!r} holds a {type(fitted).__name__}, which this command does not score. "
            "See `liftwood assign` for a policy, and `liftwood embeddings` for embeddings."
        )
    summary = write_scores(
        fitted,
        data,
        output,
        lambda rows, census: fitted._predict(rows, keep, census),
        keep=keep,
        inputs=[model],
        type_others=False,
        **write,
        **read,
    )
    facts, headline = summary.to_dict(), f"Scored {summary.rows:,} rows into {output}."
    if isinstance(fitted, UpliftModel):
        facts |= {"arms": fitted.arms_, "goal": fitted.goal_}
        headline += (
            f" Each uplift column is an arm's effect on {fitted.outcome_!r} against "
            f"{fitted.arms_[0]!r}; {better_way(fitted.goal_)} is better."
        )
    options.show(as_json, facts, headline, *summary.reassurance())
    summary.warn()
