import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="session")
def confounded():
    """Three arms. Effects are `1 + x` and 5, and `x` raises both the outcome and arm a's chance."""
    random, rows = np.random.default_rng(0), 6000
    x, z = random.uniform(-1, 1, size=(2, rows))
    odds = np.array([np.full(rows, 2.0), np.exp(1.5 * x), np.exp(-z)])
    chances = odds / odds.sum(axis=0)
    arm = (random.random(rows) > chances.cumsum(axis=0)[:-1]).sum(axis=0)
    y = 3 * x + 2 * z + (arm == 1) * (1 + x) + (arm == 2) * 5 + random.normal(size=rows)
    return pl.DataFrame(
        {
            "x": x,
            "z": z,
            "arm": np.array(["none", "a", "b"])[arm],
            "y": y,
            "p_a": chances[1],
            "p_b": chances[2],
            "side": np.where(x > 0, "right", "left"),
        }
    )
