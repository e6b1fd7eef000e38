import json
from datetime import date, datetime, timedelta
from statistics import NormalDist

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import liftwood as lw
from liftwood.drift.classifier import auc_of

ROW = pl.int_range(pl.len())


def drifted(result):
    return set(result.features.filter("drifted")["feature"])


def row(result, name):
    return result.features.filter(feature=name).row(0, named=True)


def correlated(table, rho):
    return table.with_columns(x2=rho * pl.col("x1") + (1 - rho**2) ** 0.5 * pl.col("x2"))


def with_gaps(table, every):
    return table.with_columns(pl.when(every <= ROW % 20).then("x4"))


def with_levels(table, new):
    usual = pl.lit("level ") + (ROW % 3).cast(pl.String)
    return table.with_columns(c=pl.when(new > ROW % 20).then(pl.lit("new")).otherwise(usual))


CHANGES = {
    "shift": (lambda t: t, lambda t: t.with_columns(pl.col("x3", "x7", "x9") + 0.3), "x3 x7 x9"),
    "nulls": (lambda t: with_gaps(t, 1), lambda t: with_gaps(t, 3), "x4"),
    "level": (lambda t: with_levels(t, 0), lambda t: with_levels(t, 1), "c"),
    "correlation": (lambda t: correlated(t, 0.5), lambda t: correlated(t, -0.5), "x1 x2"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_each_kind_of_change_is_found_with_its_features_on_top(normal, change):
    before, after, names = CHANGES[change]
    found = lw.detect_drift(before(normal(20_000, 0, 50)), after(normal(20_000, 1, 50)))
    names = set(names.split())
    assert found.drifted
    assert drifted(found) == set(found.features["feature"][: len(names)]) == names
    assert not names <= set(found.stable_features())


@pytest.mark.parametrize("classifier", ["boosting", "forest", "tree"])
def test_the_auc_nears_the_best_possible(normal, classifier):
    after = normal(10_000, 1).with_columns(pl.col("x0") + 1)
    found = lw.detect_drift(normal(10_000, 0), after, classifier=classifier)
    assert found.auc.value == pytest.approx(NormalDist().cdf(0.5**0.5), abs=0.02)
    assert row(found, "x0")["gain_share"] > 0.7
    assert row(found, "x0")["std_difference"] == pytest.approx(1, abs=0.05)
    assert not lw.detect_drift(normal(3000, 2), normal(3000, 3), classifier=classifier).drifted


def test_the_classifiers_differ(normal):
    sides = normal(2000, 0), normal(2000, 1).with_columns(pl.col("x0") + 1)
    kinds = ("boosting", "forest", "tree")
    assert len({lw.detect_drift(*sides, classifier=kind).auc.value for kind in kinds}) == 3


def test_the_auc_and_its_error_match_a_plain_twin():
    random = np.random.default_rng(0)
    labels = random.random(300) < 0.3
    scores = np.round(random.normal(size=300) + labels)
    wins = np.sign(scores[labels][:, None] - scores[~labels]) / 2 + 0.5
    variance = sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1))
    found = auc_of(scores, labels)
    assert found.value == pytest.approx(roc_auc_score(labels, scores))
    assert found.stderr == pytest.approx(variance**0.5)


def test_a_clear_but_slight_shift_is_no_drift(normal):
    found = lw.detect_drift(normal(100_000, 0, 2), normal(100_000, 1, 2) + 0.06)
    assert found.auc.low > 0.5
    assert not found.drifted
    assert lw.detect_drift(normal(100_000, 0, 2), normal(100_000, 1, 2) + 0.06, min_auc=0.5).drifted


@pytest.mark.parametrize("rows", [20, 60, 500, 4000])
def test_random_splits_raise_no_alarm(rows):
    table = lw.datasets.make_campaign(max(rows, 500)).frame.head(rows)
    table = table.with_columns(
        constant=1,
        nothing=pl.lit(None),
        code=pl.format("C{}", ROW),
        rare=pl.format("R{}", ROW // 3),
        endless=pl.when(ROW % 7 == 0).then(float("inf")).when(ROW % 7 == 1).then(float("nan")),
    )
    for seed in range(5):
        shuffled = table.sample(fraction=1, shuffle=True, seed=seed)
        found = lw.detect_drift(shuffled[: rows // 2], shuffled[rows // 2 :])
        assert not found.drifted
        json.dumps(found.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    "counter",
    [
        lambda start: ROW + start,
        lambda start: (ROW + start).shuffle(0),
        lambda start: (ROW + start) * 1.5 + 1.7e9,
        lambda start: pl.format("C{}", ROW + start),
        lambda start: datetime(2025, 1, 1) + pl.duration(minutes=ROW + start),
        lambda start: pl.lit(date(2025, 1, 1) + timedelta(start)),
        lambda start: (datetime(2025, 1, 1) + pl.duration(minutes=ROW + start)).cast(pl.String),
    ],
)
def test_an_id_or_a_time_is_named_and_hides_nothing(normal, counter):
    before = normal(4000, 0).with_columns(k=counter(0))
    after = normal(4000, 1).with_columns(k=counter(4000))
    calm = lw.detect_drift(before, after)
    assert not calm.drifted
    assert row(calm, "k")["set_aside"]
    assert "an id" in row(calm, "k")["finding"]
    found = lw.detect_drift(before, after.with_columns(pl.col("x3") + 0.5))
    assert drifted(found) == {found.features["feature"][0]} == {"x3"}
    assert found.auc.value < 0.7


def test_a_time_that_a_model_reads_is_drift(normal):
    before = normal(1000, 0).with_columns(day=date(2025, 1, 1), t=ROW % 2, y=ROW % 3)
    experiment = lw.Experiment(before, treatment="t", outcome="y", exclude=[])
    assert drifted(lw.detect_drift(experiment, normal(1000, 1).with_columns(day=date(2026, 1, 1))))


@pytest.mark.parametrize(
    "broken",
    [
        (pl.col("x0").exp() * 1e6).cast(pl.Int64) + 10**7,
        pl.lit(None, pl.Float64),
        pl.lit(None, pl.String),
        pl.lit(0),
    ],
)
def test_a_broken_column_that_separates_the_sides_is_drift(normal, broken):
    before = normal(2000, 0).with_columns(v=(pl.col("x0").exp() * 1e4).cast(pl.Int64) + 1)
    found = lw.detect_drift(before, normal(2000, 1).with_columns(v=broken))
    assert found.features["feature"][0] == "v"
    assert drifted(found) == {"v"}
    assert "alone" in row(found, "v")["finding"]


def test_a_constant_that_changes_is_drift(normal):
    found = lw.detect_drift(pl.DataFrame({"c": [1] * 50}), pl.DataFrame({"c": [2] * 50}))
    assert found.drifted
    assert found.auc is None
    assert "'c'" in str(found)


def test_many_new_rare_levels_are_drift(normal):
    before = normal(6000, 0).with_columns(c=pl.format("P{}", ROW % 1000))
    fresh = pl.when(ROW % 5 == 0).then(pl.format("N{}", ROW))
    after = normal(6000, 1).with_columns(c=fresh.otherwise(pl.format("P{}", ROW % 997)))
    found = lw.detect_drift(before, after)
    assert drifted(found) == {"c"}
    assert row(found, "c")["unseen_share"] == 0.2


def test_missing_columns_and_changed_types_are_reported(normal):
    before = normal(1000, 0).with_columns(n=ROW % 5, c=pl.format("L{}", ROW % 3), list=[1])
    after = before.drop("x0").with_columns(
        pl.col("n").cast(pl.Float64), pl.col("c").cast(pl.Categorical), x1=pl.lit("?"), extra=1
    )
    found = lw.detect_drift(before, after)
    assert drifted(found) == {"x0", "x1"}
    assert row(found, "x0")["finding"] == "the column is missing"
    assert "Float64 to String" in row(found, "x1")["finding"]
    assert row(found, "n")["finding"] == "its type went from Int64 to Float64"
    assert row(found, "c")["psi"] == row(found, "n")["psi"] == 0
    assert "not compared" in row(found, "list")["finding"]


def test_an_experiment_compares_its_features_and_its_weighted_rows(normal):
    before = normal(8000, 0).with_columns(t=ROW % 2, y=ROW % 3, w=1 + 4.0 * (pl.col("x0") > 0))
    roles = {"treatment": "t", "outcome": "y", "features": ["x0", "x1"]}
    after = normal(8000, 1).filter((pl.col("x0") > 0) | (ROW % 5 == 0))
    plain = lw.detect_drift(lw.Experiment(before, **roles), after)
    assert sorted(plain.features["feature"]) == ["x0", "x1"]
    assert drifted(plain) == {"x0"}
    assert not lw.detect_drift(lw.Experiment(before, **roles, weight="w"), after).drifted


def test_a_large_input_is_sampled_across_its_length(normal, tmp_path):
    before = normal(30_000, 0).sort("x0")
    before.write_parquet(tmp_path / "before.parquet", row_group_size=4000)
    after = normal(30_000, 1).with_columns(pl.col("x1") + 2 * (ROW > 24_000)).lazy()
    found = lw.detect_drift(tmp_path / "before.parquet", after, max_rows=3000)
    assert (found.rows, found.rows_used) == ((30_000, 30_000), (3000, 3000))
    assert drifted(found) == {"x1"}


def test_every_form_and_thread_count_gives_the_same_bits(normal, tmp_path):
    before = with_levels(normal(3000, 0), 0).rename({"x1": "^x.*$", "x2": "*", "c": "level"})
    after = before.with_columns(pl.col("x0") + 0.5).reverse()
    expected = lw.detect_drift(before, after, n_jobs=1).to_dict()
    after.write_csv(tmp_path / "after.csv", separator=";")
    for current in (after.lazy(), after.to_pandas(), tmp_path / "after.csv"):
        assert lw.detect_drift(before, current, n_jobs=2).to_dict() == expected


def test_a_saved_model_names_drifted_features(tmp_path):
    experiment = lw.datasets.make_campaign(5000)
    lw.UpliftTree().fit(experiment).save(tmp_path / "model.lw")
    model, fresh = lw.load(tmp_path / "model.lw"), lw.datasets.make_campaign(5000, 1).frame
    assert not lw.detect_drift(model, fresh).drifted
    level = next(feature.name for feature in model.schema_.features if feature.is_category)
    changed = fresh.drop("orders_last_year").with_columns(
        pl.col("days_since_purchase") * 2,
        pl.when(ROW % 10 > 0).then(pl.col(level).cast(pl.String)).otherwise(pl.lit("new")),
    )
    found = lw.detect_drift(model, changed)
    assert drifted(found) == {"orders_last_year", "days_since_purchase", level}
    assert row(found, level)["unseen_share"] == 0.1
    assert found.auc is None
    assert drifted(lw.detect_drift(model, changed, features=level)) == {level}
    with pytest.raises(lw.LiftwoodError, match="only their bin counts"):
        found.weights()
    with pytest.raises(lw.LiftwoodError, match="classifier= needs"):
        lw.detect_drift(model, changed, classifier="tree")


def test_names_stay_text_in_a_notebook(normal):
    before = normal(500, 0).rename({"x0": "<script>"})
    page = lw.detect_drift(before, before + 1)._repr_html_()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.head(0), {}, "current data has no rows"),
        (lambda t: t.head(3), {}, "too few to compare"),
        (lambda t: t.select(other=1 + pl.col("x0")), {}, "no column in common"),
        (lambda t: t, {"exclude": "z"}, "'z' is not in the data"),
        (lambda t: t, {"features": "x0", "exclude": "x0"}, "No column is left"),
        (lambda t: t, {"classifier": "svm"}, "classifier must be one of"),
        (lambda t: t, {"min_auc": 0.2}, "min_auc must be"),
        (lambda t: t, {"separator": ";"}, "separator"),
    ],
)
def test_bad_input_is_refused(normal, change, options, message):
    with pytest.raises(lw.LiftwoodError, match=message):
        lw.detect_drift(normal(100, 0), change(normal(100, 1)), **options)


def test_an_empty_reference_is_refused(normal):
    with pytest.raises(lw.LiftwoodError, match="reference data has no rows"):
        lw.detect_drift(normal(0, 0).lazy(), normal(100, 1))


@pytest.mark.parametrize("by_model", [False, True])
def test_a_few_values_far_out_are_drift_and_a_creeping_range_is_not(normal, by_model):
    def table(seed):
        spend, age = (pl.col("x1") - 1.5).clip(0), (pl.col("x2") * 1e6).cast(int) % 60 + 18
        return normal(5000, seed, width=3).with_columns(x1=spend, x2=age)

    reference, current = table(0), table(1)
    if by_model:
        rows = reference.with_columns(arm=ROW % 2, y=ROW % 3)
        reference = lw.TLearner().fit(lw.Experiment(rows, treatment="arm", outcome="y", exclude=[]))
    coded = pl.when(ROW % 33 == 0).then(-999).otherwise("x0")
    found = lw.detect_drift(reference, current.with_columns(x0=coded))
    assert drifted(found) == {"x0"}
    assert row(found, "x0")["finding"] == "values far outside the usual range in 3% of the rows"
    assert drifted(lw.detect_drift(reference, current.with_columns(pl.col("x1") * 100))) == {"x1"}
    assert not lw.detect_drift(reference, current.with_columns(pl.col("x2") + 1)).drifted


def test_billions_are_not_taken_for_timestamps(normal):
    before, after = (normal(2000, seed) for seed in (0, 1))
    amount = pl.col("x0") * 1e8
    found = lw.detect_drift(before.with_columns(amount + 4e9), after.with_columns(amount + 8e9))
    assert drifted(found) == {"x0"}
