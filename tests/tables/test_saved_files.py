"""However a table was saved, fitting it gives the clean file's model and scoring it its scores."""

import gzip
import io
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import liftwood as lw
from liftwood.cli import main

ROLES = {"treatment": "arm", "control": "none", "outcome": "bought", "exclude": ["id"]}


def table(rows=600):
    rng = np.random.default_rng(0)
    spend, age = rng.gamma(2, 600, rows).round(2), rng.integers(18, 80, rows)
    member, day = rng.random(rows) < 0.3, rng.integers(0, 365, rows)
    city = rng.choice(["Zürich", "New York", "Lyon", ""], rows, p=[0.4, 0.25, 0.15, 0.2])
    treated = rng.random(rows) < 0.5
    effect = ((spend > 1000) * 1.0 + (age > 50) + member + (day > 180) + 2 * (city == "")) / 7
    return pl.DataFrame(
        {
            "id": [f"{row:05}" for row in range(rows)],
            "arm": np.where(treated, "mail", "none"),
            "spend": [None if row % 17 == 3 else it for row, it in enumerate(spend.tolist())],
            "age": [None if row % 13 == 5 else it for row, it in enumerate(age.tolist())],
            "member": [None if row % 19 == 7 else it for row, it in enumerate(member.tolist())],
            "joined": [date(2024, 1, 1) + timedelta(it) for it in day.tolist()],
            "city": [it or None for it in city.tolist()],
            "bought": rng.random(rows) < 0.05 + treated * effect,
        }
    )


ROWS = table()
CLEAN = ROWS.write_csv()
EUROPEAN = ROWS.write_csv(separator=";", decimal_comma=True, date_format="%d.%m.%Y")


def truths(yes, no):
    words = pl.col(pl.Boolean).replace_strict({True: yes, False: no}, default=None)
    return ROWS.with_columns(words).write_csv()


def workbook(rows, title=None, cover=False):
    import xlsxwriter

    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        if cover:
            notes, old = book.add_worksheet(), book.add_worksheet()
            notes.write(0, 0, "Exported in March")
            rows.head(50).write_excel(book, old)
            old.hide()
        sheet = book.add_worksheet()
        if title:
            sheet.write(0, 0, title)
        rows.write_excel(book, sheet, position="B3" if title else "A1")
    return file.getvalue()


SAVED = {
    "semicolons.csv": ROWS.write_csv(separator=";"),
    "tabs.tsv": ROWS.write_csv(separator="\t"),
    "decimal commas.csv": EUROPEAN,
    "quoted decimal commas.csv": ROWS.write_csv(decimal_comma=True),
    "byte-order mark.csv": "\ufeff" + CLEAN,
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "title.csv": "Campaign, March\n\n" + CLEAN,
    "empty rows.csv": CLEAN.replace("\n001", "\n\n,,,,,,,\n001") + "\n\n",
    "empty margin.csv": "," + CLEAN.replace("\n", "\n,"),
    "NA.csv": ROWS.write_csv(null_value="NA"),
    "NULL.csv": ROWS.write_csv(null_value="NULL"),
    "as R writes it.csv": ROWS.write_csv(null_value="NA", quote_style="non_numeric"),
    "spaces.csv": CLEAN.replace(",", " , "),
    "spaces before quotes.csv": ROWS.write_csv(quote_style="non_numeric").replace(",", ", "),
    "day first.csv": ROWS.write_csv(date_format="%d/%m/%Y"),
    "month first.csv": ROWS.write_csv(date_format="%-m/%-d/%Y"),
    "month names.csv": ROWS.write_csv(date_format="%d %b %Y"),
    "midnights.csv": ROWS.write_csv(date_format="%Y-%m-%d 00:00:00"),
    "capitals.csv": truths("TRUE", "FALSE"),
    "ones.csv": truths("1", "0"),
    "yes.csv": truths("Yes", "No"),
    "letters.csv": truths("T", "F"),
    "gzip.csv.gz": gzip.compress(CLEAN.encode()),
    "all at once.csv.gz": gzip.compress(("\ufeffMärz\n" + EUROPEAN).replace("\n", "\r\n").encode()),
    "workbook.xlsx": lambda: workbook(ROWS),
    "notes and a hidden sheet.xlsx": lambda: workbook(ROWS, cover=True),
    "workbook with a title.xlsx": lambda: workbook(ROWS, "Campaign"),
}

#: An outcome of words needs positive=.
EVENTS = {"yes.csv": "Yes", "letters.csv": "T"}


def saved(folder, name, content):
    content = content() if callable(content) else content
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def fitted(source, positive=None):
    return lw.UpliftForest("kl", n_estimators=8, min_samples_leaf=10).fit(
        lw.Experiment(source, positive=positive, **ROLES)
    )


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return fitted(saved(tmp_path_factory.mktemp("clean"), "clean.csv", CLEAN))


def test_every_feature_counts_and_the_clean_file_is_the_frame(model):
    assert model.importances()["importance"].min() > 0
    assert_frame_equal(fitted(ROWS).predict(ROWS), model.predict(ROWS), check_exact=True)


@pytest.mark.parametrize("name", SAVED)
def test_a_fitted_file_gives_the_clean_model(name, model, tmp_path):
    path = saved(tmp_path, name, SAVED[name])
    found, expected = fitted(path, EVENTS.get(name)), model.predict(ROWS)
    assert_frame_equal(found.predict(ROWS), expected, check_exact=True)
    assert_frame_equal(found.predict(path, keep="id").collect().drop("id"), expected)


@pytest.mark.parametrize("name", SAVED)
def test_a_scored_file_gives_the_clean_scores_and_ids(name, model, tmp_path):
    output = tmp_path / "scores.parquet"
    summary = lw.score_files(model, saved(tmp_path, name, SAVED[name]), output, keep="id")
    assert not summary.findings()
    assert_frame_equal(pl.read_parquet(output), model.predict(ROWS, keep="id"), check_exact=True)


@pytest.mark.parametrize("name", EVENTS)
def test_an_outcome_of_words_is_refused_with_the_option(name, tmp_path):
    with pytest.raises(lw.LiftwoodError, match=r"'bought'.*positive="):
        fitted(saved(tmp_path, name, SAVED[name]))


@pytest.mark.parametrize("name", ["all at once.csv.gz", "as R writes it.csv", "workbook.xlsx"])
def test_the_commands_read_them_too(name, tmp_path):
    def scores(path):
        roles = ["--treatment=arm", "--control=none", "--outcome=bought", "--exclude=id"]
        model, output = f"{path}.lw", f"{path}.out.csv"
        assert main(["fit", str(path), *roles, "--n-estimators=4", "-o", model]) == 0
        assert main(["score", model, str(path), "--keep=id", "-o", output]) == 0
        assert main(["drift", str(path), str(clean), "--exclude=id"]) == 0
        return Path(output).read_text()

    clean = saved(tmp_path, "clean.csv", CLEAN)
    assert scores(saved(tmp_path, name, SAVED[name])) == scores(clean)


def test_na_among_codes_is_a_level_until_an_option_settles_it(tmp_path):
    codes = {"Zürich": "CH", "New York": "US", "Lyon": "FR"}
    rows = ROWS.with_columns(pl.col("city").replace(codes))
    path = saved(tmp_path, "codes.csv", rows.write_csv(null_value="NA"))
    with pytest.warns(lw.LiftwoodWarning, match=r"'city' holds 'NA'.*null_values=.*categorical="):
        assert "NA" in fitted(path).schema_.features[-1].levels
    assert (
        "NA"
        in lw.tables.Schema.infer(lw.scan(path), ["city"], categorical="city").features[0].levels
    )
    settled = fitted(lw.scan(path, null_values="NA"))
    assert_frame_equal(settled.predict(rows), fitted(rows).predict(rows), check_exact=True)


def test_arms_codes_and_ids_that_are_equal_as_numbers_stay_apart(tmp_path):
    rows = ROWS.with_columns(
        pl.col("arm").replace({"none": "1.1", "mail": "1.10"}),
        pl.col("city").replace({"Zürich": "2.1", "New York": "2.10", "Lyon": "2.2"}),
        id=pl.format("7.{}", pl.int_range(pl.len())),
    )
    path, output = saved(tmp_path, "versions.csv", rows.write_csv()), tmp_path / "model.lw"
    roles = {"treatment": "arm", "control": "1.1", "outcome": "bought", "id": "id"}
    flags = [f"--{role}={value}" for role, value in (roles | {"categorical": "city"}).items()]
    assert (
        main(["fit", str(path), *flags, "--all-features", "--model=tree", "-o", str(output)]) == 0
    )
    roles |= {"categorical": ["city"], "exclude": []}
    experiment = lw.Experiment(path, **roles)
    assert experiment.frame["id"].equals(rows["id"])
    for model in (
        lw.load(output),
        lw.UpliftTree().fit(experiment),
        lw.UpliftTree().fit(path, **roles),
    ):
        assert model.arms_ == ["1.1", "1.10"]
        assert set(model.schema_.features[-1].levels) == {"2.1", "2.10", "2.2"}
