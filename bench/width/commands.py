"""Each command as a whole process, beside a script that does the same where one is short."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.width.main_peers import xgboost_forest
from bench.width.shapes import Table
from bench.width.tables import seconds

Job = Callable[[], object]
ROLES = {"treatment": "arm", "outcome": "y"}
SIZES = {"criterion": "kl", "n_estimators": 100, "max_depth": 8, "max_features": 5}
_READ = """
import sys, polars as pl
read = lambda path: getattr(pl, "read_" + path.split(".")[-1])(path)
"""
#: A fit that is judged, and one on all rows.
_PEER_FIT = """
import lightgbm
rows = read(sys.argv[1])
x, y, cut = rows.drop("arm", "y").to_numpy(), rows["y"].to_numpy(), rows.height * 7 // 10
settings = dict(boosting="rf", bagging_fraction=0.632, bagging_freq=1, max_depth=8, verbose=-1,
    num_leaves=256, feature_fraction_bynode=1 / 6, min_data_in_leaf=int(sys.argv[3]))
lightgbm.train(settings, lightgbm.Dataset(x[:cut], y[:cut])).predict(x[cut:])
lightgbm.train(settings, lightgbm.Dataset(x, y)).save_model(sys.argv[2])
"""
_PEER_SCORE = """
import xgboost
rows = read(sys.argv[1]).drop("arm", "y")
scores = xgboost.Booster(model_file=sys.argv[2]).inplace_predict(rows.to_numpy())
pl.DataFrame({"score": scores}).write_parquet(sys.argv[3])
"""
#: On as many rows as Liftwood samples, with its settings.
_PEER_DRIFT = """
import lightgbm, numpy as np
from sklearn.metrics import roc_auc_score
sides = [rows.sample(min(rows.height, 100_000)).to_numpy() for rows in map(read, sys.argv[1:])]
x, y = np.concatenate(sides), np.repeat([0, 1], list(map(len, sides)))
folds = np.arange(len(y)) % 10
rows = lightgbm.Dataset(x[folds > 3], y[folds > 3])
settings = dict(objective="binary", learning_rate=0.3, lambda_l2=10, early_stopping_round=10)
held = [rows.create_valid(x[folds == 3], y[folds == 3])]
roc_auc_score(y[folds < 3], lightgbm.train(settings, rows, 100, held).predict(x[folds < 3]))
"""
_A_FINDING = 1


def _python(*arguments: object) -> Job:
    def job():
        done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True)
        if done.returncode and (done.returncode != _A_FINDING or b"Traceback" in done.stderr):
            raise RuntimeError(done.stderr.decode())

    return job


def _flags(settings: dict) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]


def commands(table: Table, folder: Path, kind: str) -> Iterator[tuple[str, Job, Job | None]]:
    """The table must be in the folder as `rows.<kind>`, and its earlier one as `earlier.<kind>`."""
    model, booster, fitted = folder / "model.lw", folder / "model.ubj", folder / "fitted"
    rows, earlier, output = folder / f"rows.{kind}", folder / f"earlier.{kind}", "scores.parquet"
    table.forest.save(model)
    xgboost_forest(table).save_model(booster)
    roles, written = [*_flags(ROLES), "--all-features"], ["-o", folder / output]
    forest = _flags(SIZES | {"min_samples_leaf": table.leaf_rows})
    changes = [f"--set={name}=-1,0,1" for name in table.names[-4:]]
    ours = {
        "fit": [rows, *roles, *forest, "-o", fitted],
        "score": [model, rows, *written],
        "drift": [earlier, rows],
        "check": [rows, *roles],
        "evaluate": [model, rows],
        "compare": [model, rows, "--train", earlier],
        "effect": [rows, *roles],
        "assign": [model, rows, "--value=10", "--cost=0.02", "--budget-per-row=0.006", *written],
        "report": [model, rows, "-o", folder / "report.html"],
        "explain": [model, rows],
        "what-if": [model, rows, *changes, *written],
    }
    theirs = {
        "fit": _python("-c", _READ + _PEER_FIT, rows, fitted, table.leaf_rows),
        "score": _python("-c", _READ + _PEER_SCORE, rows, booster, folder / output),
        "drift": _python("-c", _READ + _PEER_DRIFT, earlier, rows),
    }
    for name, arguments in ours.items():
        yield f"liftwood {name}", _python("-m", "liftwood", name, *arguments), theirs.get(name)


def start_up() -> Iterator[list[str]]:
    yield ["Command", "Time", "Times that of `import polars`"]
    jobs = {
        "import polars": _python("-c", "import polars"),
        "import liftwood": _python("-c", "import liftwood"),
        "liftwood --help": _python("-m", "liftwood", "--help"),
    }
    rounds = [[seconds(job) for job in jobs.values()] for _ in range(3)]
    best = [min(times) for times in zip(*rounds, strict=True)]
    for name, time in zip(jobs, best, strict=True):
        yield [f"`{name}`", f"{time:.3g} s", f"{time / best[0]:.2f}"]
