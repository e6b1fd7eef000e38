import numpy as np
import polars as pl
import pytest

import liftwood as lw
from liftwood.models.grown import CRITERIA


@pytest.fixture(params=CRITERIA)
def criterion(request):
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def trial(rng):
    """Makes a two-arm experiment from features and each row's true effect on a 0/1 outcome."""

    def make(features, effect, baseline=0.4, **roles):
        table = pl.DataFrame(features)
        arm = rng.integers(0, 2, table.height)
        y = rng.random(table.height) < baseline + arm * np.asarray(effect)
        return lw.Experiment(
            table.with_columns(arm=arm, y=y), treatment="arm", outcome="y", exclude=[], **roles
        )

    return make


@pytest.fixture(scope="session")
def campaign():
    return lw.datasets.make_campaign(4000)
