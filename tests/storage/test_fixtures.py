"""Files of format version 1. They are never written again: every version must read them."""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import liftwood as lw
from liftwood.storage import files, models

FIXTURES = Path(__file__).parent / "fixtures"
SAVED = sorted(FIXTURES.glob("*-1.lw"))
ROWS = pl.read_parquet(FIXTURES / "rows.parquet")


def scores(model):
    if isinstance(model, lw.Policy):
        return model.assign(ROWS, details=True)
    if isinstance(model, lw.embeddings.CausE):
        return model.recommend(k=3)
    if isinstance(model, lw.BoostedClassifier):
        return pl.DataFrame(model.predict_proba(ROWS), model.classes_.tolist())
    if isinstance(model, lw.BoostedRegressor):
        return pl.DataFrame({"prediction": model.predict(ROWS)})
    return model.predict_outcomes(ROWS) if model._has_outcomes else model.predict(ROWS)


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_it_scores_as_it_did_and_so_does_its_copy(path, tmp_path):
    model, expected = lw.load(path), pl.read_parquet(path.with_suffix(".parquet"))
    # A network's last bits depend on the processor's matrix products.
    is_exact = not isinstance(model, lw.neural.NeuralModel)
    assert_frame_equal(scores(model), expected, check_exact=is_exact, rel_tol=0, abs_tol=1e-12)
    model.save(tmp_path / "copy.lw")
    assert_frame_equal(scores(lw.load(tmp_path / "copy.lw")), scores(model), check_exact=True)


def test_every_kind_that_can_be_saved_has_a_file():
    assert {type(lw.load(path)).__name__ for path in SAVED} == {*files._MODULES, *models._KINDS}


def test_what_is_kept_beside_the_trees_comes_back():
    assert lw.load(FIXTURES / "auto-1.lw").evaluation_.rows == 900
    assert lw.load(FIXTURES / "driv-1.lw").compliance_["1"].value == pytest.approx(0.7, abs=0.05)
    merged = lw.load(FIXTURES / "merged-1.lw")
    assert (merged.fitted_.details["shards"], merged.provenance_.rows) == (2, 3000)
    assert len(merged.leaf_counts_) == 8
