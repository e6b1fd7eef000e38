import pytest

from liftwood.embeddings import CausE, simulate


@pytest.fixture(scope="package")
def world():
    return simulate(150, 60, 15_000, 3_000, 6_000, factors=2, distortion=1.0)


@pytest.fixture(scope="package")
def small():
    return simulate(30, 20, 1_500, 400, 300)


@pytest.fixture(scope="package")
def model(small):
    return CausE(factors=4, epochs=20).fit(small.logged, small.uniform)
