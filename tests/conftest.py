import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets, which may not be redistributed with the project."""
    folder = os.environ.get("LIFTWOOD_DATA")
    if not folder:
        pytest.skip("set LIFTWOOD_DATA to the folder of public data sets")
    return Path(folder)
