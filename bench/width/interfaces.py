"""Fitting and scoring from each kind of input, through Python and through the command."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import polars as pl

from bench.width.commands import ROLES, SIZES, commands
from bench.width.main_peers import lightgbm_forest, xgboost_forest
from bench.width.shapes import SHAPES, Table
from bench.width.tables import against, seconds

_READERS = {"csv": pl.read_csv, "parquet": pl.read_parquet}


def _from_python(table: Table, folder: Path) -> Iterator[tuple[str, str, Callable, Callable]]:
    import liftwood as lw

    names, frame, booster = table.names, table.frame, xgboost_forest(table)
    model, pandas, array = table.forest, frame.to_pandas(), frame.select(names).to_numpy(order="c")
    inputs = {
        "polars": (frame, table.matrix),
        "pandas": (pandas, lambda: pandas[names].to_numpy()),
        "NumPy": (array, lambda: array),
    }
    for kind, read in _READERS.items():
        path = folder / f"rows.{kind}"
        inputs[kind] = (path, lambda read=read, path=path: read(path).select(names).to_numpy())
    forest = lw.UpliftForest(**SIZES, min_samples_leaf=table.leaf_rows)
    for kind, (rows, matrix) in inputs.items():

        def fit(rows=rows):
            if rows is array:
                return forest.fit(array, table.y, treatment=table.arm)
            return forest.fit(lw.Experiment(rows, **ROLES, exclude=[]))

        yield "fit", kind, fit, lambda matrix=matrix: lightgbm_forest(table, matrix())

        def their_scores(matrix=matrix):
            return booster.inplace_predict(matrix())

        yield "predict_array", kind, lambda rows=rows: model.predict_array(rows), their_scores
        yield "predict", kind, lambda rows=rows: model.predict(rows).lazy().collect(), their_scores


def _from_the_shell(table: Table, folder: Path) -> Iterator[tuple]:
    for kind in _READERS:
        for job, ours, theirs in commands(table, folder, kind):
            yield job, kind, ours, theirs


def by_interface(*sizes: int) -> Iterator[list[str]]:
    yield ["Rows", "Job", "From", "Liftwood", "Peer's time", "Ratio"]
    for rows in sizes:
        table = Table(SHAPES["plain"], rows)
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            for stem, frame in (("rows", table.frame), ("earlier", table.earlier.frame)):
                frame.write_csv(folder / f"{stem}.csv")
                frame.write_parquet(folder / f"{stem}.parquet")
            for source in (_from_python, _from_the_shell):
                for job, kind, ours, theirs in source(table, folder):
                    yield [
                        f"{rows:,}",
                        job,
                        kind,
                        *against(seconds(ours), theirs and seconds(theirs)),
                    ]
