import hashlib
import json

import numpy as np
import polars as pl
import pytest

from liftwood.errors import LiftwoodError
from liftwood.experiment import Experiment, Provenance


def table(rows=3000, seed=0):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "t": rng.integers(0, 2, rows),
            "y": rng.integers(0, 2, rows),
            "spend": rng.random(rows, dtype=np.float32),
            "who": np.arange(rows) + seed * rows,
        }
    )


def build(data, **roles):
    return Experiment(data, **{"treatment": "t", "outcome": "y", **roles})


def refused(fitted, judged):
    saved = json.loads(json.dumps(fitted.provenance.to_dict()))
    assert Provenance.from_dict(saved) == fitted.provenance
    try:
        Provenance.from_dict(saved).refuse_overlap(judged)
    except LiftwoodError:
        return True
    return False


@pytest.mark.parametrize("rows", [60, 40_000])
def test_splits_are_refused_exactly_when_they_share_rows(rows):
    whole = build(table(rows))
    train, test = whole.split(test_share=0.3)
    parts = [whole, train, test, *train.split(test_share=0.5), *test.split(test_share=0.5)]
    parts += [*whole.split(test_share=0.3, random_state=1), *whole.split(test_share=0.1)]
    members = [set(part.frame["who"]) for part in parts]
    for fitted, fitted_rows in zip(parts, members, strict=True):
        for judged, judged_rows in zip(parts, members, strict=True):
            assert refused(fitted, judged) == bool(fitted_rows & judged_rows)


def test_a_table_is_recognised_in_any_format_and_with_other_roles(tmp_path):
    rows = table()
    rows.write_csv(tmp_path / "rows.csv")
    rows.write_parquet(tmp_path / "rows.parquet")
    train, _ = build(rows, outcome="spend", exclude=[]).split(test_share=0.3)
    for again in (
        build(tmp_path / "rows.csv", outcome="spend", features=["y"]),
        build(tmp_path / "rows.parquet", outcome="spend", control=1),
        build(rows.with_columns(-pl.col("spend")), outcome="spend", goal="min"),
        build(rows.drop("spend"), outcome="y"),
    ):
        assert refused(train, again)
        assert refused(train, again.split(test_share=0.3, random_state=1)[1])
        assert not refused(train, again.split(test_share=0.3)[1])


def test_the_sides_of_a_split_are_recognised_when_rebuilt():
    train, test = build(table()).split(test_share=0.3)
    assert refused(train, build(train.frame))
    assert refused(build(train.frame), train)
    assert not refused(train, build(test.frame))


def test_a_split_by_position_is_recognised():
    rows = table()
    whole, head, tail = build(rows), build(rows.head(1800)), build(rows.tail(1200))
    assert refused(head, whole)
    assert refused(whole, tail)
    assert not refused(head, tail)


@pytest.mark.parametrize("arms", [np.arange(3000) % 2, np.arange(3000) // 1500])
def test_another_table_of_the_same_design_passes(arms):
    one, other = (table(seed=seed).with_columns(t=arms) for seed in (0, 1))
    assert refused(build(one), build(one))
    assert not refused(build(one), build(other))
    assert not refused(build(one), build(other, outcome="spend"))


@pytest.mark.parametrize(
    ("fitted_id", "judged_id"),
    [
        (pl.col("who"), pl.col("who").cast(pl.Float64)),
        (pl.col("who"), pl.col("who").cast(pl.String).str.zfill(9)),
        (pl.format("kundé-{}", "who"), pl.format("kundé-{}", "who").cast(pl.Categorical)),
    ],
)
def test_shared_ids_are_found_in_any_order_and_type(fitted_id, judged_id):
    rows = table(40_000)
    fitted = build(rows.head(20_000).with_columns(who=fitted_id), id="who")
    for start, shares_ids in ((19_800, True), (20_000, False)):
        later = rows.slice(start).reverse().with_columns(who=judged_id)
        assert refused(fitted, build(later, id="who")) == shares_ids


def test_equal_values_are_no_evidence(public_data):
    rows = pl.read_csv(public_data / "social_pressure.csv.gz")
    roles = {"treatment": "messages", "control": "Control", "outcome": "primary2006"}
    train, test = build(rows, **roles).split(test_share=0.3)
    assert not refused(train, test)
    assert not refused(train, build(test.frame, **roles))
    assert refused(train, build(rows, **roles))


def test_the_record_is_small_and_never_changes():
    """Saved models rely on the split, the fingerprints and the id hashes staying as they are."""
    rows = pl.select(n=pl.int_range(50_000)).select(
        t=pl.col("n") ** 2 % 10_007 % 2, y=pl.col("n") ** 2 % 101, who=pl.format("c{}", "n")
    )
    saved = json.dumps(build(rows, id="who").split(test_share=0.3)[0].provenance.to_dict())
    assert len(saved) < 20_000
    assert hashlib.sha256(saved.encode()).hexdigest()[:16] == "bf50e62fa0976698"


@pytest.mark.parametrize("damage", [{"tables": 3}, {"ids": "AAAA"}, {"ids": "?"}, {"rows": None}])
def test_a_damaged_record_is_refused(damage):
    with pytest.raises(LiftwoodError, match="damaged"):
        Provenance.from_dict(build(table()).provenance.to_dict() | damage)
