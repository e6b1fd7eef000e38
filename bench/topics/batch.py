"""Files into a file, fitting from a file, and one row at a time."""

import contextlib
import io
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import polars as pl

from bench.data import FEATURES, Data, simulate
from bench.forests import DEPTH, FEATURES_PER_SPLIT, LEAF_ROWS, THREADS, Causalml, Liftwood
from bench.measure import TREES, Measured, megabytes, timed
from bench.speed import isolated

_MILLION = 1_000_000
_FITTED_ROWS = 100_000
# causalml fits slowly. Fewer rows give it smaller trees, which only helps it to score.
_PEER_FITTED_ROWS = 20_000
_PEER_ROWS = 2 * _MILLION
_PEER_CHUNK = 250_000
_SINGLE_ROWS = 5_000


def write_rows(path: Path, millions: int) -> Measured:
    """polars' default row groups, written a million rows at a time."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        for part in range(millions):
            rows = simulate(_MILLION, 2, 100 + part).frame
            rows = rows.with_columns(id=pl.int_range(pl.len()) + part * _MILLION)
            rows.write_ipc(Path(folder, f"{part:03}.arrow"), compression="uncompressed")
        pl.scan_ipc(Path(folder, "*.arrow")).sink_parquet(path)
    return Measured(0, 0)


def _once(job: Callable[[], object]) -> Measured:
    """One run, and the peak of the whole process."""
    start = time.perf_counter()
    job()
    return Measured(time.perf_counter() - start, megabytes("VmHWM"))


def _forest(library: type = Liftwood, rows: int = _FITTED_ROWS):
    forest = library(simulate(rows, 2, 0), "kl")
    forest.fit(TREES)
    return forest.model


def score_to_file(path: Path, copies: int) -> Measured:
    import liftwood as lw

    model = _forest()
    output = path.with_name("scores.parquet")
    return _once(lambda: lw.score_files(model, [path] * copies, output, "id", progress=False))


def copy_to_file(path: Path, copies: int) -> Measured:
    """polars alone: it must read every feature, and writes an id and a column of doubles."""
    score = pl.sum_horizontal(FEATURES).cast(pl.Float64) / 3
    rows = pl.scan_parquet([path] * copies).select("id", uplift_1=score)
    return _once(lambda: rows.sink_parquet(path.with_name("copy.parquet")))


def predict_in_memory(path: Path) -> Measured:
    model, rows = _forest(), pl.scan_parquet(path).head(_PEER_ROWS).collect().rechunk()
    return timed(lambda: model.predict(rows))


def causalml_loop(path: Path) -> Measured:
    import pyarrow.parquet as pq

    model, rows = _forest(Causalml, _PEER_FITTED_ROWS), pl.scan_parquet(path).head(_PEER_ROWS)

    def loop() -> None:
        types = pl.DataFrame(schema={"id": pl.Int64, "uplift_1": pl.Float64}).to_arrow().schema
        with pq.ParquetWriter(path.with_name("peer.parquet"), types) as writer:
            for chunk in rows.collect_batches(chunk_size=_PEER_CHUNK):
                effects = model.predict(chunk.select(FEATURES).to_numpy(order="c"))
                writer.write_table(chunk.select("id", uplift_1=effects.ravel()).to_arrow())

    return _once(loop)


def score_files() -> Iterator[list[str]]:
    yield ["Rows", "Time", "Peak MB", "polars + predict", "Ratio to those", "causalml", "Ratio"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.parquet")
        isolated(write_rows, path, 10)
        predict = isolated(predict_in_memory, path).seconds / _PEER_ROWS
        peer = isolated(causalml_loop, path)
        for copies in (1, 10):
            rows = copies * 10 * _MILLION
            ours, plain = (
                isolated(score_to_file, path, copies),
                isolated(copy_to_file, path, copies),
            )
            theirs = peer.seconds * rows / _PEER_ROWS
            yield [
                f"{rows:,}",
                f"{ours.seconds:.3g} s",
                f"{ours.extra_mb:.0f}",
                f"{plain.seconds:.3g} + {predict * rows:.3g} s",
                f"{ours.seconds / (plain.seconds + predict * rows):.2f}",
                f"{theirs:.0f} s (scaled from {_PEER_ROWS:,} rows), {peer.extra_mb:.0f} MB",
                f"**{theirs / ours.seconds:.3g}x**",
            ]


def score_csv(path: Path) -> Measured:
    import liftwood as lw

    model, output = _forest(), path.with_name("scores.parquet")
    return _once(lambda: lw.score_files(model, path, output, "id", progress=False))


def read_csv_and_predict(path: Path) -> Measured:
    model, output = _forest(), path.with_name("scores.parquet")
    return _once(lambda: model.predict(pl.read_csv(path), "id").write_parquet(output))


def csv_files() -> Iterator[list[str]]:
    yield ["Rows", "score_files", "Peak MB", "read_csv, predict, write_parquet", "Peak MB", "Ratio"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        simulate(_MILLION, 2, 100).frame.with_row_index("id").write_csv(path)
        runs = [isolated(job, path) for job in (score_csv, read_csv_and_predict)]
    cells = [cell for run in runs for cell in (f"{run.seconds:.3g} s", f"{run.extra_mb:.0f}")]
    yield [f"{_MILLION:,}", *cells, f"{runs[0].seconds / runs[1].seconds:.2f}"]


def fit_on_file(path: Path, criterion: str) -> Measured:
    import liftwood as lw

    def fit() -> None:
        experiment = lw.Experiment(path, treatment="arm", outcome="y", exclude=["id"])
        shape = (TREES, DEPTH, LEAF_ROWS, FEATURES_PER_SPLIT)
        lw.UpliftForest(criterion, *shape, n_jobs=THREADS, progress=False).fit(experiment)

    _forest()  # So that the small fit does not pay for the imports.
    return _once(fit)


def fit_files() -> Iterator[list[str]]:
    yield ["Criterion", "Rows", "Time", "Peak MB", "Time per row, against 1,000,000 rows"]
    with tempfile.TemporaryDirectory() as folder:
        paths = {millions: Path(folder, f"{millions}.parquet") for millions in (1, 20)}
        for millions, path in paths.items():
            isolated(write_rows, path, millions)
        for criterion in ("kl", "causal"):
            paces = []
            for millions, path in paths.items():
                run = isolated(fit_on_file, path, criterion)
                paces.append(run.seconds / millions)
                cells = [f"{millions * _MILLION:,}", f"{run.seconds:.3g} s", f"{run.extra_mb:.0f}"]
                yield [criterion, *cells, f"{paces[-1] / paces[0]:.2f}"]


def _uplift_kit(data: Data):
    from uplift_kit.trees import UpliftRandomForestModel

    model = UpliftRandomForestModel(TREES, FEATURES_PER_SPLIT, DEPTH, LEAF_ROWS, "KL")
    with contextlib.redirect_stdout(io.StringIO()):
        model.fit(data.frame.to_pandas(), FEATURES, "arm", "y", THREADS)
    return model


def one_by_one(library: str) -> Measured:
    """Each call gets another row, in the form that its library asks for."""
    rows = simulate(_SINGLE_ROWS, 2, 1).frame.select(FEATURES)
    if library == "liftwood":
        predict, inputs = _forest().predict_one, rows.to_dicts()
    else:
        predict = _uplift_kit(simulate(_FITTED_ROWS, 2, 0)).predict_row
        inputs = list(map(list, rows.rows()))
    return timed(lambda: [predict(row) for row in inputs])


def predict_one() -> Iterator[list[str]]:
    yield ["Liftwood's predict_one", "uplift-kit's predict_row", "Ratio"]
    ours, theirs = (isolated(one_by_one, name).seconds for name in ("liftwood", "uplift-kit"))
    times = [f"{seconds / _SINGLE_ROWS * 1e6:.3g} µs" for seconds in (ours, theirs)]
    yield [*times, f"**{theirs / ours:.3g}x**"]


JOBS = {
    "score-files": score_files,
    "score-csv": csv_files,
    "fit-files": fit_files,
    "predict-one": predict_one,
}
