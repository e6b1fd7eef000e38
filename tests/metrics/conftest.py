import numpy as np
import polars as pl
import pytest

from liftwood.experiment import Experiment


@pytest.fixture(scope="session")
def build():
    """An experiment from columns: `w` is the arm and `y` the outcome."""

    def build(columns, **options):
        return Experiment(pl.DataFrame(columns), treatment="w", outcome="y", **options)

    return build


@pytest.fixture
def example():
    """Ten rows that are small enough to work through on paper."""
    return {
        "score": np.arange(10, 0, -1) / 10,
        "w": np.array([1, 1, 0, 1, 0, 1, 0, 1, 1, 0]),
        "y": np.array([1, 1, 0, 1, 1, 0, 0, 1, 0, 0]),
    }


@pytest.fixture
def campaign():
    """Treatment helps where the score is high and harms where it is low."""
    random = np.random.default_rng(0)
    score, w = random.uniform(-1, 1, 4000), random.integers(0, 2, 4000)
    return {"score": score, "w": w, "y": (random.random(4000) < 0.4 + 0.3 * w * score) * 1}
