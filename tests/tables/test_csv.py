"""A file as people save it gives the clean file's rows, or a message with the way on."""

import gzip
from datetime import UTC, date, datetime, time

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from liftwood.errors import LiftwoodError
from liftwood.experiment import Experiment
from liftwood.tables import Schema, collect, scan

CLEAN = """id,arm,age,spend,member,joined,city
007,None,34,1234.5,true,2024-01-15,Zürich
012,email,,20.25,false,2023-11-02,NA
113,None,51,-4.5,true,2024-02-28,New York
"""
ROWS = pl.DataFrame(
    {
        "id": ["007", "012", "113"],
        "arm": ["None", "email", "None"],
        "age": [34, None, 51],
        "spend": [1234.5, 20.25, -4.5],
        "member": [True, False, True],
        "joined": [date(2024, 1, 15), date(2023, 11, 2), date(2024, 2, 28)],
        "city": ["Zürich", "NA", "New York"],
    }
)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def dated(*dates):
    text = CLEAN
    for clean, written in zip(ROWS["joined"], dates, strict=True):
        text = text.replace(str(clean), written)
    return text


SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal comma": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands spaces": EUROPEAN.replace("1234", "1\u00a0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "minus sign": CLEAN.replace("-4.5", "\u22124.5"),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr and title": ("Campaign\n\n" + CLEAN).replace("\n", "\r"),
    "title": "Campaign, March\n\n" + CLEAN,
    "padded title": "Campaign,,,,,,\n,,,,,,\n" + CLEAN,
    "group names": "who,,about,money,,when,\n" + CLEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "empty rows": CLEAN.replace("\n", "\n\n  \n") + ",,,,,,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", " , "),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "quoted and spaced": "".join(
        '"' + line.replace(",", '" , "') + '" \n' for line in CLEAN.splitlines()
    ),
    "NA": CLEAN.replace(",,", ",NA,"),
    "letter case": CLEAN.replace("true", "TRUE").replace("false", "False"),
    "separate accents": CLEAN.replace("ü", "u\u0308"),
    "day first": dated("15/01/2024", "02/11/2023", "28/02/2024"),
    "month first": dated("1/15/2024", "11/2/2023", "2/28/2024"),
    "dotted": dated("15.01.2024", "02.11.2023", "28.02.2024"),
    "month names": dated("15 Jan 2024", "2 November 2023", "28 FEB 2024"),
}
# More rows than types are guessed from.
MANY = 2500


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        path = tmp_path / "rows.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return collect(scan(path, **options))

    return read


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_give_the_clean_rows(read, form):
    assert_frame_equal(read(SAVED[form]), ROWS)


def test_spaces_outside_quotes_leave_what_is_inside_them(read):
    rows = read('a, b\n1, "Paris, TX"\n2, "a ""b"" c"\n' + "3, x\n" * MANY + '4, "y"\n')
    assert rows["b"][[0, 1, -1]].to_list() == ["Paris, TX", 'a "b" c', "y"]
    with pytest.raises(LiftwoodError, match="quote"):
        read('a, b\n1, "x"\n2, "y\n3, z\n')


def test_gzip(tmp_path):
    (tmp_path / "rows.CSV.gz").write_bytes(gzip.compress(("Title\n" + EUROPEAN).encode()))
    assert_frame_equal(collect(scan(tmp_path / "rows.CSV.gz")), ROWS)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_must_be_named(read, encoding):
    with pytest.raises(LiftwoodError, match="encoding="):
        read(CLEAN.encode(encoding))
    assert_frame_equal(read(CLEAN.encode(encoding), encoding=encoding), ROWS)


@pytest.mark.parametrize(
    ("usual", "late", "first", "last"),
    [
        ("1", "1.5", 1.0, 1.5),
        ("1", "007", "1", "007"),
        ("1", " 2 ", 1, 2),
        ("1", "NA", 1, None),
        ("1", "None", "1", "None"),
        ("1", "18446744073709551615", 1, 2**64 - 1),
        ("1", "99999999999999999999", "1", "99999999999999999999"),
        ("", "2.5", None, 2.5),
        ("NA", "EU", "NA", "EU"),
        ("1.234", "1,5", 1234.0, 1.5),
        ("true", "maybe", "true", "maybe"),
        ("01/02/2024", "13/02/2024", date(2024, 2, 1), date(2024, 2, 13)),
        ("2024-01-02", "2024-01-02T03:04", datetime(2024, 1, 2), datetime(2024, 1, 2, 3, 4)),
    ],
)
def test_types_come_from_the_whole_file(read, usual, late, first, last):
    values = read("k;x\n" + f"a;{usual}\n" * MANY + f"a;{late}\n")["x"]
    assert [repr(values[0]), repr(values[-1])] == [repr(first), repr(last)]


def test_late_blank_rows_are_dropped_but_not_rows_with_gaps(read):
    rows = read("a,b,c,d\n" + "1,2,3,4\n" * MANY + "\n,,,\n,2,,\n1\n")
    assert rows.slice(MANY).rows() == [(None, 2, None, None), (1, None, None, None)]


@pytest.mark.parametrize("rows_before", [3, MANY])
@pytest.mark.parametrize(
    ("last", "cause"),
    [
        (b"Paris, TX,2", "more values than the header"),
        (b"a,b,,,c", "more values than the header"),
        (b'"Paris,2\nRome,3', "quote"),
        (b"Total,9", "footer"),
        (b"Z\xfcrich,2", "encoding="),
    ],
)
def test_broken_rows_are_refused_with_the_file_and_cause(read, rows_before, last, cause):
    with pytest.raises(LiftwoodError, match=rf"rows\.csv.*{cause}"):
        read(b"city,n\n" + b"Rome,1\n" * rows_before + last + b"\n")


@pytest.mark.parametrize("rows_after", [0, 2, MANY])
@pytest.mark.parametrize("first", [b'5" tv,1', b'1,5" tv', b'"tv,1', b'\n5" tv,1'])
def test_a_stray_quote_in_the_first_row_loses_no_rows(read, first, rows_after):
    with pytest.raises(LiftwoodError, match=r"rows\.csv.*quote"):
        read(b"item,n\n" + first + b"\n" + b"radio,1\n" * rows_after)


@pytest.mark.parametrize(
    ("text", "comma", "point"),
    [("k;x\na;1.234\nb;5\n", 1234, 1.234), ('k,x\na,"1,234"\nb,5\n', 1.234, 1234)],
)
def test_an_ambiguous_mark_needs_the_option(read, text, comma, point):
    with pytest.raises(LiftwoodError, match=r"'x'.*decimal_comma=True"):
        read(text)
    assert read(text, decimal_comma=True)["x"][0] == comma
    assert read(text, decimal_comma=False)["x"][0] == point


def test_the_option_settles_prices_too(read):
    text = "k;x\na;1.234 €\nb;5 €\n"
    with pytest.raises(LiftwoodError, match=r"'x'.*decimal_comma=True"):
        Schema.infer(read(text), ["x"])
    assert read(text, decimal_comma=True)["x"].to_list() == [1234, 5]


@pytest.mark.parametrize(("witness", "value"), [("0,5", 1234), ("0.5", 1.234)])
def test_another_column_settles_the_mark(read, witness, value):
    assert read(f"x;y\n1.234;{witness}\n5;1\n")["x"][0] == value


@pytest.mark.parametrize(("day", "layout"), [("01/02/2024", "%d/%m/%Y"), ("01/02/24", "%d/%m/%y")])
def test_ambiguous_dates_need_the_option_once_they_are_used(read, day, layout):
    text = f"x,day\n1,{day}\n"
    with pytest.raises(LiftwoodError, match=r"'day'.*date_format="):
        Schema.infer(read(text), ["day"])
    assert read(text, date_format=layout)["day"][0] == date(2024, 2, 1)


def test_times(read):
    rows = read(
        "zoned,fine,clock\n"
        "2024-01-02T03:00:00+01:00,2024-01-02 03:00:00.000000001,09:30:00\n"
        "2024-01-02 03:00Z,2024-01-02 03:00:00.000000002,10:00:00.5\n"
    )
    assert rows["zoned"].to_list() == [datetime(2024, 1, 2, hour, tzinfo=UTC) for hour in (2, 3)]
    assert rows["fine"].to_physical().diff()[1] == 1
    assert rows["clock"].to_list() == [time(9, 30), time(10, 0, 0, 500_000)]


def test_words_that_may_name_an_arm_stay_as_they_are(read):
    rows = read("a,b,c,d\nNone,10%,Y,NA\n10,20%,N,EU\n")
    assert rows.rows() == [("None", "10%", "Y", "NA"), ("10", "20%", "N", "EU")]


@pytest.mark.parametrize("rows", [2, MANY])
def test_arms_that_are_equal_as_numbers_stay_apart(tmp_path, read, rows):
    path = tmp_path / "versions.csv"
    path.write_text("arm,y\n" + "".join(f"{arm},0.5\n" * rows for arm in ("1.0", "1.1", "1.10")))
    experiment = Experiment(path, treatment="arm", outcome="y", control="1.0")
    assert experiment.arms == ["1.0", "1.1", "1.10"]
    assert read("arm\n1.0\n1\n1.5\n", labels="arm")["arm"].to_list() == [1, 1, 1.5]


@pytest.mark.parametrize("late", ["Total,9.5", "1.5,2.5,3"])
def test_broken_rows_are_also_refused_among_plain_numbers(read, late):
    with pytest.raises(LiftwoodError, match=r"rows\.csv.*(footer|more values)"):
        read("a,b\n" + "1.5,2.5\n" * MANY + late)


def test_null_values_replace_the_usual_words_in_every_column(read):
    rows = read("a,b,c\n-999,?,NA\n5,x,1\n", null_values=["-999", "?"])
    assert rows.rows() == [(None, None, "NA"), (5, "x", "1")]


def test_a_repeated_header_is_never_picked_silently(read):
    rows = read(",age,age\n0,1,2\n")
    assert rows.columns == ["column_1", "age (1)", "age (2)"]
    with pytest.raises(LiftwoodError, match=r"Did you mean 'age \("):
        Schema.infer(rows, ["age"])


@pytest.mark.parametrize(
    ("text", "names", "height"),
    [
        (",arm,y\nu1,mail,yes\nu2,ctl,no\n", "column_1 arm y", 2),
        (",arm,y\nu1,mail,NA\nu2,ctl,1\n", "column_1 arm y", 2),
        ("id,,y\nu1,mail,yes\nu2,mail,no\n", "id column_2 y", 2),
        (",about,money\nid,age,spend\nu1,2,3\n", "id age spend", 1),
        ("# note, with, commas, many\na,b\n1,2\n3,4\n", "a b", 2),
        ("# note, with, commas, many\n# and, more, too\na,b\nu,v\n", "a b", 1),
        ("who,,money\nid,mail,spend\nu1,mail,3\n", "id mail spend", 1),
        ("# note, short\na,b\n1,2\n", "a b", 1),
        ("Campaign, March, north, final\na,b\n1,2\n3,4\n", "a b", 2),
        ("#,b\n1,2\n3,4\n", "# b", 2),
        ("#id,b\nu,v\nw,x\n", "#id b", 2),
        ("a,b,c\nu,v\nw,x\n", "a b c", 2),
    ],
)
def test_the_header_is_told_from_notes_and_from_rows_of_text(read, text, names, height):
    rows = read(text)
    assert (rows.columns, rows.height) == (names.split(), height)


def test_options_override_what_is_detected(read):
    assert read("a,b\nc,d\n1,2\n", skip_lines=1).columns == ["c", "d"]
    assert read("a:b,c\n1:2,3\n", separator=":", decimal_comma=True).row(0) == (1, 2.3)


def test_files_without_rows(read):
    assert read("a,b\n").shape == (0, 2)
    with pytest.raises(LiftwoodError, match="is empty"):
        read("")


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("separator", ";;"),
        ("decimal_comma", "yes"),
        ("encoding", "klingon"),
        ("skip_lines", -1),
        ("date_format", "dd/mm/yyyy"),
        ("date_format", "%Q"),
    ],
)
def test_bad_options_are_refused_by_name(read, option, value):
    with pytest.raises(LiftwoodError, match=f"{option} must"):
        read(CLEAN, **{option: value})


class TestScoredFile:
    training = pl.DataFrame({"code": ["01", "1"], "x": [0.5, 1.5], "n": [1, 2]})
    schema = Schema.infer(training, training.columns, categorical=["code"])

    def test_features_take_the_models_types_and_names(self, read):
        rows = read("CODE,x,n\n1,3,\n1,4,\n", schema=self.schema)
        assert rows.select("code", "x").schema == {"code": pl.String, "x": pl.Float64}
        code, _, (_, missing) = self.schema.encode(rows).columns
        assert code[0].tolist() == [2, 2]
        assert missing.all()

    @pytest.mark.parametrize("late", ["007", "99999999999999999999", "+49", "1.50", "NA", "1e3"])
    @pytest.mark.parametrize("rows_before", [1, MANY])
    def test_kept_columns_stay_as_typed(self, read, late, rows_before):
        rows = read("id,plain\n" + "5,-6\n" * rows_before + f"{late},7\n", keep=["id", "plain"])
        assert rows[[0, -1]].rows() == [("5", -6), (late, 7)]

    @pytest.mark.parametrize("x", ["1.50", "1,5"])
    def test_a_kept_column_may_be_a_feature(self, read, x):
        rows = read(f"code;x;n\n01;{x};007\n", schema=self.schema, keep=["code", "x", "n"])
        assert rows.select("code", "n").row(0) == ("01", "007")
        assert [values[0] for values, _ in self.schema.encode(rows).columns] == [1, 1.5, 7]

    @pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
    @pytest.mark.parametrize("rows_before", [1, MANY])
    def test_empty_rows_keep_their_place_unless_an_id_does(self, read, rows_before, end):
        lines = ["id,code,x,n", *["a,1,2.5,3"] * rows_before, "", '"b', "", 'b",1,4.5,3', ",,,"]
        text = end.join([*lines, "  ", "c,1,5.5,3", '"",,,', "", ""])
        by_position = read(text, schema=self.schema)["x"].to_list()
        assert by_position[rows_before:] == [4.5, None, 5.5, None]
        assert read(text, schema=self.schema, keep="id")["x"].to_list()[rows_before:] == [4.5, 5.5]

    def test_in_a_file_of_one_column_a_blank_line_is_a_missing_value(self, read):
        schema = Schema.infer(self.training, ["x"])
        assert read("x\n1.5\n\n2.5\n", schema=schema)["x"].to_list() == [1.5, None, 2.5]

    @pytest.mark.parametrize(
        ("late", "row"),
        [("1,1e2,007", (100, 7)), ("1,NA,2.5", (None, 2.5)), ('1,"1,000.5",4 ', (1000.5, 4))],
    )
    def test_late_values_that_polars_cannot_parse_are_still_read(self, read, late, row):
        rows = read("code,x,n\n" + "1,2.5,3\n" * MANY + late, schema=self.schema)
        assert rows.select("x", "n")[[0, -1]].rows() == [(2.5, 3), row]

    def test_other_columns_may_be_left_as_text(self, read):
        text = "code,x,n,other\n" + "1,2.5,3,4.5\n" * MANY
        assert read(text, schema=self.schema)["other"][0] == 4.5
        assert read(text, schema=self.schema, type_others=False).row(0) == ("1", 2.5, 3, "4.5")

    def test_a_stray_word_is_refused_before_any_scoring(self, read):
        with pytest.raises(LiftwoodError, match=r"'x'.*'unknown'.*null_values="):
            read("code,x,n\n" + "1,2,3\n" * MANY + "1,unknown,3\n", schema=self.schema)


@pytest.mark.parametrize(
    "name", ["hillstrom.csv", "bruhn_school.csv", "ist.csv.gz", "card.csv", "lalonde.csv.gz"]
)
def test_public_data_match_a_plain_reading(public_data, name):
    plain = pl.read_csv(public_data / name, infer_schema_length=None, null_values="NA")
    trimmed = plain.with_columns(pl.col(pl.String).str.strip_chars())
    assert_frame_equal(collect(scan(public_data / name)), trimmed)
