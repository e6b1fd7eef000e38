import json
import math

import numpy as np
import polars as pl
import pytest
from scipy import stats

import liftwood as lw
from liftwood.iv import two_stage_least_squares


def draw(rows=600, strength=1.0, seed=0):
    random = np.random.default_rng(seed)
    x, z, other, hidden, noise = random.normal(size=(5, rows))
    region = random.integers(4, size=rows)
    d = strength * (z + 0.5 * other) + x + region + hidden
    y = 2 * d + x - region**2 + 3 * hidden + np.exp(z / 2) * noise
    columns = {"x": x, "z": z, "other": other, "d": d, "y": y, "region": region}
    return pl.DataFrame(columns).with_columns(school=pl.int_range(rows) // 10)


TABLE = draw()


def fitted(table=TABLE, **options):
    roles = {"outcome": "y", "treatment": "d", "instruments": "z", "controls": "x"}
    return two_stage_least_squares(table, **roles | options)


@pytest.mark.parametrize("cluster", [None, "school"])
@pytest.mark.parametrize("instruments", [["z"], ["z", "other"]])
def test_against_the_textbook_algebra(instruments, cluster):
    held = np.column_stack([np.eye(4)[TABLE["region"]], TABLE["x"]])
    d, y = np.column_stack([held, TABLE["d"]]), TABLE["y"].to_numpy()
    z = np.column_stack([held, TABLE[instruments]])
    projected = z @ np.linalg.lstsq(z, d)[0]
    bread = np.linalg.inv(projected.T @ projected)
    errors = y - d @ (slopes := bread @ projected.T @ y)
    scores = (projected * errors[:, None]).reshape(60 if cluster else 600, -1, 6).sum(axis=1)
    correction = len(scores) / (len(scores) - 1) * 599 / 594
    without, full = (np.linalg.lstsq(each, TABLE["d"])[1][0] for each in (held, z))

    found = fitted(
        instruments=instruments, controls=["x", "region"], categorical="region", cluster=cluster
    )
    assert isinstance(found, lw.Estimate)
    assert found.value == pytest.approx(slopes[-1])
    assert found.stderr**2 == pytest.approx(
        correction * (bread @ scores.T @ scores @ bread)[-1, -1]
    )
    assert found.classical_stderr**2 == pytest.approx(errors @ errors / 594 * bread[-1, -1])
    assert found.classical_first_stage_f == pytest.approx(
        (without - full) / len(instruments) / (full / (600 - z.shape[1]))
    )
    assert found.first_stage_f == pytest.approx(found.classical_first_stage_f, rel=0.4)
    assert found.low < 2 < found.high


def test_cards_return_to_schooling(public_data):
    controls = ["exper", "expersq", "black", "smsa", "south", "smsa66"]
    controls += [f"reg66{region}" for region in range(2, 10)]
    roles = {"outcome": "lwage", "treatment": "educ", "instruments": "nearc4"}
    found = two_stage_least_squares(public_data / "card.csv", **roles, controls=controls)
    assert (found.value, found.classical_stderr) == pytest.approx((0.131504, 0.054964), abs=1e-6)


def test_many_rows_go_through_in_blocks():
    found = fitted(draw(300_000), controls=["x", "region"], categorical="region")
    assert abs(found.value - 2) < 3 * found.stderr < 0.03


def test_a_weight_counts_as_that_many_rows():
    table = TABLE.with_columns(w=pl.int_range(600) % 3)
    repeated = fitted(table[np.repeat(np.arange(600), table["w"])])
    assert fitted(table, weight="w").value == pytest.approx(repeated.value)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_units_and_origins_do_not_matter(unit):
    moved = TABLE.with_columns(x=pl.col("x") + 1e7, z=pl.col("z") * unit, y=pl.col("y") * unit)
    assert fitted(moved).high == pytest.approx(unit * fitted().high, abs=0, rel=1e-6)


def test_text_and_gaps_are_taken_as_flags():
    gappy = pl.when(pl.col("other") < 1).then("x")
    typed = TABLE.with_columns(
        x=gappy,
        twin=gappy**2,
        z=pl.when(pl.col("z") > 0).then(pl.lit("near")).otherwise(pl.lit("far")),
        d=pl.when(pl.col("d") > 1).then(pl.lit("college")).otherwise(pl.lit("school")),
    )
    plain = typed.with_columns(
        pl.col("x", "twin").fill_null(0), gap=gappy.is_null(), z=pl.col("z") == "near"
    ).with_columns(d=pl.col("d") == "college")
    found = fitted(typed, controls=["x", "twin"], control="school")
    assert found.value == pytest.approx(fitted(plain, controls=["x", "twin", "gap"]).value)


def test_perfect_compliance_is_a_regression():
    found = fitted(TABLE.with_columns(z="d"), controls=())
    assert found.value == pytest.approx(stats.linregress(TABLE["d"], TABLE["y"]).slope)
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["first_stage_f"] is None


@pytest.mark.filterwarnings("ignore:.*is weak")
@pytest.mark.parametrize("instruments", [["z"], ["z", "other"]])
def test_a_weak_instruments_interval_still_covers(instruments):
    hits = plain_hits = 0
    for seed in range(100):
        table = draw(300, 0.01, seed).with_columns(d=pl.col("d") - pl.col("region"))
        table = table.with_columns(y=pl.col("y") + pl.col("region") * (pl.col("region") - 2))
        found = fitted(table, instruments=instruments)
        hits += found.low <= 2 <= found.high
        plain_hits += abs(found.value - 2) <= 2 * found.stderr
    assert plain_hits < 92 <= hits


def test_the_ends_of_a_weak_instruments_interval_are_where_the_test_rejects():
    table = draw(strength=0.17)
    with pytest.warns(lw.LiftwoodWarning, match="is weak"):
        found = fitted(table, controls=())
    assert "weak" in str(found)
    assert math.isfinite(found.low)
    z, left = (each - each.mean() for each in (table["z"], table["y"] - found.low * table["d"]))
    assert abs((z * left).sum()) / np.linalg.norm(z * left) == pytest.approx(
        stats.t.ppf(0.975, 598)
    )


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (
            {"s": pl.col("x") - pl.col("other")},
            {"controls": ["x", "region", "other", "s"]},
            "control 's' follows from 'x', 'other'\\.",
        ),
        ({"one": 0.1}, {"controls": ["x", "one"]}, "'one' is the same in every row"),
        ({"one": pl.lit("a")}, {"controls": "one"}, "'one' is the same in every row"),
        ({"z": 2 * pl.col("x")}, {}, "instrument 'z' follows from 'x'"),
        ({"d": 1 - pl.col("x")}, {}, "treatment 'd' follows from 'x'"),
        ({"d": 1}, {}, "treatment 'd' is the same"),
        ({"d": pl.int_range(600) % 2, "z": pl.int_range(600) // 2}, {"controls": ()}, "unrelated"),
        ({"z": pl.when(pl.col("x") < 2).then("z")}, {}, "instrument column 'z' is missing"),
        ({"y": pl.when(pl.col("x") < 2).then("y")}, {}, "outcome column 'y' is missing"),
        ({"x": pl.col("x") / 0}, {}, "'x' is infinite"),
        ({"d": pl.format("r{}", "region")}, {"control": "r0"}, "one amount or two arms"),
        ({}, {"controls": ["x", "z"]}, "both the instrument and the control"),
        ({}, {"instruments": []}, "instruments= is empty"),
        ({}, {"instruments": "nope"}, "nope"),
        ({}, {"weight": "other"}, "Weights must be 0 or more"),
        ({"school": 1}, {"cluster": "school"}, "1 cluster"),
    ],
)
def test_what_has_no_answer_is_refused_by_name(columns, options, message):
    with pytest.raises(lw.LiftwoodError, match=message):
        fitted(TABLE.with_columns(**columns), **options)


def test_too_few_rows_are_refused():
    with pytest.raises(lw.LiftwoodError, match="3 rows are too few"):
        fitted(TABLE.head(3))


@pytest.mark.parametrize(
    ("z", "cluster"),
    [
        (pl.int_range(600) == 5, None),
        (pl.when(pl.int_range(600) == 5).then(1e6).otherwise("z"), None),
        (pl.col("school") == 3, "school"),
        (pl.col("school") < 30, "merged"),
    ],
    ids=["one row", "an extreme row", "one cluster", "one large cluster"],
)
def test_an_instrument_that_rests_on_one_draw_is_refused(z, cluster):
    table = TABLE.with_columns(z=z, merged=pl.col("school").clip(29))
    with pytest.raises(lw.LiftwoodError, match="rests on a single"):
        fitted(table, cluster=cluster)


def test_an_instrument_that_rests_on_few_rows_gets_their_degrees_of_freedom():
    table = TABLE.with_columns(z=pl.int_range(600) < 5).with_columns(
        d=pl.col("d") + 50 * pl.col("z")
    )
    with pytest.warns(lw.LiftwoodWarning, match="amounts to 5 rows"):
        found = fitted(table)
    assert (found.high - found.value) / found.stderr == pytest.approx(stats.t.ppf(0.975, 4), 0.02)
