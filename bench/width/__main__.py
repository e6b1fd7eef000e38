"""Chosen rows of the width benchmark, for profiling: `python -m bench.width --help`."""

import argparse

from bench.__main__ import show
from bench.width.shapes import SHAPES
from bench.width.tables import JOBS, by_shape

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m bench.width", description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--no-peers", dest="with_peers", action="store_false")
    show(by_shape(**vars(parser.parse_args())))
