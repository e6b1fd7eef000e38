"""Writing a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from liftwood.errors import LiftwoodError

Location = str | os.PathLike[str]


def writable(path: Location, inputs: Iterable[Location] = ()) -> Path:
    """Where `path` leads, once it is clear that writing there can work and loses no input."""
    target = Path(os.path.realpath(Path(path).expanduser()))
    if target.exists() and not target.is_file():
        problem = "it is a folder or a device, not a file"
    elif not target.parent.is_dir():
        problem = f"there is no folder {str(target.parent)!r}"
    elif not os.access(target.parent, os.W_OK):
        problem = "its folder is read-only"
    elif target.exists() and any(map(target.samefile, inputs)):
        problem = "it is also an input, which would be lost"
    else:
        return target
    raise LiftwoodError(f"Cannot write {os.fspath(path)!r}: {problem}. Choose another path.")


@contextmanager
def replacing(path: Location) -> Iterator[Path]:
    """Gives a temporary path, which takes the place of `path` only if the block succeeds."""
    target = writable(path)
    # Beside the target, since a rename is atomic only within one file system.
    draft = target.with_name(f".liftwood-{secrets.token_hex(6)}.tmp")
    try:
        draft.touch()
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    except OSError as error:
        raise LiftwoodError(
            f"Cannot write {os.fspath(path)!r}: {error.strerror or error}."
        ) from error
    finally:
        draft.unlink(missing_ok=True)
