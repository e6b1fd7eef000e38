"""One row gives the bits of `predict`, whatever Python types its values have."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from types import MappingProxyType
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.tree import DecisionTreeRegressor

import liftwood as lw
from liftwood.tables import Feature
from liftwood.tables.memory import series_of
from liftwood.tables.values import ValueReader

ROWS = 1200


@pytest.fixture(scope="module")
def table():
    """Few distinct values, so that every one sits on the edge of a bin."""
    random = np.random.default_rng(0)
    steps = {name: pl.Series(random.integers(8, size=ROWS)) for name in "abcdefghijklm"}
    a, b, c, d, e, f, g, h, i, j, k, m = (pl.col(name) for name in "abcdefghijkm")
    moments = pl.Datetime("ms", "Europe/Berlin")
    features = {
        "float": a * 0.1,
        "float32": (b * 0.1).cast(pl.Float32),
        "integer": c + 2**60,
        "unsigned": d.cast(pl.UInt64) + 2**63,
        "boolean": e > 3,
        "date": (f + 19_000).cast(pl.Date),
        "datetime": (g - 4).cast(pl.Datetime("us")),
        "zoned": (h + 1_700_000_000_000).cast(moments),
        "time": (i * 10**9).cast(pl.Time),
        "duration": j.cast(pl.Duration("ms")),
        "^text$": "level " + k.cast(pl.String),
        "decimal": (m * 0.1).cast(pl.Decimal(10, 2)),
    }
    arm = random.integers(3, size=ROWS)
    gaps = (pl.Series(random.random(ROWS) < 0.1) for _ in features)
    rows = pl.DataFrame(steps).select(
        pl.when(~gap).then(values).alias(name)
        for gap, (name, values) in zip(gaps, features.items(), strict=True)
    )
    y = arm * sum(steps.values()).to_numpy() + random.normal(size=ROWS)
    return rows.with_columns(arm=arm, y=y)


def fitted(model, table):
    roles = {"treatment": "arm", "outcome": "y", "control": 0, "propensity": "constant"}
    return model.fit(lw.Experiment(table, exclude=[], **roles))


@pytest.fixture(scope="module")
def forest(table):
    return fitted(lw.UpliftForest("euclidean", 37, 12, min_samples_leaf=6), table)


@pytest.mark.parametrize(
    "model",
    [
        lw.UpliftForest("euclidean", 37, 12, min_samples_leaf=6),
        lw.UpliftForest(n_estimators=10, min_samples_leaf=10),
        lw.UpliftTree(min_samples_leaf=20),
        lw.SLearner(),
        lw.XLearner(n_folds=2),
        lw.AutoUplift(),
        lw.TLearner(learner=DecisionTreeRegressor(max_depth=8)),
    ],
    ids=repr,
)
def test_every_row_has_the_bits_of_predict(table, model):
    model, rows = fitted(model, table), table.head(150)
    expected = model.predict(rows)
    assert expected.n_unique() > 1
    assert list(map(model.predict_one, rows.to_dicts())) == expected.to_dicts()


def test_plain_boosting(table):
    rows = pl.DataFrame(table.get_columns()[:-2])
    some = rows.head(50).to_dicts()
    regressor = lw.BoostedRegressor(20).fit(rows, table["y"])
    found = [regressor.predict_one(row)["prediction"] for row in some]
    assert found == regressor.predict(rows)[:50].tolist()
    classifier = lw.BoostedClassifier(20).fit(rows, np.where(table["y"] > 40, "yes", "no"))
    found = pl.DataFrame(map(classifier.predict_one, some))
    assert found["probability"].to_list() == classifier.predict_proba(rows)[:50, 1].tolist()
    assert found["prediction"].to_list() == classifier.predict(rows)[:50].tolist()


NUMBERS = [0, 3, True, 0.3, -0.0, float("nan"), float("inf"), 2**60 + 3, 2**63 + 4, np.int8(3)]
NUMBERS += [np.float32(0.3), np.float64(0.3), np.bool_(True), np.uint64(2**63 + 4), pd.NA]
NUMBERS += [Decimal("0.30"), Decimal(3), "0.3", " 3 ", "007", "1e-1", "true", "NA", "", "many"]
MOMENTS = [date(2022, 1, 11), datetime(2022, 1, 11, 23, 59), datetime(1969, 12, 31, 23, 59, 59, 9)]
MOMENTS += [datetime(2023, 11, 14, 22, 13, 20, 3999, UTC), datetime(9999, 12, 31), pd.NaT]
MOMENTS += [datetime(2023, 11, 14, 23, 13, 20, 3000, ZoneInfo("Europe/Berlin")), 19_003]
MOMENTS += ["2022-01-11", "1970-01-01T00:00:00.000002", "2023-11-14T23:13:20.003+01:00"]
MOMENTS += ["2022-01-11 10:00:00Z", "11 Jan 2022", "2022-02-30", np.datetime64("2022-01-11")]
MOMENTS += [pd.Timestamp("1970-01-01 00:00:00.000002001")]
VALUES = {
    **dict.fromkeys(["float", "float32", "integer", "unsigned", "boolean"], NUMBERS),
    **dict.fromkeys(["date", "datetime", "zoned"], MOMENTS),
    "time": [time(0, 0, 3), "00:00:03", 3],
    "duration": [timedelta(milliseconds=3), pd.Timedelta(3, "ms"), 3],
    "^text$": ["level 3", " level 3 ", np.str_("level 3"), "", "NA", "new", 3, float("nan"), [1]],
}


def outcome(call):
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            return call(), [str(warning.message) for warning in caught]
        except lw.LiftwoodError:
            return "refused"


@pytest.mark.parametrize("name", VALUES)
def test_any_value_is_scored_or_refused_as_a_column_of_it_is(table, forest, name):
    first = table.head(1)
    for value in VALUES[name]:
        frame = pl.DataFrame(first.to_dict() | {name: series_of(value)})
        expected = outcome(lambda frame=frame: forest.predict(frame).row(0, named=True))
        row = first.row(0, named=True) | {name: value}
        assert outcome(lambda row=row: forest.predict_one(row)) == expected, value


@pytest.mark.parametrize("zone", [None, "UTC", "Asia/Tokyo"])
@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_moments_become_the_ticks_of_a_column(unit, zone):
    reader = ValueReader(Feature("at", "datetime", time_unit=unit, time_zone=zone))
    for value in MOMENTS:
        expected = outcome(lambda value=value: reader._through_column(value)[0])
        assert outcome(lambda value=value: reader.encode(value)) == expected, value


def test_rare_levels_are_pooled_and_codes_match_in_any_type():
    codes = np.arange(3000) % 300
    rows = pl.DataFrame({"code": pl.Series(codes).cast(pl.String).cast(pl.Categorical)})
    model = lw.BoostedRegressor(5, early_stopping=False).fit(rows, codes % 7)
    for code, expected in enumerate(model.predict(rows.head(300))):
        forms = [str(code), code, float(code)] if code % 30 == 0 else [str(code)]
        assert {model.predict_one({"code": form})["prediction"] for form in forms} == {expected}


def test_any_mapping_will_do_and_other_rows_are_refused(table, forest):
    row = table.row(0, named=True)
    expected = forest.predict_one(row)
    assert forest.predict_one(MappingProxyType(row)) == expected
    assert forest.predict_one(pd.Series(row, dtype=object)) == expected
    with pytest.raises(lw.LiftwoodError, match=r"'date' is not in the data\. Did you mean 'Date'"):
        forest.predict_one({name.replace("date", "Date", name == "date"): 1 for name in row})
    for other in (list(row.values()), table, table.to_pandas(), None):
        with pytest.raises(lw.LiftwoodError, match="one row as a mapping"):
            forest.predict_one(other)
    with pytest.raises(lw.LiftwoodError, match="not fitted"):
        lw.UpliftForest().predict_one(row)


def test_many_threads_share_a_fresh_model(table, forest):
    forest.predict_one(table.row(0, named=True))
    fresh = pickle.loads(pickle.dumps(forest))
    with ThreadPoolExecutor(8) as pool:
        assert (
            list(pool.map(fresh.predict_one, table.to_dicts())) == forest.predict(table).to_dicts()
        )


def test_a_model_that_has_served_still_pickles(table, forest):
    row = table.row(0, named=True)
    scores = forest.predict_one(row)
    assert pickle.loads(pickle.dumps(forest)).predict_one(row) == scores


def test_a_refit_is_followed(table):
    model, row = fitted(lw.UpliftTree(), table), table.row(0, named=True)
    before = model.predict_one(row)
    fitted(model, table.with_columns(y=pl.col("y") * 2))
    assert model.predict_one(row) == pytest.approx({arm: 2 * it for arm, it in before.items()})
