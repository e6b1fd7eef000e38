import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="session")
def normal():
    def table(rows, seed, width=6):
        random = np.random.default_rng(seed)
        return pl.DataFrame({f"x{at}": random.normal(size=rows) for at in range(width)})

    return table
