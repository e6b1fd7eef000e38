"""What Liftwood raises and warns with."""

import sys
import warnings
from collections.abc import Iterable
from types import FrameType

_MOST_NAMES_SHOWN = 12


class LiftwoodError(ValueError):
    """Bad input. The message names the column, what was found and the fix."""


class LiftwoodWarning(UserWarning):
    """The result stands, but rests on something that the user should know."""


def warn(message: str) -> None:
    """Warn at the user's own line, however deep in the library the cause was found."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("liftwood."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, LiftwoodWarning, stacklevel=level)


def quoted(names: Iterable[object]) -> str:
    """Names for a message: quoted, and cut short when there are many."""
    shown = [repr(name) for name in names]
    hidden = len(shown) - _MOST_NAMES_SHOWN
    return ", ".join(shown[:_MOST_NAMES_SHOWN]) + (f" and {hidden:,} more" if hidden > 0 else "")


def missing_extra(subject: str, extra: str) -> LiftwoodError:
    return LiftwoodError(f"{subject} needs the {extra} extra: pip install 'liftwood[{extra}]'.")
