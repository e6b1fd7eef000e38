"""Ids, recommendations, gains and files."""

import pickle
from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import liftwood as lw
from liftwood.embeddings import CausE, recommending

IDS = pl.col("user", "item")
SPELLINGS = {
    "text": IDS.cast(pl.String) + "é",
    "categorical": IDS.cast(pl.String).cast(pl.Categorical),
    "negative": (IDS - 9).cast(pl.Int8),
    "sparse": IDS * 10**15 + 1,
    "huge": IDS.cast(pl.UInt64) + pl.lit(2**64 - 31, pl.UInt64),
    "wide": IDS.cast(pl.Int128),
    "float": IDS / 4,
    "decimal": IDS.cast(pl.Decimal(10, 2)),
    "date": pl.lit(date(2024, 1, 1)).cast(pl.Int32).add(IDS).cast(pl.Date).name.keep(),
    "bytes": IDS.cast(pl.String).cast(pl.Binary),
    "struct": [pl.struct(shop=1, number=pl.col(name)).alias(name) for name in ("user", "item")],
}


def refit(model, *tables, **columns):
    return CausE(**model.get_params()).fit(*tables, **columns)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_the_type_of_the_ids_changes_nothing(small, model, spelling, tmp_path):
    def spelled(table):
        return table.with_columns(SPELLINGS[spelling])

    refit(model, spelled(small.logged), spelled(small.uniform)).save(tmp_path / "model.lw")
    other = lw.load(tmp_path / "model.lw")
    assert (other.predict(spelled(small.test)) == model.predict(small.test)).all()
    found = other.recommend(spelled(small.test), 3, seen=spelled(small.uniform))
    assert found.rows() == spelled(model.recommend(small.test, 3, seen=small.uniform)).rows()


@pytest.mark.parametrize("dtype", [pl.UInt8, pl.Float64, pl.String])
def test_a_number_is_the_same_id_in_any_type(small, model, dtype):
    expected = model.predict(small.test)
    assert (model.predict(small.test.with_columns(IDS.cast(dtype))) == expected).all()
    mixed = refit(model, small.logged, small.uniform.with_columns(IDS.cast(dtype)))
    assert (mixed.predict(small.test) == expected).all()


def test_whole_numbers_written_with_a_point_are_the_same_ids(small, model, tmp_path):
    pointed = tmp_path / "uniform.csv"
    small.uniform.with_columns(IDS.cast(pl.Float64)).write_csv(pointed)
    assert (model.predict(pointed) == model.predict(small.uniform)).all()
    assert (
        refit(model, small.logged, pointed).predict(small.test) == model.predict(small.test)
    ).all()
    expected = model.recommend(small.uniform, seen=small.uniform)["item"]
    assert model.recommend(small.uniform, seen=pointed)["item"].equals(expected)
    assert model.recommend(pointed, seen=small.uniform).collect()["item"].equals(expected)
    versions = pl.DataFrame({"user": ["1", "1.0", "1.1"], "item": 0, "reward": [0, 1, 0]})
    assert CausE(method="sp2v").fit(versions).predict(versions).argmax() == 1


@pytest.mark.parametrize("role", ["user", "item"])
def test_seen_pairs_that_match_nothing_get_a_warning(small, model, role):
    with pytest.warns(lw.LiftwoodWarning, match=f"No {role} in seen="):
        model.recommend(seen=small.uniform.with_columns(pl.col(role) + 1000))


def test_files_and_pandas_with_other_names(small, model, tmp_path):
    names = {"user": "who", "item": "^.*$", "reward": "clicked"}
    logged, uniform, test = (it.rename(names) for it in (small.logged, small.uniform, small.test))
    logged.write_csv(tmp_path / "log.csv", separator=";")
    other = refit(model, tmp_path / "log.csv", uniform.to_pandas(), **names)
    assert (other.predict(test.lazy()) == model.predict(small.test)).all()
    assert other.recommend(k=1).columns == ["who", "rank", "^.*$", "score", "gain"]


def test_leading_zeros_in_a_file_tell_ids_apart(tmp_path):
    (tmp_path / "log.csv").write_text("user,item,reward\n007,1,1\n7,01,0\n")
    model = CausE(method="sp2v").fit(tmp_path / "log.csv")
    assert model.user_vectors()["id"].to_list() == ["007", "7"]


def test_predictions_follow_from_the_vectors_and_unseen_ids_from_the_biases(model):
    user, item = (it.row(0, named=True) for it in (model.user_vectors(), model.item_vectors()))
    pairs = pl.DataFrame({"user": [user["id"]] * 2 + [-1, 99], "item": [item["id"], 99] * 2})
    with pytest.warns(lw.LiftwoodWarning, match="2 of 4 rows have a user and 2 of 4 .* an item"):
        chances = model.predict(pairs)
    odds = np.log(chances / (1 - chances))
    both = np.dot(user["vector"], item["vector"]) + user["bias"] + item["bias"]
    np.testing.assert_allclose(odds[:3] - odds[3], [both, user["bias"], item["bias"]], atol=1e-5)
    assert model.predict(pairs.clear()).shape == (0,)


@pytest.mark.parametrize("k", [1, 7, 500])
def test_recommendations_are_the_best_predictions_not_yet_seen(small, model, k):
    seen = [small.uniform, small.test.lazy()]
    pairs = pl.DataFrame({"user": range(30)}).join(pl.DataFrame({"item": range(20)}), how="cross")
    expected = (
        pairs.with_columns(score=model.predict(pairs), gain=model.gain(pairs))
        .join(pl.concat([small.uniform, small.test]), on=["user", "item"], how="anti")
        .sort("user", "score", descending=[False, True])
        .with_columns(rank=pl.int_range(1, pl.len() + 1).over("user"))
        .filter(pl.col("rank") <= k)
    )
    found = model.recommend(range(30), k, seen=seen)
    assert_frame_equal(found, expected.select(found.columns), check_exact=True)


def test_an_unseen_user_gets_the_best_biases_without_their_seen_items(model):
    ranked = model.item_vectors().sort("bias", descending=True)["id"].to_list()
    seen = pl.DataFrame({"user": [777], "item": ranked[:1]})
    with pytest.warns(lw.LiftwoodWarning, match="2 of 2 rows have a user"):
        found = model.recommend([777, 888, 777], 2, seen=seen)
    assert found["item"].to_list() == ranked[1:3] + ranked[:2]


def test_users_come_in_any_form(model, monkeypatch):
    expected = model.recommend([3], 4)
    for users in (3, "3", (3,), np.array([3]), pl.Series([3.0]), pl.DataFrame({"user": [3, 3]})):
        assert model.recommend(users, 4).drop("user").equals(expected.drop("user"))
    assert model.recommend([], 4).schema == expected.schema
    monkeypatch.setattr(recommending, "_ROWS_AT_ONCE", 12)
    lazy, eager = (
        model.recommend(pl.LazyFrame({"user": range(30)}), 4),
        model.recommend(range(30), 4),
    )
    for query in (
        lambda rows: rows,
        lambda rows: rows.head(17),
        lambda rows: rows.filter(pl.col("rank") == 2).select("item").head(9),
    ):
        assert_frame_equal(query(lazy).collect(), query(eager))


def test_the_gain_is_what_recommending_earns_over_the_log():
    world = lw.embeddings.simulate(150, 60, 30_000, 6_000, 0, factors=2, distortion=0)
    best = CausE(epochs=30).fit(world.logged, world.uniform).recommend(k=1).sort("user")
    logged = world.logged.with_columns(truth=world.expected_rewards(world.logged))
    before = logged.group_by("user").agg(pl.mean("truth")).sort("user")["truth"].to_numpy()
    truth = world.expected_rewards(best) - before
    assert truth.mean() > 0.2
    assert best["gain"].mean() == pytest.approx(truth.mean(), abs=0.06)
    assert np.corrcoef(best["gain"], truth)[0, 1] > 0.6


@pytest.mark.parametrize("arguments", [{}, {"factors": 0}, {"method": "bpr"}], ids=str)
def test_a_loaded_model_is_whole_and_saves_the_same_bytes(small, arguments, tmp_path):
    model = CausE(epochs=5, **arguments).fit(small.logged, small.uniform, validation=small.test)
    model.save(tmp_path / "model.lw")
    loaded = pickle.loads(pickle.dumps(lw.load(tmp_path / "model.lw")))
    assert (loaded.get_params(), loaded.training_) == (model.get_params(), model.training_)
    assert loaded.recommend().equals(model.recommend())
    with pytest.raises(lw.LiftwoodError, match="fitted or stopped on"):
        loaded.evaluate(small.test)
    loaded.save(tmp_path / "again.lw")
    assert (tmp_path / "again.lw").read_bytes() == (tmp_path / "model.lw").read_bytes()
