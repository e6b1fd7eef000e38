from types import SimpleNamespace

import polars as pl
import pytest

import liftwood as lw

SCRIPT, FORMULA = "<script>alert(1)</script>", "$x^$ $y$"


@pytest.fixture(scope="session")
def hostile():
    """A campaign whose arms, outcome and strongest features are named as markup."""
    campaign = lw.datasets.make_campaign(12_000)
    names = {name: f"{FORMULA}{SCRIPT}{at}" for at, name in enumerate(campaign.features)}
    arms = {"discount": SCRIPT, "free_shipping": f"_{FORMULA}"}
    outcome = f"$z^$ {SCRIPT}"
    rows = campaign.frame.with_columns(pl.col("offer").replace(arms))
    rows = rows.rename(names | {"purchased": outcome})
    experiment = lw.Experiment(
        rows, treatment="offer", control="control", outcome=outcome, features=[*names.values()]
    )
    train, test = experiment.split(test_share=0.5)
    model = lw.UpliftTree(max_depth=3).fit(train)
    return SimpleNamespace(
        experiment=experiment,
        train=train,
        test=test,
        model=model,
        policy=lw.Policy(model, value=40, cost=1),
        newcomers=rows.filter(pl.col(names["age"]) > 35),
        script=SCRIPT,
        formula=FORMULA,
    )
