import polars as pl
import pytest
from polars.testing import assert_frame_equal

import liftwood as lw
from liftwood.engine import Census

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
    assert lw.score_files(model, tmp_path / f"in*.{kind}", output, keep="customer_id").rows == 3000
    expected = model.predict(customers, keep="customer_id")
    assert_frame_equal(READERS[kind](output), expected, check_exact=True)


def test_no_rows_give_a_file_with_the_columns(model, customers, tmp_path):
    assert lw.score_files(model, customers.clear(), tmp_path / "scores.parquet").rows == 0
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


def test_an_option_of_a_policy_is_refused_with_a_model(model, customers, tmp_path):
    with pytest.raises(lw.LiftwoodError, match=r"no 'budget' with this.*Policy"):
        lw.score_files(model, customers, tmp_path / "scores.csv", budget=5)
    with pytest.raises(lw.LiftwoodError, match=r"not str.*liftwood\.load"):
        lw.score_files("model.lw", customers, tmp_path / "scores.csv")


def test_a_table_that_a_lazy_query_joins_is_not_overwritten(model, customers, tmp_path):
    path = tmp_path / "emails.parquet"
    customers.select("customer_id", email=pl.lit("a")).write_parquet(path)
    with pytest.raises(lw.LiftwoodError, match="also an input"):
        lw.score_files(model, customers.lazy().join(pl.scan_parquet(path), "customer_id"), path)
    for keep in ("age", "customer_id"):
        lw.score_files(model, customers.lazy(), tmp_path / "scores.parquet", keep)


def test_a_feature_may_come_from_the_folders_names(model, customers, tmp_path):
    for (channel,), part in customers.group_by("channel"):
        (folder := tmp_path / "rows" / f"channel={channel}").mkdir(parents=True)
        part.drop("channel").write_parquet(folder / "0.parquet")
    lw.score_files(model, tmp_path / "rows", tmp_path / "scores.parquet", "customer_id")
    found = pl.read_parquet(tmp_path / "scores.parquet").sort("customer_id")
    assert found.equals(model.predict(customers, "customer_id").sort("customer_id"))
    with pytest.raises(lw.LiftwoodError, match="is inside"):
        lw.score_files(model, tmp_path / "rows", tmp_path / "rows" / "scores.parquet")


def test_only_the_needed_columns_are_read(model, customers, tmp_path):
    def fail(values):
        raise AssertionError

    rows = customers.lazy().with_columns(other=pl.col("age").map_batches(fail, pl.Int64))
    assert lw.score_files(model, rows, tmp_path / "scores.parquet").rows == 3000


def test_the_summary_names_the_feature_that_drifted(model, customers, tmp_path):
    calm = lw.score_files(model, customers, tmp_path / "scores.parquet")
    assert "no unseen levels and no drifted features" in str(calm)
    with pytest.warns(lw.LiftwoodWarning, match="drifted since training: 'age'"):
        summary = lw.score_files(
            model, customers.with_columns(pl.col("age") + 10), tmp_path / "scores.parquet"
        )
    assert [row["feature"] for row in summary.to_dict()["drifted"]] == ["age"]


def test_the_census_weighs_each_batch_by_its_rows_whatever_their_rhythm():
    rows = pl.DataFrame({"x": [0, 1] * 50})
    predictor = lw.BoostedRegressor(1).fit(rows, rows["x"]).fitted_.predictor
    census = Census(counts_bins=True)
    for batch in (pl.DataFrame({"x": [0, 1] * 49_152}), pl.DataFrame({"x": [None] * 1696})):
        predictor.array(batch, predictor.outputs(range(1)), 1, census)
    assert (census.rows, census.counted) == (100_000, 2048 + 1696)
    shares = census.bin_counts(1)[0, :3] / census.counted
    assert shares[0] == pytest.approx(0.01696, abs=0.001)
    assert shares[1:] == pytest.approx(0.49, abs=0.04)


def test_progress_goes_to_standard_error(model, customers, tmp_path, capsys):
    lw.score_files(model, customers, tmp_path / "scores.parquet")
    assert capsys.readouterr() == ("", "")
    for source in (customers, customers.lazy()):
        lw.score_files(model, source, tmp_path / "scores.parquet", progress=True)
        shown = capsys.readouterr()
        assert ("3,000" in shown.err, shown.out) == (True, "")


def test_plain_boosting(customers, tmp_path):
    rows, path = customers.select("age", "channel"), tmp_path / "scores.parquet"
    regressor = lw.BoostedRegressor(5).fit(rows, customers["age"].fill_null(0))
    lw.score_files(regressor, customers, path, "customer_id")
    assert pl.read_parquet(path)["prediction"].to_list() == regressor.predict(rows).tolist()
    classifier = lw.BoostedClassifier(20).fit(rows, customers["age"].fill_null(0) > 40)
    lw.score_files(classifier, customers, path)
    expected = zip(classifier.predict(rows), classifier.predict_proba(rows)[:, 1], strict=True)
    assert pl.read_parquet(path).rows() == list(expected)


FORMULAS = ["=1+1", "+cmd|' /C calc'!A0", "-2+3", "@SUM(A1)", " =A1", "\tx", "-f(1)"]
IDS = [
    "007",
    "-12",
    "+49 30 1234",
    "-Nq3_x",
    "@anna",
    "+kd8/Zq1PbW0u7c+Yg==",
    "a=b",
    "-1.5e-3",
    None,
]


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_text_in_a_csv_file_is_no_formula_and_ids_are_exact(model, customers, tmp_path, dtype):
    text = pl.Series("=note", (FORMULAS + IDS) * 100, dtype)
    rows, path = customers.head(len(text)).with_columns(text), tmp_path / "scores.csv"
    with pytest.warns(lw.LiftwoodWarning, match="apostrophe: 700 in '=note'"):
        lw.score_files(model, rows, path, "=note")
    found = pl.read_csv(path, infer_schema=False)["'=note"].head(16).to_list()
    assert found == [f"'{formula}" for formula in FORMULAS] + IDS
    lw.score_files(model, rows, path, "=note", escape_formulas=False)
    assert pl.read_csv(path, infer_schema=False)["=note"].to_list() == text.to_list()


def test_a_column_that_csv_cannot_hold_is_refused(model, customers, tmp_path):
    rows = customers.with_columns(tags=pl.lit([1, 2]))
    with pytest.raises(lw.LiftwoodError, match="cannot hold the column 'tags'"):
        lw.score_files(model, rows, tmp_path / "scores.csv", "tags")


def test_a_misspelt_option_of_a_policy_is_refused(model, customers, tmp_path):
    policy = lw.Policy(model, value=1, cost=0.1)
    with pytest.raises(lw.LiftwoodError, match="takes no 'budgt'"):
        lw.score_files(policy, customers, tmp_path / "arms.csv", budgt=3)


@pytest.mark.parametrize("path", ["", "a" * 300 + ".csv", "a\0.csv"], ids=["empty", "long", "nul"])
def test_what_can_name_no_file_is_refused(model, customers, tmp_path, monkeypatch, path):
    monkeypatch.chdir(tmp_path)
    customers.write_parquet("bystander.parquet")
    with pytest.raises(lw.LiftwoodError, match="No file matches"):
        lw.score_files(model, path, "../scores.csv")
    with pytest.raises(lw.LiftwoodError, match="Cannot write"):
        lw.score_files(model, customers, path)
