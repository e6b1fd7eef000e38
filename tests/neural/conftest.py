import numpy as np
import polars as pl
import pytest

import liftwood as lw


@pytest.fixture(scope="session")
def confounded():
    """Gives rows whose effect is 1 + x1, and whose naive difference is too high by about 1.7."""

    def table(rows=2000, seed=0):
        rng = np.random.default_rng(seed)
        x = rng.standard_normal((rows, 4))
        chance = 1 / (1 + np.exp(-x[:, 0]))
        arm = (rng.random(rows) < chance).astype(int)
        y = 2 * x[:, 0] + np.sin(2 * x[:, 2]) + arm * (1 + x[:, 1]) + rng.normal(0, 0.5, rows)
        features = pl.DataFrame(x, schema=["x0", "x1", "x2", "x3"])
        return features.with_columns(arm=arm, y=y, chance=chance, effect=1 + x[:, 1])

    return table


@pytest.fixture(scope="session")
def experiment_of():
    def build(table, **roles):
        features = [name for name in table.columns if name.startswith("x")]
        roles = {"propensity": "constant", "features": features} | roles
        return lw.Experiment(table, treatment="arm", outcome="y", **roles)

    return build
