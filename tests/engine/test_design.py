import json

import numpy as np
import polars as pl
import pytest

from liftwood.engine.design import Design
from liftwood.tables import Schema


def matrix(trained, scored=None, tames=True):
    """Through JSON, as in a model file."""
    frames = [
        pl.DataFrame({"x": each}) for each in (trained, trained if scored is None else scored)
    ]
    schema = Schema.infer(frames[0], ["x"])
    design = Design.of(schema, schema.encode(frames[0]).columns, takes_nan=False, tames=tames)
    design = Design.from_dict(schema, json.loads(json.dumps(design.to_dict())))
    found = design.matrix(schema.encode(frames[1]).columns)
    assert found.shape[1] == design.width
    return found


@pytest.mark.parametrize("tames", [False, True])
@pytest.mark.parametrize(
    ("origin", "dtype"), [(2**62 - 20, pl.Int64), (-(2**63), pl.Int64), (2**64 - 50, pl.UInt64)]
)
def test_large_integers_score_as_small_ones_do(origin, dtype, tames):
    large = pl.Series([*range(origin, origin + 50), None], dtype=dtype)
    assert matrix(large, tames=tames) == pytest.approx(matrix([*range(50), None], tames=tames))


@pytest.mark.parametrize("outlier", [1e6, -1e300])
def test_outliers_leave_the_bulk_its_scale(outlier):
    bulk = np.random.default_rng(0).normal(50, 5, 1000)
    found = matrix(np.append(bulk, [outlier] * 10))[:, 0]
    assert found[:1000].std() == pytest.approx(1, abs=0.1)
    assert 4 < np.abs(found).max() < 20


def test_a_rare_flag_is_neither_lost_nor_blown_up():
    assert np.ptp(matrix([1] + [0] * 999)) == pytest.approx(1)


def test_values_beyond_the_range_of_training_count_as_its_ends():
    trained = [1.0, 2.0, 4.0, 9.0]
    assert (matrix(trained, [-np.inf, -5.0, 1e30]) == matrix(trained, [1.0, 1.0, 9.0])).all()


def test_the_widest_floats_stay_finite_and_ordered():
    found = matrix([-1.7e308, -1.0e308, 1.6e308, 1.7e308])[:, 0]
    assert np.isfinite(found).all()
    assert (np.diff(found) > 0).all()
