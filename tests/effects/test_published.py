import polars as pl
import pytest

import liftwood as lw

pytestmark = pytest.mark.filterwarnings("ignore::liftwood.LiftwoodWarning")


def lalonde(folder, sample, **roles):
    rows = lw.scan(folder / "lalonde.csv.gz")
    rows = rows.filter((pl.col("sample") == sample) | (pl.col("treat") == 1))
    return lw.Experiment(rows, treatment="treat", outcome="re78", exclude="sample", **roles)


def test_the_job_training_experiment(public_data):
    found = lw.average_effect(lalonde(public_data, "nsw"), "difference")["1"]
    assert found.value == pytest.approx(1794.34, abs=0.005)


def test_job_training_against_a_survey(public_data):
    experiment = lalonde(public_data, "cps", propensity="estimate")
    assert lw.average_effect(experiment, "difference")["1"].value == pytest.approx(
        -8497.52, abs=0.01
    )
    for method in ("aipw", "tmle", "dml", "matching"):
        found = lw.average_effect(experiment, method, on="treated")["1"]
        assert abs(found.value - 1794) < found.stderr < 1000
    with pytest.raises(lw.LiftwoodError, match="Overlap is too poor"):
        lw.average_effect(experiment)


def test_pension_eligibility_agrees_with_doubleml(public_data):
    experiment = lw.Experiment(
        public_data / "pension_401k.csv.gz",
        treatment="e401",
        outcome="net_tfa",
        features=["age", "inc", "educ", "fsize", "marr", "twoearn", "db", "pira", "hown"],
        propensity="estimate",
    )
    assert lw.average_effect(experiment, "dml")["1"].value == pytest.approx(8828, abs=1308)
    assert lw.average_effect(experiment, "aipw")["1"].value == pytest.approx(8566, abs=1322)
