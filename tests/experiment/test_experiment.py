import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from liftwood.errors import LiftwoodError, LiftwoodWarning
from liftwood.experiment import Experiment

TABLE = pl.DataFrame(
    {
        "t": [0, 1, 0, 1, 1, 1],
        "y": [0, 1, 1, 0, 1, 1],
        "a": [1.0, 2.0, 3.0, 4.0, 5.0, 6.0],
        "b": list("uvuvuv"),
    }
)


def build(columns=(), **roles):
    return Experiment(
        TABLE.with_columns(pl.Series(name, values) for name, values in dict(columns).items()),
        **{"treatment": "t", "outcome": "y", **roles},
    )


@pytest.mark.parametrize(
    "dtype", [pl.Int8, pl.UInt64, pl.Float32, pl.Float64, pl.String, pl.Boolean]
)
def test_zero_one_arms_need_no_control_and_answer_to_any_spelling(dtype):
    experiment = build({"t": TABLE["t"].cast(dtype)})
    assert experiment.arms == (["false", "true"] if dtype == pl.Boolean else ["0", "1"])
    assert experiment.arm_codes.tolist() == TABLE["t"].to_list()
    assert experiment.arm_codes.dtype == np.uint8
    for arm in (1, "1", 1.0, "1.0", True, "True", np.int64(1)):
        assert experiment.arm_index(arm) == 1
    with pytest.raises(LiftwoodError, match=r"no arm 2 .*Its arms are"):
        experiment.arm_index(2)


@pytest.mark.parametrize("kind", ["string", "categorical", "enum"])
def test_the_control_comes_first_and_the_rest_in_natural_order(kind):
    arms = ["offer 10", "zero", "offer 2", "Offer 3", "zero", "zero"]
    dtypes = {"string": pl.String, "categorical": pl.Categorical}
    dtype = dtypes.get(kind, pl.Enum(["unused", *set(arms)]))
    experiment = build({"t": pl.Series(arms, dtype=dtype)}, control="zero")
    assert experiment.arms == ["zero", "offer 2", "Offer 3", "offer 10"]
    assert [experiment.arms[code] for code in experiment.arm_codes] == arms
    assert experiment.arm_counts.tolist() == [3, 1, 1, 1]


@pytest.mark.parametrize(
    ("cells", "control", "arms", "counts"),
    [
        (["ctl", "ctl ", " mail"], "ctl ", ["ctl", "mail"], [2, 1]),
        (["None", "caf\u00e9", "cafe\u0301"], "None", ["None", "caf\u00e9"], [1, 2]),
        (["NA", "mail", "mail"], "NA", ["NA", "mail"], [1, 2]),
        (["False", "True", "TRUE"], None, ["false", "true"], [1, 2]),
        (["0.0", "1.0", "1"], None, ["0", "1"], [1, 2]),
        (["0.50", "2.0", "2.0"], "0.50", ["0.5", "2"], [1, 2]),
        (["01", "02", "02"], "01", ["01", "02"], [1, 2]),
        (["ctl", "1.0", "True"], "ctl", ["ctl", "1.0", "True"], [1, 1, 1]),
    ],
)
def test_arms_are_spelled_alike_in_a_frame_and_a_file(tmp_path, cells, control, arms, counts):
    table = pl.DataFrame({"t": cells, "y": [0, 1, 1]})
    table.write_csv(tmp_path / "rows.csv")
    for source in (table, table.cast({"t": pl.Categorical}), tmp_path / "rows.csv"):
        experiment = Experiment(source, treatment="t", outcome="y", control=control)
        assert (experiment.arms, experiment.arm_counts.tolist()) == (arms, counts)


def test_versions_that_are_equal_as_numbers_stay_apart():
    assert build({"t": ["1.1", "1.10"] * 3}, control="1.10").arms == ["1.10", "1.1"]


def test_padding_does_not_hide_an_event():
    experiment = build({"y": ["yes", "yes ", "no"] * 2}, positive="yes")
    assert experiment.outcomes.tolist() == [1, 1, 0] * 2


@pytest.mark.parametrize("dtype", [int, float, bool])
def test_a_pandas_category_of_numbers_is_an_outcome(dtype):
    table = TABLE.to_pandas().astype({"y": dtype}).astype({"y": "category"})
    assert Experiment(table, treatment="t", outcome="y").outcomes.tolist() == TABLE["y"].to_list()


@pytest.mark.parametrize("name", ["column_1", "__index_level_0__", "Unnamed: 0", ""])
def test_a_saved_index_among_the_features_is_named(name):
    table, roles = TABLE.with_row_index("i").rename({"i": name}), {"treatment": "t", "outcome": "y"}
    with pytest.warns(LiftwoodWarning, match=f"{name!r}, which looks like a saved pandas index"):
        Experiment(table, exclude=[], **roles)
    assert Experiment(table, exclude=[name], **roles).features == ["a", "b"]
    assert Experiment(table, features=[name], **roles).features == [name]


@pytest.mark.parametrize("name", ["", "*", "^a.*$"])
@pytest.mark.parametrize("column", ["t", "y", "a", "b", "who"])
@pytest.mark.parametrize("text", [False, True])
def test_any_name_serves_any_role(name, column, text):
    table = TABLE.with_columns(who=pl.col("a") * 2).cast(
        dict.fromkeys(["t", "y", "who"], pl.String if text else pl.Float64)
    )
    roles = {"treatment": "t", "outcome": "y", "weight": "a", "features": "b", "id": "who"}
    expected = Experiment(table, positive=1 if text else None, **roles).split(test_share=0.5)[0]
    roles = {role: name if old == column else old for role, old in roles.items()}
    for source in (table.rename({column: name}), table.rename({column: name}).lazy()):
        train = Experiment(source, positive=1 if text else None, **roles).split(test_share=0.5)[0]
        assert train.frame.rows() == expected.frame.rows()
        assert np.array_equal(train.outcomes, expected.outcomes)


def test_none_is_no_columns_but_not_a_seed():
    assert build(categorical=None).categorical == ()
    with pytest.raises(LiftwoodError, match=r"always seeded.*default, 0"):
        build().split(test_share=0.5, random_state=None)


def test_numeric_arms_are_ordered_by_value():
    experiment = build({"t": [10.0, -2, 0.5, 0, -10, 9]}, control=0)
    assert experiment.arms == ["0", "-10", "-2", "0.5", "9", "10"]


@pytest.mark.parametrize("prefix", ["", "a name too long to be kept inline "])
def test_an_arm_of_one_row_is_found_in_a_long_table(prefix):
    codes = np.arange(60_000) % 2
    codes[31_337] = 2
    names = pl.Series([prefix + letter for letter in "abc"])
    table = pl.DataFrame({"t": names.gather(codes), "y": codes})
    experiment = Experiment(table, treatment="t", outcome="y", control=prefix + "a")
    assert np.array_equal(experiment.arm_codes, codes)


@pytest.mark.parametrize(
    ("columns", "roles", "message"),
    [
        ({"t": ["email", "holdout"] * 3}, {}, r"control=.*'email', 'holdout'"),
        ({"t": [1, 2] * 3}, {}, r"control=.*'1', '2'"),
        ({"t": [0, 1, 2] * 2}, {}, "control="),
        ({"t": ["email", "holdout"] * 3}, {"control": "none"}, r"'none'.*'email', 'holdout'"),
        ({}, {"control": [0]}, r"control \[0\] is not in"),
        ({"t": [1] * 6}, {}, "one arm only"),
        ({"t": [0, 1, None, None, 0, 1]}, {}, r"'t' is missing.* 2 of 6"),
        ({"t": [0.0, 1, np.nan, 1, 0, 1]}, {}, r"'t' is missing.* 1 of 6"),
        ({"t": ["a", "b", " ", "a", "b", "a"]}, {"control": "a"}, r"'t' is missing.* 1 of 6"),
        ({"t": ["a", "b", "NA", "NULL", "nan ", "a"]}, {"control": "a"}, r"'NULL'.* 3 of 6"),
        ({"t": ["NA", "b", "null"] * 2}, {"control": "NA"}, r"missing \('null'\) in 2 of 6"),
        ({"t": ["ctl", "Mail", "mail"] * 2}, {"control": "ctl"}, "letter case: 'Mail', 'mail'"),
        ({"y": ["yes", "no", "NA"] * 2}, {"positive": "yes"}, r"'y' is missing.* 2 of 6"),
        ({"y": pl.Series(["u", "1"] * 3, dtype=pl.Categorical)}, {}, "positive="),
        ({}, {"weight": np.ma.masked_equal([1, 1, 9, 1, 1, 1], 9)}, r"missing.* 1 of 6"),
        ({"t": [[0], [1]] * 3}, {}, "has type List"),
        ({"y": [None, 1, None, None, 0, 1]}, {}, r"'y' is missing.* 3 of 6"),
        ({"y": [np.nan, 1, 0, 1, 0, 1]}, {}, r"'y' is missing.* 1 of 6"),
        ({"y": [np.inf, 1, 0, 1, 0, 1]}, {}, "'y' is infinite in 1"),
        ({"y": ["yes", "no"] * 3}, {}, r"'yes', 'no'.*positive="),
        ({"y": ["yes", "no"] * 3}, {"positive": "Y"}, r"'Y'.*'no', 'yes'"),
        ({}, {"goal": "minimum"}, "goal must be"),
        ({}, {"outcome": "nope"}, "nope"),
        ({}, {"outcome": "t"}, "both the treatment and the outcome"),
        ({}, {"treatment": np.zeros(6)}, "name of one column"),
        ({}, {"features": ["a", "y"]}, "'y' is the outcome"),
        ({}, {"features": ["a", "b"], "cluster": "b"}, "'b' is the cluster"),
        ({}, {"features": ["nope"]}, "nope"),
        ({}, {"exclude": ["nope"]}, "nope"),
        ({}, {"features": [0]}, "column names"),
        ({}, {"features": ["a"], "exclude": ["a"]}, "Both"),
        ({}, {"features": ["a"], "categorical": ["b"]}, "only features"),
        ({"b": [None, *"uvuvu"]}, {"cluster": "b"}, "cluster column 'b' is missing"),
        ({"b": [None, *"uvuvu"]}, {"id": "b"}, "id column 'b' is missing"),
        ({}, {"weight": [1, 1, 1, -1, 1, 1]}, "negative in 1"),
        ({}, {"weight": [1, 1, 1, None, 1, 1]}, r"missing.* 1 of 6"),
        ({}, {"weight": [1, 1, 1, np.inf, 1, 1]}, "infinite"),
        ({}, {"weight": [0, 1, 0, 1, 1, 1]}, "0 in every row of '0'"),
        ({}, {"weight": [1, 2]}, "2 values, but the data has 6"),
        ({}, {"weight": 2.0}, "one value for each row"),
        ({}, {"weight": "b"}, "must hold numbers"),
        ({}, {"propensity": "guess"}, "'guess' is not supported"),
        ({}, {"propensity": {1: 1.0}}, "below 1"),
        ({}, {"propensity": {2: 0.5}}, "no arm 2"),
        ({}, {"propensity": {0: 0.5}}, "no probability for '1'"),
        ({}, {"propensity": {1: 0.5, "1": 0.5}}, "twice"),
        ({}, {"propensity": {0: 0.5, 1: 0.7}}, "add up to 1.2"),
        ({}, {"propensity": {1: "a"}}, "'a' runs from 1 to 6"),
        ({"p": [1.0, 0.5, 0.5, 0.5, 0.5, 0.5]}, {"propensity": {1: "p"}}, "1 rows had no chance"),
    ],
)
def test_bad_input_is_refused(columns, roles, message):
    with pytest.raises(LiftwoodError, match=message):
        build(columns, **roles)


def test_no_rows_and_too_many_arms_are_refused():
    with pytest.raises(LiftwoodError, match="no rows"):
        Experiment(TABLE.clear(), treatment="t", outcome="y")
    table = pl.DataFrame({"t": range(65), "y": range(65)})
    assert len(Experiment(table.head(64), treatment="t", outcome="y", control=0).arms) == 64
    with pytest.raises(LiftwoodError, match="65 different values"):
        Experiment(table, treatment="t", outcome="y", control=0)


def test_outcomes_keep_their_own_values_and_sign():
    coded = build({"y": [1, 2] * 3}, goal="min")
    assert (coded.outcomes.tolist(), coded.is_binary, coded.sign) == ([1, 2] * 3, False, -1)
    assert build({"y": [Decimal("1.50")] * 6}).outcomes.tolist() == [1.5] * 6
    for values, event in ((["no", "yes"], "yes"), ([1, 2], "2"), ([True, False], 0)):
        experiment = build({"y": values * 3}, positive=event)
        assert (experiment.outcomes.tolist(), experiment.is_binary) == ([0, 1] * 3, True)
    with pytest.warns(LiftwoodWarning, match="'no', 'Yes' all count as none"):
        build({"y": ["yes", "Yes", "no"] * 2}, positive="yes")


def test_features_must_be_chosen_and_never_include_roles():
    with pytest.raises(LiftwoodError, match=r"features=.*exclude="):
        _ = build().features
    with pytest.raises(LiftwoodError, match="No column is left"):
        _ = build(exclude=["a", "b"]).features
    assert build(exclude=[]).features == ["a", "b"]
    assert build(features=["b", "a"]).features == ["b", "a"]
    extra = {"p": [0.5] * 6, "who": range(6), "kept": range(6)}
    roles = {"weight": "a", "cluster": "b", "id": "who", "propensity": {1: "p"}}
    assert build(extra, exclude=[], **roles).features == ["kept"]


@pytest.mark.parametrize("scale", [1e-300, 1.0, 1e307])
def test_the_scale_of_weights_changes_nothing(scale):
    experiment = build(weight=np.array([1, 0, 3, 2, 4, 8]) * scale)
    np.testing.assert_allclose(experiment.weights, np.array([1, 0, 3, 2, 4, 8]) / 3)
    np.testing.assert_allclose(experiment.balancing_weights, [0.5, 0, 1.5, 4 / 7, 8 / 7, 16 / 7])
    assert build(weight=np.full(6, scale)).weights is None


def test_constant_shares_need_no_balancing():
    np.testing.assert_allclose(build().propensities, np.array([1, 2, 1, 2, 2, 2]) / 3)
    stated = build(propensity={1: 0.999})
    np.testing.assert_allclose(stated.propensities, [0.001, 0.999, 0.001, 0.999, 0.999, 0.999])
    assert stated.balancing_weights is None
    assert build(weight=TABLE["t"] + 0.1).balancing_weights is None


def test_balancing_weights_undo_confounding():
    rng = np.random.default_rng(0)
    x = rng.random(60_000)
    first, second = 0.1 + 0.5 * x, 0.3 - 0.2 * x
    draw = rng.random(len(x))
    arms = np.select([draw < first, draw < first + second], [1, 2])
    table = pl.DataFrame({"t": arms, "y": x, "p": first})
    experiment = Experiment(
        table, treatment="t", outcome="y", control=0, propensity={1: "p", 2: second}
    )
    assert x[arms == 1].mean() > 0.6
    for arm in range(3):
        weights = experiment.balancing_weights[arms == arm]
        assert weights.mean() == pytest.approx(1)
        assert np.average(x[arms == arm], weights=weights) == pytest.approx(0.5, abs=0.01)


def test_poor_overlap_is_clipped_and_reported_once():
    with pytest.warns(LiftwoodWarning, match=r"poor in 3 of 6 rows.*'p'.* 2 of them") as caught:
        experiment = build({"p": [0.9999, 1e-6, 0.0, 0.5, 0.5, 0.5]}, propensity={1: "p"})
    assert len(caught) == 1
    np.testing.assert_allclose(experiment.propensities, [0.01, 0.01, 1, 0.5, 0.5, 0.5])
    experiment.split(test_share=0.5)


def test_an_arm_that_is_rare_everywhere_is_not_clipped():
    experiment = build({"p": [0.002, 0.002, 0.004, 0.004, 0.003, 0.003]}, propensity={1: "p"})
    assert experiment.propensities[1] == pytest.approx(0.002)


def test_propensities_that_contradict_the_arms_are_reported():
    table = pl.DataFrame({"t": np.arange(2000) % 10 > 0, "y": np.zeros(2000)})
    Experiment(table, treatment="t", outcome="y", propensity={True: 0.88})
    with pytest.warns(LiftwoodWarning, match=r"'true' has 90\.0% of the rows.*10\.0%"):
        Experiment(table, treatment="t", outcome="y", propensity={True: 0.1})


def test_a_lazy_source_is_read_only_for_its_roles():
    unreadable = TABLE.lazy().with_columns(pl.col("b").cast(pl.Int64))
    experiment = Experiment(unreadable, treatment="t", outcome="y", exclude=[])
    train, _ = experiment.split(test_share=0.5)
    assert isinstance(train.source, pl.LazyFrame)
    with pytest.raises(LiftwoodError):
        _ = experiment.frame


def test_a_query_without_a_fixed_row_order_is_read_once():
    lazy = TABLE.lazy()
    for query in (
        lazy.join(lazy.select("a", other="b"), on="a"),
        lazy.group_by("a").first(),
        lazy.unique(),
        lazy.select(pl.all().shuffle()),
    ):
        assert isinstance(Experiment(query, treatment="t", outcome="y").source, pl.DataFrame)


def test_every_kind_of_source_gives_the_same_and_pickles(tmp_path):
    TABLE.write_csv(tmp_path / "rows.csv")
    TABLE.write_parquet(tmp_path / "rows.parquet")
    pandas = pd.DataFrame(TABLE.to_dict(as_series=False))
    expected = build(exclude=[], weight="a").split(test_share=0.5)[0]
    for source in (TABLE.lazy(), pandas, tmp_path / "rows.csv", tmp_path / "rows.parquet"):
        whole = Experiment(source, treatment="t", outcome="y", exclude=[], weight="a")
        copy = pickle.loads(pickle.dumps(whole.split(test_share=0.5)[0]))
        assert copy.frame.cast({"b": pl.String}).rows() == expected.frame.rows()
        assert (copy.provenance, repr(copy)) == (expected.provenance, repr(expected))


def test_the_printout_says_which_way_is_better():
    text = repr(build(goal="min", exclude=[]))
    for fact in ("6 rows", "'0' (control) 2, '1' 4", "lower is better", "'a', 'b'"):
        assert fact in text
