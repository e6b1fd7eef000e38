"""A schema reads a column alike in any type and any batch, or refuses it by name."""

import json
import pickle
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from liftwood.errors import LiftwoodError, LiftwoodWarning
from liftwood.tables import Schema, collect, scan


def frame(values):
    return pl.DataFrame({"x": values})


def infer(values, **options):
    return Schema.infer(frame(values), ["x"], **options)


def encoded(schema, values):
    """The column as the engine sees it, with None where it is missing."""
    schema.check(frame(values))
    ((array, missing),) = schema.encode(frame(values)).columns
    types = ["uint8"] if schema.features[0].is_category else ["f4", "f8", "i4", "i8", "u8"]
    assert array.dtype in types
    assert array.flags.c_contiguous
    missing = np.isnan(array) if missing is None else missing
    return [None if gap else value for value, gap in zip(array.tolist(), missing, strict=True)]


INTEGERS = pl.Series([0, 1, None])
DAYS = pl.Series([date(2024, 1, 2), date(1960, 5, 6), None])
MIDNIGHTS = DAYS.cast(pl.Datetime("us"))
INSTANTS = MIDNIGHTS.dt.replace_time_zone("Asia/Tokyo")
SPANS = pl.Series([timedelta(days=1), timedelta(seconds=-3), None])
TIMES = pl.Series([time(9, 30), time(0), None])
WORDS = pl.Series(["b", "a", None])
FRACTIONS = pl.Series([0.1, 1234.567, None])
NUMBER_TYPES = [pl.Int8, pl.UInt32, pl.UInt64, pl.Int128, pl.Float32, pl.Float64, pl.Boolean]
ALIKE = {
    "numbers": [
        *(INTEGERS.cast(dtype) for dtype in [*NUMBER_TYPES, pl.Decimal(9, 0), pl.Decimal(9, 2)]),
        pl.Series([0.0, 1.0, float("nan")]),
        pl.Series(["0", " 1", "NA"]),
        pl.Series(["0.0", "1.0", ""]),
        pl.Series(["False", "TRUE", None]),
    ],
    "fractions": [FRACTIONS, FRACTIONS.cast(pl.Decimal(9, 3)), FRACTIONS.cast(pl.String)],
    "days": [
        DAYS,
        DAYS.cast(pl.String),
        MIDNIGHTS.cast(pl.String),
        pl.Series(["2 Jan 2024", "6 May 1960", None]),
        *(DAYS.cast(pl.Datetime(unit)) for unit in ("ms", "ns")),
        MIDNIGHTS.dt.replace_time_zone("UTC"),
    ],
    "instants": [INSTANTS, INSTANTS.dt.convert_time_zone("UTC"), INSTANTS.cast(pl.String)],
    "durations": [SPANS, SPANS.cast(pl.Duration("ms"))],
    "times": [TIMES, TIMES.cast(pl.String)],
    "words": [
        WORDS,
        WORDS.cast(pl.Categorical),
        WORDS.cast(pl.Enum(["z", "b", "a"])),
        pl.Series([" b", "a ", ""]),
    ],
}


@pytest.mark.parametrize("family", ALIKE)
def test_a_changed_type_encodes_the_same(family):
    for trained in ALIKE[family]:
        schema = infer(trained)
        expected = encoded(schema, trained)
        assert expected[0] != expected[1]
        for changed in ALIKE[family]:
            assert encoded(schema, changed) == expected, (trained, changed)
            assert encoded(schema, changed[1:2]) == expected[1:2], (trained, changed)
        for dtype in (pl.Null, pl.String, pl.Float64, pl.Date):
            assert encoded(schema, pl.Series([None], dtype=dtype)) == expected[2:]
        assert encoded(schema, trained.clear()) == []


def test_levels_match_across_formats():
    forms = [*ALIKE["numbers"], pl.Series(["00", "01", None])]
    for trained in [*(form.head(2) for form in forms), pl.Series(["N", "Y"])]:
        schema = infer(trained, categorical=["x"])
        for changed in forms:
            assert encoded(schema, changed) == [1, 2, 0], (trained, changed)
            assert schema.encode(frame(changed)).unseen == {}


def test_levels_that_only_look_alike_stay_apart():
    assert encoded(infer(["01", "1"], categorical=["x"]), ["1", "01", "1.0"]) == [2, 1, 0]
    assert encoded(infer(["N", "S"]), ["N", "0", "F"]) == [1, 0, 0]


@pytest.mark.parametrize(
    ("trained", "changed"),
    [
        (INTEGERS, DAYS),
        (DAYS, INTEGERS),
        (SPANS, TIMES),
        (SPANS, ["1 day"]),
        (MIDNIGHTS, INSTANTS),
        (INSTANTS, ["2024-01-02 00:00"]),
        (FRACTIONS, ["1", "many"]),
        (FRACTIONS, ["1,234"]),
        (FRACTIONS, ["12%"]),
        (["12%", "5%"], [0.12]),
        (["12%", "5%"], ["0.12"]),
        (DAYS, ["01/02/2024"]),
        (INTEGERS, [str(2**60 + 1), "0.5"]),
        (INTEGERS, pl.Series([2**70], dtype=pl.Int128)),
        (WORDS, [[1]]),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(trained, changed):
    with pytest.raises(LiftwoodError, match="olumn 'x'"):
        infer(trained).encode(frame(changed))


def test_check_refuses_types_and_missing_columns_of_a_lazy_frame():
    with pytest.raises(LiftwoodError, match="'x' as dates, but here it has type Int64"):
        infer(DAYS).check(frame(INTEGERS).lazy())
    for use in (infer(DAYS).check, infer(DAYS).encode):
        with pytest.raises(LiftwoodError, match="feature column 'x' is not"):
            use(pl.DataFrame({"y": DAYS}))


def test_columns_are_matched_by_name_and_not_copied():
    rows = pl.DataFrame({"a": [0.5, float("inf")], "b": [1, 2], "extra": [[1], [2]]})
    columns = Schema.infer(rows, ["b", "a"]).encode(rows).columns
    for (array, missing), name in zip(columns, "ba", strict=True):
        assert np.shares_memory(array, rows[name].to_numpy())
        assert missing is None


def test_numbers_are_not_read_to_infer_their_schema():
    def fail(batch):
        raise AssertionError

    assert Schema.infer(frame(FRACTIONS).lazy().map_batches(fail), ["x"]) == infer(FRACTIONS)


@pytest.mark.parametrize(
    "values",
    [
        pl.Series([2**62, 2**62 + 1, None]),
        pl.Series([2**64 - 2, 2**64 - 1, None], dtype=pl.UInt64),
        pl.Series([Decimal(2**62), Decimal(2**62 + 1), None]),
        pl.Series([2**60, 2**60 + 1, None]).cast(pl.Datetime("ns")),
    ],
)
def test_large_values_stay_distinct_also_in_a_csv_copy(values, tmp_path):
    schema = infer(values)
    low, high, _ = encoded(schema, values)
    assert high - low == 1
    frame(values).with_row_index().write_csv(tmp_path / "copy.csv")
    copy = collect(scan(tmp_path / "copy.csv", schema=schema))
    assert encoded(schema, copy["x"]) == [low, high, None]


def test_a_float32_feature_rounds_what_it_is_given():
    narrow = FRACTIONS.cast(pl.Float32)
    assert encoded(infer(narrow), FRACTIONS) == encoded(infer(narrow), narrow)


def test_a_day_beyond_the_trained_unit_stays_the_latest():
    schema = infer(DAYS.cast(pl.Datetime("ns")))
    near, far = encoded(schema, [datetime(2200, 1, 1), datetime(9999, 12, 31)])
    assert near < far


@pytest.mark.parametrize("count", [254, 255, 256, 257, 65_536])
def test_common_levels_get_a_bin_and_rare_ones_are_pooled(count):
    levels = [f"level {index:05}" for index in range(count)]
    schema = infer([*levels, *levels, levels[-1]])
    (feature,) = schema.features
    assert feature.level_bins == min(count + 1, 256)
    assert [feature.bin_levels(bin) for bin in range(3)] == [[], levels[-1:], levels[:1]]
    assert feature.bin_levels(255) == levels[253:-1]
    rows = [levels[-1], levels[-2], "new", "new", None]
    assert encoded(schema, rows) == [1, min(count, 255), 0, 0, 0]
    assert schema.encode(frame(rows)).unseen == {"x": 2}


@given(
    st.lists(st.sampled_from(["a", "b", "NA", "None", "é", "e\u0301", " a", "", None])), st.data()
)
def test_a_row_encodes_alike_in_any_batch(values, data):
    schema = infer(["a", "é", "None", "None"])
    values = pl.Series(values, dtype=data.draw(st.sampled_from([pl.String, pl.Categorical])))
    bins = {"None": 1, "a": 2, " a": 2, "é": 3, "e\u0301": 3}
    assert encoded(schema, values) == [bins.get(value, 0) for value in values]


def test_lazy_inference_counts_every_batch(tmp_path):
    rows = frame(["early"] * 40 + ["late"] * 60)
    rows.write_parquet(tmp_path / "rows.parquet", row_group_size=2)
    assert Schema.infer(scan(tmp_path / "rows.parquet"), ["x"]).features[0].levels == (
        "late",
        "early",
    )


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (["1,5", "1.234"], [1.5, 1234]),
        (["$1,200.50", "-$3"], [1200.5, -3]),
        (["12%", "1.5 %", "n/a"], [12, 1.5, None]),
        (["01", "12"], [1, 12]),
        (["13/01/1970", "02/01/1970"], [12, 1]),
    ],
)
def test_numbers_and_dates_in_text_are_converted(text, values):
    schema = infer(text)
    assert [encoded(schema, [each])[0] for each in text] == values


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([f"user {index}" for index in range(50)], "id or free text"),
        (pl.Series([f"u{index}" for index in range(50)], dtype=pl.Categorical), "id or free text"),
        ([f"{index:05}" for index in range(50)], "id or free text"),
        (["1", "2", "3", "unknown"], "mostly numbers, but also 'unknown'"),
        (["$1", "€2"], "mixed notation"),
        (["12%", "0.5"], "mixed notation"),
        (["01", "1"], "would not stay distinct"),
        (["1,234", "5"], "decimal_comma="),
        (["01/02/2024"], "date_format="),
    ],
)
def test_doubtful_text_is_a_category_only_on_request(values, cause):
    with pytest.raises(LiftwoodError, match=f"'x'.*{cause}"):
        infer(values)
    assert set(infer(values, categorical=["x"]).features[0].levels) == set(values)


def test_a_categorical_type_is_taken_at_its_word():
    assert infer(pl.Series(["2", "1", "2"], dtype=pl.Categorical)).features[0].levels == ("2", "1")


def test_one_word_typed_in_two_ways_is_reported():
    with pytest.warns(LiftwoodWarning, match="'EMAIL', 'email'"):
        infer(["email", "EMAIL", "post"])


@pytest.mark.parametrize("values", [[[1]], [{"a": 1}], [b"a"]])
def test_nested_and_binary_types_are_refused(values):
    with pytest.raises(LiftwoodError, match="'x' has type"):
        infer(values)


def test_categorical_must_name_features():
    with pytest.raises(LiftwoodError, match="categorical= names 'y'"):
        infer(INTEGERS, categorical=["y"])


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        (FRACTIONS.cast(pl.Float32), "0.1"),
        ([2**62 + 1], str(2**62 + 1)),
        ([True], "true"),
        (["12%"], "12%"),
        (DAYS, "2024-01-02"),
        (INSTANTS, "2024-01-01 15:00:00 UTC"),
        (TIMES, "09:30:00"),
        (SPANS, "1d"),
    ],
)
def test_thresholds_are_shown_in_the_users_terms(values, shown):
    schema = infer(values)
    assert schema.features[0].show(encoded(schema, values)[0]) == shown


def test_a_schema_survives_json_and_pickle():
    for values in [*(family[-1] for family in ALIKE.values()), INSTANTS, ["€1,5"]]:
        schema = infer(values)
        expected = encoded(schema, values)
        stored = Schema.from_dict(json.loads(json.dumps(schema.to_dict())))
        for copy in (stored, pickle.loads(pickle.dumps(schema))):
            assert copy == schema
            assert encoded(copy, values) == expected


@pytest.mark.parametrize(
    "damage",
    [
        {"kind": "complex"},
        {"name": 3},
        {"levels": "ab"},
        {"kind": "category", "levels": ["a", "a"]},
        {"time_unit": "s"},
        {"time_zone": "Mars/Olympus"},
        {"style": "(("},
        {"surplus": 1},
    ],
)
def test_a_damaged_schema_is_refused(damage):
    (stored,) = infer(INSTANTS).to_dict()["features"]
    with pytest.raises(LiftwoodError, match="damaged"):
        Schema.from_dict({"features": [stored | damage]})
