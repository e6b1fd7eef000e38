"""`python3 dev.py bench [job ...]`. It needs Linux, and nothing else running."""

import argparse
import os
from collections.abc import Callable, Iterator
from importlib import import_module
from pkgutil import iter_modules

from bench import speed, topics
from bench.forests import THREADS

Table = Callable[[], Iterator[list[str]]]


def topical_jobs() -> dict[str, Table]:
    """Imported late, so that the timed processes never load them."""
    jobs = {}
    for module in iter_modules(topics.__path__, "bench.topics."):
        jobs |= import_module(module.name).JOBS
    return jobs


def show(table: Iterator[list[str]]) -> None:
    header = next(table)
    print("|", " | ".join(header), "|\n|" + " --- |" * len(header))
    for cells in table:
        print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    others = topical_jobs()
    known = [*speed.JOBS, *others]
    parser = argparse.ArgumentParser("python3 dev.py bench", description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"any of {', '.join(known)}; by default all")
    jobs = parser.parse_args().jobs or known
    if unknown := set(jobs) - set(known):
        parser.error(f"unknown job {', '.join(unknown)}")
    # Every library then sees the same cores, whatever its own default.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:THREADS])
    if timed := [job for job in jobs if job in speed.JOBS]:
        print("Pairs are Liftwood / peer.\n")
        show(speed.table(timed))
    for job in jobs:
        if job in others:
            print(f"\n{job}:\n", flush=True)
            show(others[job]())


if __name__ == "__main__":
    main()
