import numpy as np
import polars as pl
import pytest

import liftwood as lw
from liftwood.models.grown import CRITERIA

META_LEARNERS = ["SLearner", "TLearner", "XLearner", "RLearner", "DRLearner", "TransformedOutcome"]


@pytest.fixture(params=CRITERIA)
def criterion(request):
    return request.param


@pytest.fixture(
    params=[(c, h) for c in CRITERIA for h in (False, True) if h or c != "causal"],
    ids=lambda kind: f"{kind[0]}-{'honest' if kind[1] else 'adaptive'}",
)
def growth(request):
    """Each criterion, honest and, where it can be, adaptive."""
    return dict(zip(("criterion", "honest"), request.param, strict=True))


@pytest.fixture(params=[*META_LEARNERS, "AutoUplift", "UpliftForest", "UpliftTree"])
def model(request):
    """An unfitted model of each kind, sized for a thousand rows."""
    sizes = {
        "UpliftForest": {"n_estimators": 20, "max_depth": 6, "min_samples_leaf": 20},
        "UpliftTree": {"max_depth": 3, "min_samples_leaf": 40},
    }
    return getattr(lw, request.param)(**sizes.get(request.param, {"n_folds": 3}))


@pytest.fixture(params=META_LEARNERS)
def meta_learner(request):
    return getattr(lw, request.param)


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
