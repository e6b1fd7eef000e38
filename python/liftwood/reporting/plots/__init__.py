"""Plots of results. matplotlib loads only when one is drawn."""

import inspect
from collections.abc import Callable, Iterable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from liftwood import arguments
from liftwood.errors import LiftwoodError, missing_extra, quoted
from liftwood.storage.atomic import Location, replacing, writable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

#: Each module has `PLOTS`: for a class, its drawing functions by kind, the default first.
_MODULES = ("judged", "money", "differences", "averages", "tree", "explained")
_ENDINGS = (".png", ".svg", ".pdf")
Plots = dict[type, dict[str, Callable[..., None]]]


def can_plot() -> bool:
    return find_spec("matplotlib") is not None


def plot(
    result: object, kind: str | None = None, *, ax: "Axes | None" = None, **options: Any
) -> "Figure":
    """Draws on `ax`, or else on a new figure that pyplot does not know of."""
    if not can_plot():
        raise missing_extra("Plotting", "plot")
    from liftwood.reporting.plots import canvas

    kinds = _kinds(result)
    kind = next(iter(kinds)) if kind is None else arguments.choice("kind", kind, kinds)
    known = list(inspect.signature(kinds[kind]).parameters)[2:]
    if unknown := [name for name in options if name not in known]:
        raise LiftwoodError(
            f"The {kind!r} plot has no option {quoted(unknown)}. It takes {quoted(['ax', *known])}."
        )
    axes = canvas.new_axes() if ax is None else ax
    kinds[kind](axes, result, **options)
    return canvas.finish(axes)


class PlotFile:
    """A destination. It is checked at once, so make it before the work that fills it."""

    def __init__(self, path: Location, inputs: Iterable[Location] = ()) -> None:
        self._path, self._ending = path, Path(path).suffix.lower()
        if self._ending not in _ENDINGS:
            raise LiftwoodError(f"The plot {str(path)!r} must end in one of {', '.join(_ENDINGS)}.")
        if not can_plot():
            raise missing_extra("Plotting", "plot")
        writable(path, inputs)

    def write(self, result: object, kind: str | None = None) -> None:
        figure = plot(result, kind)
        with replacing(self._path) as draft, draft.open("wb") as file:
            figure.savefig(file, format=self._ending[1:], dpi=150)


def _kinds(result: object) -> dict[str, Callable[..., None]]:
    for module in _MODULES:
        plots: Plots = import_module(f"{__name__}.{module}").PLOTS
        for owner, kinds in plots.items():
            if isinstance(result, owner):
                return kinds
    raise LiftwoodError(f"A {type(result).__name__} has no plot. Print it, or use to_dict().")
