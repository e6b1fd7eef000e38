"""Every feature on untuned shapes, through every interface, and at ten times the rows."""

from functools import partial

from bench.width.interfaces import by_interface, start_up
from bench.width.tables import by_rows, by_shape

JOBS = {
    "width-small": partial(by_shape, 1_000),
    "width-large": partial(by_shape, 1_000_000),
    "width-interfaces": partial(by_interface, 1_000, 1_000_000),
    "width-scaling": partial(by_rows, 200_000),
    "start-up": start_up,
}
