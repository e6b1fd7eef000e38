import re
from pathlib import Path

import polars as pl
import pytest

import liftwood as lw

PAGE = (Path(__file__).parent.parent / "docs/hillstrom.md").read_text(encoding="utf-8")


def test_the_page_runs_and_its_claims_hold(public_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("hillstrom.csv").write_bytes((public_data / "hillstrom.csv").read_bytes())
    customers = lw.scan("hillstrom.csv").drop("segment", "visit").with_row_index("customer_id")
    customers.sink_parquet("next/all.parquet", mkdir=True)
    (script,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    assert len(script.splitlines()) <= 15
    exec(script, names := {})

    judged, profit = names["found"].evaluation, names["found"].profit
    assert not judged.personalising_pays
    assert judged.qini["Mens E-Mail"].low < 0 < judged.qini["Womens E-Mail"].low
    assert profit.pays
    assert profit.against_best_offer.value == pytest.approx(0.063, abs=0.002)
    offers = pl.read_parquet("offers.parquet").join(customers.collect(), on="customer_id")
    costs = offers["arm"].cast(str).replace_strict(names["policy"].cost, default=0.0)
    assert 0.0499 < costs.mean() <= 0.05
    assert offers.filter(arm="Womens E-Mail")["womens"].mean() > 0.99
