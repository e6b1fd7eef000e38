import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from liftwood.errors import LiftwoodError
from liftwood.experiment import Experiment
from liftwood.experiment.splitting import linked_groups


def build(arms, control=0, lazy=False, **roles):
    table = pl.DataFrame({"t": arms, "y": np.arange(len(arms)), **roles})
    named = {role: role for role in roles}
    source = table.lazy() if lazy else table
    return Experiment(source, treatment="t", outcome="y", control=control, **named)


def held_out(experiment, share=0.3, seed=0):
    return experiment.split(test_share=share, random_state=seed)[1].outcomes.astype(int).tolist()


@given(
    st.lists(st.integers(2, 40), min_size=2, max_size=5),
    st.floats(0.01, 0.99),
    st.integers(0, 2**64 - 1),
    st.booleans(),
)
def test_each_arm_is_divided_in_proportion(counts, share, seed, lazy):
    arms = np.random.default_rng(0).permutation(np.repeat(np.arange(len(counts)), counts))
    train, test = build(arms, lazy=lazy).split(test_share=share, random_state=seed)
    assert sorted([*train.outcomes, *test.outcomes]) == list(range(len(arms)))
    assert np.abs(test.arm_counts - share * np.array(counts)).max() < 1
    for side in (train, test):
        assert side.arm_counts.min() >= 1
        assert isinstance(side.source, pl.LazyFrame) == lazy
        assert side.frame.columns == ["t", "y"]
        assert np.array_equal(side.frame["y"], side.outcomes)
        assert np.array_equal(side.frame["t"], side.arm_codes)


def test_every_row_is_as_likely_to_be_held_out():
    experiment = build(np.arange(20) % 2)
    times = np.bincount(np.concatenate([held_out(experiment, seed=s) for s in range(300)]))
    assert np.abs(times / 300 - 0.3).max() < 0.1


@pytest.mark.parametrize("groups", [{}, {"cluster": np.arange(300) // 2}])
def test_renaming_arms_or_clusters_changes_nothing(groups):
    arms = np.random.default_rng(0).permutation(np.arange(300) % 3)
    renamed = {role: [f"c{-code}" for code in codes] for role, codes in groups.items()}
    other = build(np.array(["z", "m", "a"])[arms], control="m", **renamed)
    assert held_out(build(arms, **groups)) == held_out(other) != held_out(other, seed=1)


def test_clusters_and_repeated_ids_stay_whole():
    rng = np.random.default_rng(0)
    clusters, ids = np.arange(3000) // 5, np.arange(3000)
    ids[rng.integers(0, 3000, 150)] = rng.integers(0, 3000, 150)
    for roles in ({"cluster": clusters}, {"id": ids}, {"cluster": clusters, "id": ids}):
        train, test = build(clusters % 3, **roles).split(test_share=0.3)
        np.testing.assert_allclose(test.arm_counts, 300, atol=30)
        for role in roles:
            assert set(train.frame[role]).isdisjoint(test.frame[role])
    assert np.array_equal(np.unique(test.cluster_codes), range(test.frame["cluster"].n_unique()))


@given(st.lists(st.tuples(st.integers(0, 25), st.integers(0, 25)), min_size=1, max_size=40))
def test_linked_groups_are_the_connected_components(pairs):
    one, other = np.array(pairs, dtype=np.uint32).T
    linked = (one[:, None] == one) | (other[:, None] == other)
    for _ in range(6):
        linked = linked @ linked
    groups = linked_groups(one, other)
    assert np.array_equal(groups[:, None] == groups, linked)


def test_a_rare_arm_inside_mixed_clusters_reaches_both_sides():
    arms = np.arange(200) % 2
    arms[[7, 150]] = 2
    experiment = build(arms, cluster=np.arange(200) // 10)
    for seed in range(10):
        assert experiment.split(test_share=0.2, random_state=seed)[1].arm_counts[2] == 1


def test_weights_and_propensities_follow_their_rows():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"t": np.arange(50) % 2 * 1.0, "p": rng.uniform(0.2, 0.8, 50)})
    table = table.with_columns(y=pl.col("p"))
    whole = Experiment(table, treatment="t", outcome="y", weight=table["p"], propensity={1: "p"})
    assert len(whole.balancing_weights) == len(whole.frame) == 50
    for side in whole.split(test_share=0.4):
        chance = side.outcomes
        np.testing.assert_allclose(side.weights, chance / chance.mean())
        np.testing.assert_allclose(side.propensities, np.where(side.arm_codes, chance, 1 - chance))
        assert len(side.balancing_weights) == len(side.frame) == len(side)


def test_what_cannot_be_split_is_refused():
    with pytest.raises(LiftwoodError, match=r"arm '1'.*1 row"):
        held_out(build([0, 0, 0, 1]))
    with pytest.raises(LiftwoodError, match=r"arm '1'.*1 cluster"):
        held_out(build([0, 0, 1, 1], cluster=[1, 2, 3, 3]))
    with pytest.raises(LiftwoodError, match="test_share"):
        held_out(build([0, 0, 1, 1]), share=30)
