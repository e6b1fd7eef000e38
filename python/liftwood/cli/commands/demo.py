"""`liftwood demo`."""

import tempfile
from pathlib import Path

import click
import polars as pl

from liftwood.batch import score_files
from liftwood.cli import options
from liftwood.cli.commands.fit import TEST_SHARE, fit_facts, fit_paragraphs, judge_and_refit
from liftwood.datasets import make_campaign
from liftwood.models import AutoUplift
from liftwood.storage import load
from liftwood.tables import collect

_ROWS = 100_000
_NEW_ROWS = 50_000
_ROWS_SHOWN = 5


@click.command()
@options.json_option
def demo(as_json: bool) -> None:
    """Fit, judge, save and score on a simulated campaign. No file is left behind."""
    experiment, model = make_campaign(_ROWS), AutoUplift()
    evaluation = judge_and_refit(model, experiment, TEST_SHARE)
    customers = make_campaign(_NEW_ROWS, random_state=1).frame
    with tempfile.TemporaryDirectory() as folder:
        model_path, scores_path = Path(folder, "campaign.lw"), Path(folder, "scores.parquet")
        model.save(model_path)
        scored = score_files(load(model_path), customers, scores_path, keep="customer_id")
        scores = pl.read_parquet(scores_path, memory_map=False)
    correlations = {
        arm: pl.select(pl.corr(scores[f"uplift_{arm}"], customers[f"true_uplift_{arm}"])).item()
        for arm in model.arms_[1:]
    }
    advice = collect(model.recommend(customers.head(_ROWS_SHOWN)))
    facts = {"simulated": True, "scored_rows": scored, "correlation_with_truth": correlations}
    facts |= fit_facts(model, experiment, evaluation)
    options.show(
        as_json,
        facts,
        f"SIMULATED DATA: a made-up campaign of {_ROWS:,} customers with two offers.",
        *fit_paragraphs(model, facts),
        f"Refitted on all rows, saved, loaded, and scored {scored:,} new simulated customers:",
        _plain(scores.head(_ROWS_SHOWN).hstack(advice)),
        "The simulation knows the true effects. Their correlation with the scores: "
        + ", ".join(f"{arm} {value:.2f}" for arm, value in correlations.items())
        + ".",
        "For your own experiment, see: liftwood fit --help",
    )


def _plain(table: pl.DataFrame) -> str:
    with pl.Config(tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True) as style:
        style.set_tbl_formatting("NOTHING").set_float_precision(4)
        return str(table).strip("\n")
