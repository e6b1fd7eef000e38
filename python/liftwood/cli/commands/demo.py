"""`liftwood demo`."""

import tempfile
from pathlib import Path

import click
import polars as pl

from liftwood.cli import options
from liftwood.datasets import make_campaign
from liftwood.models import AutoUplift
from liftwood.policy import Policy
from liftwood.reporting import report
from liftwood.reporting.reports import check_destination
from liftwood.storage import load
from liftwood.tables import collect

_ROWS = 100_000
_NEW_ROWS = 50_000
_ROWS_SHOWN = 5
_VALUE, _COSTS, _BUDGET = 40, {"discount": 1.5, "free_shipping": 1.0}, 0.4


@click.command()
@click.option("-o", "--output", default="liftwood-demo.html", show_default=True, help="The report.")
@options.json_option
def demo(output: str, as_json: bool) -> None:
    """Fit, price, score and report on a simulated campaign."""
    check_destination(output)
    train, test = make_campaign(_ROWS).split(test_share=0.3)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "campaign.lw")
        Policy(AutoUplift().fit(train), value=_VALUE, cost=_COSTS).save(path)
        policy = load(path)
    customers = make_campaign(_NEW_ROWS, random_state=1).frame
    scores = collect(policy.model.predict(customers, keep="customer_id"))
    scores = scores.hstack(collect(policy.assign(customers, budget_per_row=_BUDGET)))
    correlations = {
        arm: pl.select(pl.corr(scores[f"uplift_{arm}"], customers[f"true_uplift_{arm}"])).item()
        for arm in _COSTS
    }
    found = report(
        policy,
        test,
        output,
        budget_per_row=_BUDGET,
        population=customers,
        title="Simulated campaign",
    )
    facts = {"simulated": True, "output": output, "correlation_with_truth": correlations}
    options.show(
        as_json,
        facts | found.to_dict(),
        f"SIMULATED DATA: a made-up campaign of {_ROWS:,} customers. A purchase is worth {_VALUE}, "
        f"an offer costs\n{_listed(_COSTS)}, and the budget is {_BUDGET} for each customer.",
        found,
        f"Effects on the chance of a purchase, and offers, for {_NEW_ROWS:,} new customers:",
        _plain(scores.head(_ROWS_SHOWN)),
        f"Correlation with the true effects, which a simulation knows: {_listed(correlations)}.",
        f"The report is in {output}. For your own experiment, see: liftwood fit --help",
    )


def _listed(by_arm: dict[str, float]) -> str:
    return " and ".join(f"{value:.2f} for {arm}" for arm, value in by_arm.items())


def _plain(table: pl.DataFrame) -> str:
    with pl.Config(tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True) as style:
        style.set_tbl_formatting("NOTHING").set_float_precision(4)
        return str(table).strip("\n")
