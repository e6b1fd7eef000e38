import numpy as np
import polars as pl
import pytest

import liftwood as lw

EFFECTS = {
    "smooth": lambda x: 2 * x[:, 0] - x[:, 1],
    "a step": lambda x: 1.0 * (x[:, 0] > 0.7),
    "an interaction": lambda x: 1.0 * ((x[:, 0] > 0.5) ^ (x[:, 1] > 0.5)),
}


@pytest.mark.parametrize("effect", EFFECTS.values(), ids=EFFECTS)
def test_it_beats_a_constant_on_new_rows(effect, rng):
    (x, new), arm = rng.random((2, 5000, 5)), rng.integers(0, 2, 5000)
    model = lw.AutoUplift().fit(x, rng.normal(3 * x[:, 2] + arm * effect(x), 0.7), treatment=arm)
    assert np.mean((model.predict_array(new) - effect(new)) ** 2) < effect(new).var() / 3
    assert model.blend()["weight"].min() >= 0
    assert model.blend()["weight"].sum() == pytest.approx(1, abs=0.5)


@pytest.mark.parametrize("binary", [False, True])
def test_on_pure_noise_nearly_every_row_gets_the_average_effect(binary, rng):
    errors = []
    for _ in range(8):
        x, arm = rng.random((3000, 8)), rng.random(3000) < 0.5
        y = rng.normal(0.3 * arm)
        y = (y > 0.5) * 1.0 if binary else y
        effects = lw.AutoUplift().fit(x, y, treatment=arm).predict_array(x)
        stderr = 2 * y.std() / len(y) ** 0.5
        errors.append(np.abs(effects - (y[arm].mean() - y[~arm].mean())).mean() / stderr)
    assert np.median(errors) < 0.3
    assert np.mean(errors) < 0.6


def test_it_saves_loads_and_streams(tmp_path):
    campaign = lw.datasets.make_campaign(12_000)
    model = lw.AutoUplift(n_folds=2).fit(campaign)
    model.save(tmp_path / "model.lw")
    campaign.frame.write_parquet(tmp_path / "rows.parquet", row_group_size=999)
    loaded = lw.load(tmp_path / "model.lw")
    lw.score_files(loaded, tmp_path / "rows.parquet", tmp_path / "scores.parquet")
    scores = pl.read_parquet(tmp_path / "scores.parquet")
    assert scores.equals(model.predict(campaign))
    assert scores.n_unique() > 1
    assert loaded.predict_outcomes(campaign).equals(model.predict_outcomes(campaign))
    assert loaded.blend().equals(model.blend())


def test_each_argument_changes_the_result(trial, rng):
    x = rng.random((2000, 2))
    experiment = trial(x, 0.6 * x[:, 0] - 0.3)
    models = [lw.AutoUplift(n_folds=n, random_state=seed) for n, seed in [(2, 0), (3, 0), (2, 1)]]
    assert len({each.fit(experiment).predict_array(experiment).tobytes() for each in models}) == 3
    with pytest.raises(lw.LiftwoodError, match="n_folds"):
        lw.AutoUplift(n_folds=1).fit(experiment)
