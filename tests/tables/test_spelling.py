from datetime import date, datetime
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from liftwood.errors import LiftwoodError
from liftwood.tables import spell, spell_value

SPELLINGS = {
    "1": [1, 1.0, np.int8(1), np.float32(1), Decimal("1.00"), "1"],
    "0": [0, -0.0, Decimal("0.0")],
    "0.1": [0.1, np.float32(0.1), Decimal("0.10")],
    "100000000000000000000": [10**20, 1e20],
    "true": [True, np.True_],
    "2024-01-02": [date(2024, 1, 2), datetime(2024, 1, 2), np.datetime64("2024-01-02")],
}


@pytest.mark.parametrize("spelled", SPELLINGS)
def test_equal_values_are_spelled_alike(spelled):
    assert {spell_value(value) for value in SPELLINGS[spelled]} == {spelled}


def test_a_column_keeps_its_name_and_nan_is_null():
    spelled = spell(pl.Series("arm", [1.0, float("nan"), None, 2.5, float("inf")]))
    assert (spelled.name, spelled.to_list()) == ("arm", ["1", None, None, "2.5", "inf"])


@pytest.mark.parametrize("value", [None, float("nan"), [1], b"a", object()])
def test_what_cannot_be_a_name_is_refused(value):
    with pytest.raises(LiftwoodError, match="cannot name"):
        spell_value(value)
