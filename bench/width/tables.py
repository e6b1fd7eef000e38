"""Jobs by shape, and by the number of rows."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence

from bench.measure import Measured, timed
from bench.speed import isolated
from bench.width.main_jobs import MAIN_JOBS
from bench.width.main_peers import PEERS
from bench.width.more_jobs import MORE_JOBS
from bench.width.more_peers import MORE_PEERS
from bench.width.shapes import SHAPES, Table

JOBS = MAIN_JOBS | MORE_JOBS
_OF_FORESTS = (
    *("forest", "causal-forest", "forest-predict", "shap", "what-if"),
    *("cts-forest", "intervals", "save-and-load", "dependence", "interactions"),
)
_SECONDS_FOR_REPEATS = 0.6
_SMALL = 1_000


def seconds(job: Callable[[], object]) -> float:
    """The best of up to three runs. A slow job runs once."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < _SECONDS_FOR_REPEATS:
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def against(ours: float, theirs: float | None = None) -> list[str]:
    peer = ["", ""] if theirs is None else [f"{theirs:.3g} s", f"{theirs / ours:.1f}x"]
    return [f"{ours:.3g} s", *peer]


def by_shape(
    rows: int,
    shapes: Sequence[str] = tuple(SHAPES),
    jobs: Sequence[str] = tuple(JOBS),
    with_peers: bool = True,
) -> Iterator[list[str]]:
    yield ["Shape", "Rows", "Job", "Liftwood", "Peer's time", "Ratio", "Peer"]
    with warnings.catch_warnings(action="ignore"):
        for job in jobs:  # So that no row pays for an import.
            _row(Table(SHAPES["plain"], _SMALL), job, with_peers)
        for name in shapes:
            shape = SHAPES[name]
            table = Table(shape, max(round(rows * shape.row_share), _SMALL))
            for job in jobs:
                if job in _OF_FORESTS or not shape.is_of_forests:
                    yield [name, f"{table.rows:,}", job, *_row(table, job, with_peers)]


def _row(table: Table, job: str, with_peers: bool) -> list[str]:
    import liftwood as lw

    try:
        ours = seconds(JOBS[job](table))
    except lw.LiftwoodError as error:
        return ["refused", "", "", str(error)[:80]]
    peer = (PEERS | MORE_PEERS).get(job) if with_peers else None
    if peer is not None:
        most = peer.most_rows and max(peer.most_rows * 30 // table.shape.features, 10_000)
        part = table.of_at_most(most or table.rows)
        if theirs := peer.prepare(part):
            note = "" if part is table else f", scaled from {part.rows:,} rows"
            return [*against(ours, seconds(theirs) * table.rows / part.rows), peer.name + note]
    return [*against(ours), ""]


def _cost(job: str, rows: int) -> Measured:
    with warnings.catch_warnings(action="ignore"):
        JOBS[job](Table(SHAPES["plain"], _SMALL))()
        return timed(JOBS[job](Table(SHAPES["plain"], rows)), seconds_for_repeats=2)


def by_rows(few: int) -> Iterator[list[str]]:
    yield ["Job", f"{few:,} rows", f"{10 * few:,} rows", "Times the time", "Times the memory"]
    for job in JOBS:
        small, large = (isolated(_cost, job, rows) for rows in (few, 10 * few))
        costs = [f"{run.seconds:.3g} s, {run.extra_mb:.0f} MB" for run in (small, large)]
        memory = large.extra_mb / max(small.extra_mb, 1)
        yield [job, *costs, f"{large.seconds / small.seconds:.1f}", f"{memory:.1f}"]
