"""Matching a value that the user typed against the values of a column."""

import re
from collections.abc import Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from numbers import Number

import numpy as np

from liftwood.tables import spell_value, tidy_text

_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")
_TRUTH_VALUES = {"false": Decimal(0), "true": Decimal(1)}


def as_number(label: str) -> Decimal | None:
    return Decimal(label) if _NUMBER.fullmatch(label) else _TRUTH_VALUES.get(label.lower())


def find_label(labels: Sequence[str], wanted: object) -> int | None:
    """Where `wanted` is. Failing its own spelling, 1, "1.0" and True stand for each other."""
    if not isinstance(wanted, str | Number | np.generic | date | time | timedelta):
        return None
    spelled = tidy_text(spell_value(wanted))
    if spelled in labels:
        return labels.index(spelled)
    number = as_number(spelled)
    if number is None:
        return None
    equal = [index for index, label in enumerate(labels) if as_number(label) == number]
    return equal[0] if len(equal) == 1 else None


def natural_order(label: str) -> tuple[bool, Decimal, list[str | int], str]:
    """A sort key: numbers by value, then text with "offer 2" before "offer 10"."""
    number = as_number(label)
    parts = re.split(r"(\d+)", label.casefold())
    words = [int(part) if index % 2 else part for index, part in enumerate(parts)]
    return number is None, number or Decimal(0), words, label
