import pytest
from scipy import stats

from liftwood.metrics.intervals import chi_square_tail


@pytest.mark.parametrize("degrees", [1, 2, 3, 10, 255])
def test_the_chi_square_tail_is_scipys(degrees):
    for statistic in (0.0, 0.1, 3.0, 40.0, 300.0):
        expected = stats.chi2.sf(statistic, degrees)
        assert chi_square_tail(statistic, degrees) == pytest.approx(expected, rel=1e-9)
