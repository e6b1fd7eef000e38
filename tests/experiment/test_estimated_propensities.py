import numpy as np
import polars as pl
import pytest

import liftwood as lw

ROWS = 6000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def estimated(x, arm, **roles):
    table = pl.DataFrame(x).with_columns(arm=arm, y=np.arange(len(x)) % 2)
    roles = {"treatment": "arm", "control": 0, "outcome": "y", "exclude": []} | roles
    return lw.Experiment(table, propensity="estimate", **roles)


@pytest.mark.parametrize("arms", [2, 3])
def test_they_are_near_the_truth(arms, rng):
    x = rng.random((ROWS, 4))
    odds = np.exp([0 * x[:, 0], 3 * x[:, 0] - 1.5, 1.5 * (x[:, 1] > 0.5) - 1])[:arms]
    truth = odds / odds.sum(axis=0)
    experiment = estimated(x, (rng.random(ROWS) > truth.cumsum(axis=0)[:-1]).sum(axis=0))
    assert np.abs(experiment.chances - truth).mean() < 0.035
    assert experiment.chances.sum(axis=0) == pytest.approx(1)

    overlap = experiment.overlap()
    assert overlap["arm"].to_list() == experiment.arms
    assert overlap["median"].to_numpy() == pytest.approx(np.median(truth, axis=1), abs=0.05)
    assert overlap["least"].to_list() == experiment.chances.min(axis=1).tolist()
    inverses = [1 / truth[arm, experiment.arm_codes == arm] for arm in range(arms)]
    effective = [each.sum() ** 2 / np.square(each).sum() for each in inverses]
    assert overlap["effective_rows"].to_list() == pytest.approx(effective, rel=0.1)


def test_a_randomised_experiment_gets_nearly_constant_ones(rng):
    experiment = estimated(rng.random((ROWS, 10)), (rng.random(ROWS) < 0.85) * 1)
    assert np.abs(experiment.chances[1] - 0.85).mean() < 0.015


def test_clusters_are_not_recognised_by_their_features(rng):
    shop = np.arange(2000) // 20
    x = pl.DataFrame(rng.random((100, 3))[shop]).with_columns(shop=shop)
    assert estimated(x, shop % 2, cluster="shop").propensities.mean() < 0.55


def test_poor_overlap_is_clipped_and_reported(rng):
    x = rng.random((ROWS, 2))
    arm = (x[:, 0] > 0.5) & (rng.random(ROWS) < 0.7)
    with pytest.warns(lw.LiftwoodWarning, match="Overlap is poor.*estimated propensities"):
        experiment = estimated(x, arm * 1)
    assert experiment.overlap()["least"][1] == 0.01


def test_a_split_keeps_each_rows_estimate(rng):
    x = rng.random((1000, 1))
    experiment = estimated(x, (rng.random(1000) < 0.2 + 0.6 * x[:, 0]) * 1)
    for side in experiment.split(test_share=0.3):
        rows = np.isin(x[:, 0], side.frame["column_0"])
        assert np.array_equal(side.chances, experiment.chances[:, rows])


def test_they_need_features(rng):
    with pytest.raises(lw.LiftwoodError, match="features="):
        estimated(rng.random((100, 2)), np.arange(100) % 2, exclude=None)
