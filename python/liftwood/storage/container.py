"""The file around a model: a version, named sections and a checksum."""

import hashlib
import json
import os
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from liftwood.errors import LiftwoodError
from liftwood.storage.atomic import Location, replacing

FORMAT_VERSION = 1
MOST_BYTES = 8 << 30
_MAGIC = b"LIFTWOOD"
_VERSION = struct.Struct("<I")
#: A section's name, padded with zeros, and its length.
_SECTION = struct.Struct("<16sQ")
_CHECKSUM_BYTES = hashlib.sha256().digest_size

Sections = dict[str, bytes]


class NewerModel(Exception):
    """A kind of model, or an argument, that this version does not have."""


def as_json(content: Any) -> bytes:
    # A search over np.arange leaves NumPy scalars among the arguments.
    return json.dumps(content, default=lambda scalar: scalar.item()).encode()


def from_json(content: bytes) -> Any:
    stored = json.loads(content.decode())
    if b"\\u" in content:
        # An escape can spell half a character, which neither polars nor a terminal takes.
        json.dumps(stored, ensure_ascii=False).encode()
    return stored


def write_sections(path: Location, sections: Mapping[str, bytes]) -> None:
    parts = [_MAGIC, _VERSION.pack(FORMAT_VERSION)]
    for name, content in sections.items():
        parts += [_SECTION.pack(name.encode(), len(content)), content]
    _require_size(path, sum(map(len, parts)) + _CHECKSUM_BYTES)
    checksum = hashlib.sha256()
    for part in parts:
        checksum.update(part)
    with replacing(path) as draft, draft.open("wb") as file:
        file.writelines([*parts, checksum.digest()])


def _require_size(path: Location, size: int) -> None:
    if size > MOST_BYTES:
        raise LiftwoodError(
            f"The model {os.fspath(path)!r} takes {size:,} bytes, and a model file holds at most "
            f"{MOST_BYTES >> 30} GiB. Fit fewer or shallower trees, or fewer factors."
        )


def is_model_file(path: Location) -> bool:
    """By its start, or by its name, so that a damaged one is called so."""
    try:
        with Path(path).expanduser().open("rb") as file:
            return Path(path).suffix == ".lw" or file.read(len(_MAGIC)) == _MAGIC
    except OSError:
        return Path(path).suffix == ".lw"


def read_sections(path: Location) -> Sections:
    shown = repr(os.fspath(path))
    try:
        with Path(path).expanduser().open("rb") as file:
            # The start comes first, so that a huge file of another kind is never read.
            if file.read(len(_MAGIC)) != _MAGIC:
                raise LiftwoodError(
                    f"{shown} is not a Liftwood model file, or its start is damaged."
                )
            _require_size(path, os.fstat(file.fileno()).st_size)
            content = memoryview(_MAGIC + file.read())
    except OSError as error:
        raise LiftwoodError(f"Cannot read the model {shown}: {error.strerror or error}.") from error

    body, checksum = content[:-_CHECKSUM_BYTES], content[-_CHECKSUM_BYTES:]
    at = len(_MAGIC) + _VERSION.size
    if len(body) < at or hashlib.sha256(body).digest() != checksum:
        raise damaged(path, "its checksum does not match, so it was cut short or changed")
    (version,) = _VERSION.unpack_from(body, len(_MAGIC))
    if version > FORMAT_VERSION:
        raise LiftwoodError(
            f"{shown} was saved by a newer Liftwood, in format version {version}; this one reads "
            f"up to version {FORMAT_VERSION}. Upgrade Liftwood to open it."
        )
    sections = {}
    while at + _SECTION.size <= len(body):
        name, length = _SECTION.unpack_from(body, at)
        start, at = at + _SECTION.size, at + _SECTION.size + length
        name = name.rstrip(b"\0").decode(errors="replace")
        if name in sections:
            raise damaged(path, f"it has the section {name!r} twice")
        sections[name] = bytes(body[start:at])
    if at != len(body):
        raise damaged(path, "its sections do not add up")
    return sections


def damaged(path: Location, problem: str) -> LiftwoodError:
    return LiftwoodError(
        f"The model file {os.fspath(path)!r} is damaged: {problem}. "
        "Copy it again from its source, or fit and save the model again."
    )
