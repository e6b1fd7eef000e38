"""Writing a file whole or not at all."""

import os
import secrets
import shutil
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from liftwood.errors import LiftwoodError

Location = str | os.PathLike[str]

_NEW_FILE = os.O_CREAT | os.O_EXCL | os.O_RDWR
_OPEN_FILES = Path("/proc/self/fd")


def writable(path: Location, inputs: Iterable[Location] = ()) -> Path:
    """Where `path` leads, once it is clear that writing there can work and loses no input."""
    try:
        target = Path(os.path.realpath(Path(path).expanduser()))
        exists = target.exists()
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        cause = str(getattr(error, "strerror", error)).rstrip(".")
        raise LiftwoodError(f"Cannot write {str(path)!r}: {cause}. Choose another path.") from error
    if exists and not target.is_file():
        problem = "it is a folder or a device, not a file"
    elif not target.parent.is_dir():
        problem = f"there is no folder {str(target.parent)!r}"
    elif not os.access(target.parent, os.W_OK):
        problem = "its folder is read-only"
    elif exists and any(map(target.samefile, inputs)):
        problem = "it is also an input, which would be lost"
    else:
        return target
    raise LiftwoodError(f"Cannot write {os.fspath(path)!r}: {problem}. Choose another path.")


@contextmanager
def replacing(path: Location) -> Iterator[Path]:
    """Gives a temporary path, which takes the place of `path` only if the block succeeds.

    The temporary path has no ending that tells a format. Write to it; do not rename or delete it.
    """
    target = writable(path)
    # Beside the target, since a rename is atomic only within one file system.
    stem = f".liftwood-{zlib.crc32(os.fsencode(target.name)):08x}-"
    draft = target.with_name(f"{stem}{secrets.token_hex(6)}.tmp")
    try:
        _remove_abandoned(target.parent, stem)
        with ExitStack() as stack:
            nameless = _nameless_file(target.parent)
            file = os.open(draft, _NEW_FILE, 0o666) if nameless is None else nameless
            stack.callback(os.close, file)
            _lock(file)
            written = draft if nameless is None else _OPEN_FILES / str(file)
            if target.exists():
                shutil.copymode(target, written)
            yield written
            os.fsync(file)
            if nameless is not None:
                # Only with a folder's descriptor does Python follow the link in /proc.
                os.link(written, draft, src_dir_fd=file)
            if sys.platform == "win32":
                stack.close()  # Windows renames no open file.
            draft.replace(target)
    except OSError as error:
        raise LiftwoodError(
            f"Cannot write {os.fspath(path)!r}: {error.strerror or error}."
        ) from error
    finally:
        draft.unlink(missing_ok=True)


def _nameless_file(folder: Path) -> int | None:
    """A file that vanishes with the process, even on a kill. Most file systems of Linux have it."""
    if hasattr(os, "O_TMPFILE") and _OPEN_FILES.is_dir():
        with suppress(OSError):
            return os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666)
    return None


def _lock(file: int) -> bool:
    """The system drops the lock when its holder dies, which tells a dead draft from a live one."""
    if sys.platform == "win32":
        return False
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def _remove_abandoned(folder: Path, stem: str) -> None:
    """Delete the drafts of this target that killed processes left."""
    for draft in folder.glob(f"{stem}*.tmp"):
        with suppress(OSError):
            if sys.platform == "win32":
                draft.unlink()  # Fails while another process has it open.
                continue
            with draft.open("rb+") as file:
                if _lock(file.fileno()):
                    draft.unlink()
