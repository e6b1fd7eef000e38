"""`python dev.py bench [job ...]`. It needs Linux, and nothing else running."""

import argparse
import os
from collections.abc import Iterator

from bench import speed
from bench.forests import THREADS

#: Functions of bench.accuracy, which is imported late so that the timed processes never load it.
ACCURACY_JOBS = {"accuracy": "accuracy", "intervals": "intervals", "cts-paper": "cts_paper"}
JOBS = [*speed.JOBS, *ACCURACY_JOBS]


def show(table: Iterator[list[str]]) -> None:
    header = next(table)
    print("|", " | ".join(header), "|\n|" + " --- |" * len(header))
    for cells in table:
        print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("python dev.py bench", description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"any of {', '.join(JOBS)}; by default all")
    jobs = parser.parse_args().jobs or JOBS
    if unknown := set(jobs) - set(JOBS):
        parser.error(f"unknown job {', '.join(unknown)}")
    # Every library then sees the same cores, whatever its own default.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:THREADS])
    if timed := [job for job in jobs if job in speed.JOBS]:
        print("Pairs are Liftwood / peer.\n")
        show(speed.table(timed))
    for job in jobs:
        if job in ACCURACY_JOBS:
            from bench import accuracy

            print(f"\n{job}:\n", flush=True)
            show(getattr(accuracy, ACCURACY_JOBS[job])())


if __name__ == "__main__":
    main()
