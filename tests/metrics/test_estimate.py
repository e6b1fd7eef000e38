import pytest

from liftwood.metrics import Estimate


@pytest.mark.parametrize(
    ("estimate", "text"),
    [
        (Estimate(0.071759, 0.0031, 0.06568, 0.07783), "0.0718 (95% interval 0.0657 to 0.0778)"),
        (Estimate(12345.6, 210, 12000.2, 12691, 0.9), "12,346 (90% interval 12,000 to 12,691)"),
        (Estimate(-1e-9, 0.5, -0.98, 0.98), "0.00 (95% interval -0.98 to 0.98)"),
        (Estimate(3e-12, 1e-12, 1e-12, 5e-12), "3e-12 (95% interval 1e-12 to 5e-12)"),
        (Estimate(0.25, 1e-18, 0.25, 0.25), "0.25 (95% interval 0.25 to 0.25)"),
        (Estimate(0, 0, 0, 0), "0 (95% interval 0 to 0)"),
    ],
)
def test_it_prints_the_digits_that_its_error_supports(estimate, text):
    assert str(estimate) == text
    assert Estimate.from_dict(estimate.to_dict()) == estimate
