"""Checks of plain arguments, so that each kind of mistake gets the same message everywhere."""

import math
import os
from collections.abc import Collection, Iterable
from numbers import Integral, Real

from liftwood.errors import LiftwoodError, quoted

MOST_ROWS = 2**32 - 2
_MOST_THREADS = 1024


def whole_number(name: str, value: object, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise LiftwoodError(
            f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}."
        )
    return int(value)


def number(name: str, value: object, low: float, high: float = math.inf, ends: str = "[]") -> float:
    """A finite number in an interval whose `ends` are closed, `[]`, or open, `()`."""
    if isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value):
        found = float(value)
        at_open_end = (found == low and ends[0] == "(") or (found == high and ends[1] == ")")
        if low <= found <= high and not at_open_end:
            return found
    bounds = f"above {low:g}" if ends[0] == "(" else f"at least {low:g}"
    if high < math.inf:
        bounds += f" and below {high:g}" if ends[1] == ")" else f" and at most {high:g}"
    raise LiftwoodError(f"{name} must be a number {bounds}, not {value!r}.")


def choice(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise LiftwoodError(f"{name} must be one of {quoted(choices)}, not {value!r}.")
    return value


def names(value: str | Iterable[str] | None) -> list[str]:
    """No column name, one or several, each once. pandas' integer names are read as text."""
    if value is None:
        return []
    listed = [value] if isinstance(value, str) or not isinstance(value, Iterable) else value
    return list(dict.fromkeys(map(str, listed)))


def seed(random_state: object) -> int:
    if random_state is None:
        raise LiftwoodError(
            "random_state must be a whole number, not None: results are always seeded. "
            "Leave it out for the default, 0, or give another number for another draw."
        )
    return whole_number("random_state", random_state, 0, 2**64 - 1)


def thread_count(n_jobs: object = None) -> int:
    """`None` and -1 mean every core that this process may use."""
    if n_jobs is not None and n_jobs != -1:
        return whole_number("n_jobs", n_jobs, 1, _MOST_THREADS)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def flag(name: str, value: object) -> bool:
    if value not in (True, False):
        raise LiftwoodError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def count(name: str, value: object, least: int = 1) -> int:
    return whole_number(name, value, least, MOST_ROWS)
