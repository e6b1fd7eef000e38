import polars as pl
import pytest
from polars.testing import assert_frame_equal

import liftwood as lw

READERS = {"parquet": pl.read_parquet, "csv": pl.read_csv, "arrow": pl.read_ipc}


@pytest.fixture(scope="module")
def model():
    return lw.UpliftForest(n_estimators=10).fit(lw.datasets.make_campaign(5000))


@pytest.fixture(scope="module")
def customers():
    return lw.datasets.make_campaign(3000, random_state=1).frame


@pytest.mark.parametrize("kind", READERS)
def test_files_score_as_their_rows_do_in_memory(model, customers, tmp_path, kind):
    for number, part in enumerate(customers.iter_slices(1100)):
        getattr(part, "write_ipc" if kind == "arrow" else f"write_{kind}")(
            tmp_path / f"in{number}.{kind}"
        )
    output = tmp_path / f"scores.{kind}"
    assert lw.score_files(model, tmp_path / f"in*.{kind}", output, keep="customer_id") == 3000
    expected = model.predict(customers, keep="customer_id")
    assert_frame_equal(READERS[kind](output), expected, check_exact=True)


def test_no_rows_give_a_file_with_the_columns(model, customers, tmp_path):
    assert lw.score_files(model, customers.clear(), tmp_path / "scores.parquet") == 0
    assert pl.read_parquet(tmp_path / "scores.parquet").schema == model.predict(customers).schema


def test_unseen_levels_are_counted_over_all_files(model, customers, tmp_path):
    for name in "ab":
        changed = customers.head(7).with_columns(channel=pl.lit("pigeon"))
        changed.write_parquet(tmp_path / f"{name}.parquet")
    with pytest.warns(lw.LiftwoodWarning) as caught:
        lw.score_files(model, tmp_path / "*.parquet", tmp_path / "scores.csv")
    assert "14 in 'channel'" in str(caught[0].message)


def test_an_input_is_never_overwritten(model, customers, tmp_path):
    path = tmp_path / "customers.parquet"
    customers.write_parquet(path)
    for source in (path, tmp_path / "*.parquet", [path], pl.scan_parquet(path), lw.scan(path)):
        with pytest.raises(lw.LiftwoodError, match="also an input"):
            lw.score_files(model, source, path)
    assert_frame_equal(pl.read_parquet(path), customers)


def test_a_bad_value_late_in_the_input_leaves_the_earlier_output(model, customers, tmp_path):
    output = tmp_path / "scores.csv"
    output.write_text("earlier")
    ages = customers["age"].cast(pl.String).scatter(2999, "old")
    with pytest.raises(lw.LiftwoodError, match=r"'age'.*'old'"):
        lw.score_files(model, customers.with_columns(ages).lazy(), output)
    with pytest.raises(lw.LiftwoodError, match="'age' is not in the data"):
        lw.score_files(model, customers.drop("age"), output)
    assert output.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [output]


def test_an_unknown_format_is_refused(model, customers, tmp_path):
    with pytest.raises(lw.LiftwoodError, match=r"must end in one of \.parquet"):
        lw.score_files(model, customers, tmp_path / "scores.xlsx")
