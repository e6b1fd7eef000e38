"""Installs Liftwood from this checkout into a virtual environment, and runs one task.

python dev.py demo | test [pytest arguments] | lint | wheel | installs | bench [jobs]
    | reference | picture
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
    run(tools / "pytest", *(arguments or ["--numprocesses=2", "--dist=loadfile"]))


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
    """Builds the wheel into dist/, and runs its demo."""
    _demo_from(_built("*-abi3-*.whl", "build", "--release"))


def installs() -> None:
    """The same from the source distribution and from the last commit. Each compiles anew."""
    _demo_from(_built("*.tar.gz", "sdist"))
    _demo_from(f"git+{ROOT.as_uri()}")


def _built(pattern: str, *task: str) -> Path:
    run(environment(ROOT / ".venv", "maturin") / "maturin", *task, "--out", "dist")
    return max((ROOT / "dist").glob(pattern), key=lambda path: path.stat().st_mtime)


def _demo_from(source: str | Path) -> None:
    """In a clean environment outside the checkout, with no extras."""
    with tempfile.TemporaryDirectory() as folder:
        run(environment(Path(folder, "clean"), source) / "liftwood", "demo", folder=Path(folder))


def bench(*arguments: str) -> None:
    tools = environment(ROOT / ".venv-bench", "--editable", ".", "--group", "bench")
    run(tools / "python", "-m", "bench", *arguments)


def reference() -> None:
    run(environment(ROOT / ".venv", "--editable", ".[spark]") / "python", "docs/reference.py")


def picture() -> None:
    run(environment(ROOT / ".venv", "--editable", ".[plot]") / "python", "docs/picture.py")


if __name__ == "__main__":
    known = (demo, test, lint, wheel, installs, bench, reference, picture)
    tasks = {task.__name__: task for task in known}
    if len(sys.argv) < 2 or sys.argv[1] not in tasks:
        sys.exit(__doc__)
    tasks[sys.argv[1]](*sys.argv[2:])
