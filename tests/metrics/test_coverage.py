"""A small run of the simulations in bench/topics/coverage.py."""

import runpy
from pathlib import Path

import numpy as np
import pytest

SIMULATION = runpy.run_path(str(Path(__file__).parents[2] / "bench" / "topics" / "coverage.py"))


@pytest.mark.parametrize("name", ["ties", "clusters", "propensities", "weights", "little noise"])
def test_intervals_cover_the_truth(name):
    shares = SIMULATION["covered"](SIMULATION["DESIGNS"][name], 150)
    # About four standard errors of 150 experiments for each, and three for their mean.
    assert {kind: share for kind, share in shares.items() if share < 0.88} == {}
    assert np.mean(list(shares.values())) == pytest.approx(0.95, abs=0.025)


def test_compare_seldom_claims_a_gain_on_noise_and_finds_a_real_one():
    assert SIMULATION["claims"](2000, 0, 40)[1] <= 0.1
    assert SIMULATION["claims"](50_000, 0.05, 5)[0] >= 0.8
