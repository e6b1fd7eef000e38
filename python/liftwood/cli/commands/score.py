"""`liftwood score`."""

import click

from liftwood.batch import score_files
from liftwood.cli import options
from liftwood.cli.options import Keywords
from liftwood.experiment.goals import better_way
from liftwood.storage import load
from liftwood.storage.atomic import writable


@click.command()
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@click.option("-o", "--output", required=True, metavar="FILE", help="Parquet, CSV or Arrow.")
@click.option("--keep", metavar="COLUMN", multiple=True, help="Copy to the output. Repeatable.")
@options.read_options
@options.json_option
def score(
    model: str,
    data: tuple[str, ...],
    output: str,
    keep: tuple[str, ...],
    read: Keywords,
    as_json: bool,
) -> None:
    """Predict each arm's effect for every row of DATA, with a saved MODEL."""
    fitted = load(model)
    writable(output, inputs=[model])
    rows = score_files(fitted, data, output, keep, **read)
    better = better_way(fitted.goal_)
    options.show(
        as_json,
        {"rows": rows, "arms": fitted.arms_, "goal": fitted.goal_, "output": output},
        f"Scored {rows:,} rows into {output}. Each uplift column is an arm's effect on "
        f"{fitted.outcome_!r} against {fitted.arms_[0]!r}; {better} is better.",
    )
