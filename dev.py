"""Installs Liftwood from this checkout into a virtual environment, and runs one task.

python dev.py demo | test [pytest arguments] | lint | wheel | bench [jobs] | reference | picture
"""

import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent


def run(*command: str | Path, folder: Path = ROOT) -> None:
    print("$", *command, file=sys.stderr, flush=True)
    if status := subprocess.call(command, cwd=folder):
        sys.exit(status)


def environment(folder: Path, *requirements: str | Path) -> Path:
    """Installs into the environment at `folder`, puts it first on the path and gives its tools."""
    tools = folder / ("Scripts" if os.name == "nt" else "bin")
    if not tools.exists():
        venv.create(folder, with_pip=True)
    os.environ["PATH"] = f"{tools}{os.pathsep}{os.environ['PATH']}"
    run(tools / "python", "-m", "pip", "install", "--quiet", "pip>=25.1")  # For --group.
    run(tools / "python", "-m", "pip", "install", "--quiet", *requirements)
    return tools


def demo(*arguments: str) -> None:
    run(environment(ROOT / ".venv", "--editable", ".[plot]") / "liftwood", "demo", *arguments)


def test(*arguments: str) -> None:
    tools = environment(ROOT / ".venv", "--editable", ".", "--group", "test")
    run("cargo", "test")
    run(tools / "pytest", *arguments)


def lint() -> None:
    tools = environment(ROOT / ".venv", "--editable", ".", "--group", "lint")
    run(tools / "ruff", "check")
    run(tools / "ruff", "format", "--check")
    run(tools / "mypy")
    run(tools / "lint-imports")
    run("cargo", "fmt", "--all", "--check")
    run("cargo", "fmt", "--manifest-path", "rust/fuzz/Cargo.toml", "--check")
    run("cargo", "clippy", "--workspace", "--all-targets", "--", "--deny", "warnings")


def wheel() -> None:
    """Builds the wheel into dist/, and runs its demo in a clean environment elsewhere."""
    run(environment(ROOT / ".venv", "maturin") / "maturin", "build", "--release", "--out", "dist")
    built = max(ROOT.glob("dist/*-abi3-*.whl"), key=lambda path: path.stat().st_mtime)
    with tempfile.TemporaryDirectory() as folder:
        run(environment(Path(folder, "clean"), built) / "liftwood", "demo", folder=Path(folder))


def bench(*arguments: str) -> None:
    tools = environment(ROOT / ".venv-bench", "--editable", ".", "--group", "bench")
    run(tools / "python", "-m", "bench", *arguments)


def reference() -> None:
    run(environment(ROOT / ".venv", "--editable", ".[spark]") / "python", "docs/reference.py")


def picture() -> None:
    run(environment(ROOT / ".venv", "--editable", ".[plot]") / "python", "docs/picture.py")


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (demo, test, lint, wheel, bench, reference, picture)}
    if len(sys.argv) < 2 or sys.argv[1] not in tasks:
        sys.exit(__doc__)
    tasks[sys.argv[1]](*sys.argv[2:])
