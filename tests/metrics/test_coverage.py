"""A small run of the simulation in bench/coverage.py."""

import runpy
from pathlib import Path

import numpy as np
import pytest

SIMULATION = runpy.run_path(str(Path(__file__).parents[2] / "bench" / "coverage.py"))


@pytest.mark.parametrize("name", SIMULATION["DESIGNS"])
def test_intervals_cover_the_truth(name):
    errors = SIMULATION["errors"](SIMULATION["DESIGNS"][name], 300)
    # Each margin is about three standard errors of 300 experiments.
    np.testing.assert_allclose((np.abs(errors) < 1.96).mean(axis=0), 0.95, atol=0.04)
    np.testing.assert_allclose(errors.std(axis=0), 1, atol=0.13)
