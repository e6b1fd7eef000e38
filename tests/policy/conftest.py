import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

import liftwood as lw


@pytest.fixture(scope="session")
def bench():
    """The benchmarks' stand-in model, linear programme and simulations."""
    root = Path(__file__).parents[2]
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(root)
        return SimpleNamespace(**runpy.run_path(str(root / "bench" / "topics" / "policy.py")))


@pytest.fixture(scope="session")
def campaign():
    return lw.datasets.make_campaign(40_000).split(test_share=0.5)


@pytest.fixture(scope="session")
def model(campaign):
    return lw.UpliftForest(criterion="kl", n_estimators=20, max_depth=6).fit(campaign[0])


@pytest.fixture
def policy(model):
    return lw.Policy(model, value=10.0, cost={"discount": 0.5, "free_shipping": 0.3})
