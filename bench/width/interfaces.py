"""Fitting and scoring from each kind of input, through Python and through the command."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import polars as pl

from bench.width.main_peers import lightgbm_forest, xgboost_forest
from bench.width.shapes import SHAPES, Table
from bench.width.tables import against, seconds

_ROLES = {"treatment": "arm", "outcome": "y"}
_SIZES = {"criterion": "kl", "n_estimators": 100, "max_depth": 8, "max_features": 5}
_READERS = {"csv": pl.read_csv, "parquet": pl.read_parquet}
#: What a script needs in place of `liftwood fit`: a fit that is judged, and one on all rows.
_PEER_FIT = """
import sys, lightgbm, polars as pl
rows = getattr(pl, "read_" + sys.argv[1].split(".")[-1])(sys.argv[1])
x, y, cut = rows.drop("arm", "y").to_numpy(), rows["y"].to_numpy(), rows.height * 7 // 10
settings = dict(boosting="rf", bagging_fraction=0.632, bagging_freq=1, max_depth=8, verbose=-1,
    num_leaves=256, feature_fraction_bynode=1 / 6, min_data_in_leaf=int(sys.argv[3]))
lightgbm.train(settings, lightgbm.Dataset(x[:cut], y[:cut])).predict(x[cut:])
lightgbm.train(settings, lightgbm.Dataset(x, y)).save_model(sys.argv[2])
"""
_PEER_SCORE = """
import sys, xgboost, polars as pl
rows = getattr(pl, "read_" + sys.argv[1].split(".")[-1])(sys.argv[1]).drop("arm", "y")
scores = xgboost.Booster(model_file=sys.argv[2]).inplace_predict(rows.to_numpy())
pl.DataFrame({"score": scores}).write_parquet(sys.argv[3])
"""


def _python(*arguments: object) -> Callable[[], object]:
    command = [sys.executable, *map(str, arguments)]
    return lambda: subprocess.run(command, check=True, capture_output=True)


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
    forest = lw.UpliftForest(**_SIZES, min_samples_leaf=table.leaf_rows)
    for kind, (rows, matrix) in inputs.items():

        def fit(rows=rows):
            if rows is array:
                return forest.fit(array, table.y, treatment=table.arm)
            return forest.fit(lw.Experiment(rows, **_ROLES, exclude=[]))

        yield "fit", kind, fit, lambda matrix=matrix: lightgbm_forest(table, matrix())
        yield (
            "predict",
            kind,
            lambda rows=rows: model.predict_array(rows),
            lambda matrix=matrix: booster.inplace_predict(matrix()),
        )


def _from_the_shell(table: Table, folder: Path) -> Iterator[tuple[str, str, Callable, Callable]]:
    ours, theirs, output = folder / "model.lw", folder / "model.ubj", folder / "scores.parquet"
    table.forest.save(ours)
    xgboost_forest(table).save_model(theirs)
    settings = _ROLES | _SIZES | {"min_samples_leaf": table.leaf_rows}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    for kind in _READERS:
        path, saved = folder / f"rows.{kind}", folder / "fitted"
        fit = _python("-m", "liftwood", "fit", path, *flags, "--all-features", "-o", saved)
        yield "liftwood fit", kind, fit, _python("-c", _PEER_FIT, path, saved, table.leaf_rows)
        score = _python("-m", "liftwood", "score", ours, path, "-o", output)
        yield "liftwood score", kind, score, _python("-c", _PEER_SCORE, path, theirs, output)


def by_interface(*sizes: int) -> Iterator[list[str]]:
    yield ["Rows", "Job", "From", "Liftwood", "Peer's time", "Ratio"]
    for rows in sizes:
        table = Table(SHAPES["plain"], rows)
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            table.frame.write_csv(folder / "rows.csv")
            table.frame.write_parquet(folder / "rows.parquet")
            for source in (_from_python, _from_the_shell):
                for job, kind, ours, theirs in source(table, folder):
                    yield [f"{rows:,}", job, kind, *against(seconds(ours), seconds(theirs))]


def start_up() -> Iterator[list[str]]:
    yield ["Command", "Time", "Times that of `import polars`"]
    commands = {
        "import polars": _python("-c", "import polars"),
        "import liftwood": _python("-c", "import liftwood"),
        "liftwood --help": _python("-m", "liftwood", "--help"),
    }
    rounds = [[seconds(job) for job in commands.values()] for _ in range(3)]
    best = [min(times) for times in zip(*rounds, strict=True)]
    for name, time in zip(commands, best, strict=True):
        yield [f"`{name}`", f"{time:.3g} s", f"{time / best[0]:.2f}"]
