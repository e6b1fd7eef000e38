"""Every feature on untuned shapes, through every interface, and at ten times the rows."""

from functools import partial

from bench.width.commands import start_up
from bench.width.interfaces import by_interface
from bench.width.main_jobs import MAIN_JOBS
from bench.width.more_jobs import MORE_JOBS
from bench.width.tables import by_rows, by_shape

JOBS = {
    "width-small": partial(by_shape, 1_000),
    "width-large": partial(by_shape, 1_000_000, jobs=MAIN_JOBS),
    "width-more": partial(by_shape, 100_000, jobs=MORE_JOBS),
    "width-interfaces": partial(by_interface, 1_000, 1_000_000),
    "width-scaling": partial(by_rows, 200_000),
    "start-up": start_up,
}
