"""A peer's predictions are slow and repeatable, so they are kept on disk, in the folder that
LIFTWOOD_BENCH_CACHE names or else in `.bench_cache`. Liftwood's never are.
"""

import os
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path

import joblib
import numpy as np

_DEFAULT_FOLDER = Path(__file__).parent.parent / ".bench_cache"


def kept(
    name: str, inputs: object, packages: Sequence[str], compute: Callable[[], np.ndarray]
) -> np.ndarray:
    """Computed again only if the inputs or the packages' versions have changed."""
    key = joblib.hash([inputs, [version(package) for package in packages]])
    folder = Path(os.environ.get("LIFTWOOD_BENCH_CACHE") or _DEFAULT_FOLDER)
    path = folder / f"{name}-{key}.npy"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        # So that an interrupted run leaves no half-written entry.
        unfinished = path.with_suffix(f".{os.getpid()}.npy")
        np.save(unfinished, compute())
        unfinished.replace(path)
    return np.load(path)
