"""A column as an Arrow file, which polars reads only once its claims are known to fit its bytes."""

import io
import struct
from collections.abc import Iterator

import polars as pl

from liftwood.tables import reading

_NAME = "id"
# The numbers of fields in Arrow's FlatBuffers tables.
_DICTIONARIES, _BATCHES = 2, 3  # Footer
_HEADER = 2  # Message
_DATA = 1  # DictionaryBatch
_NODES, _BUFFERS, _COMPRESSION, _VIEWS = 1, 2, 3, 4  # RecordBatch
_BLOCK, _PAIR = struct.Struct("<Q16x"), struct.Struct("<QQ")
# Room for structs, whose own values take no bytes.
_MOST_CLAIMED_PER_BYTE = 4


def column_bytes(values: pl.Series) -> bytes:
    content = io.BytesIO()
    table = pl.DataFrame({_NAME: values}).rechunk()
    table.write_ipc(content, compression="uncompressed", compat_level=pl.CompatLevel.oldest())
    return content.getvalue()


def read_column(content: bytes) -> pl.Series:
    room = _MOST_CLAIMED_PER_BYTE * len(content)
    try:
        for size in _claims(content):
            if (room := room - size - _PAIR.size) < 0:
                raise ValueError("a column claims more values than it holds")
    except struct.error as error:
        raise ValueError("a column is not an Arrow file") from error
    with reading():
        return pl.read_ipc(content)[_NAME].alias("")


def _claims(content: bytes) -> Iterator[int]:
    """The bytes of each buffer, and of each array at one bit a value."""

    def number(form: str, at: int) -> int:
        return int(struct.unpack_from(form, content, at)[0])

    def child(table: int, field: int) -> int:
        """Where a field leads, or 0 if it is absent."""
        slots, slot = table - number("<i", table), 4 + 2 * field
        offset = number("<H", slots + slot) if slot < number("<H", slots) else 0
        return offset and table + offset + number("<I", table + offset)

    def items(table: int, field: int, item: struct.Struct) -> Iterator[tuple[int, ...]]:
        at = child(table, field)
        for place in range(at and number("<I", at)):
            yield item.unpack_from(content, at + 4 + place * item.size)

    end = len(content) - len(b"sizeARROW1")
    start = end - number("<I", end)
    footer = start + number("<I", start)
    for kind in (_DICTIONARIES, _BATCHES):
        for (at,) in items(footer, kind, _BLOCK):
            message = at + (8 if number("<i", at) == -1 else 4)
            batch = child(message + number("<I", message), _HEADER)
            batch = child(batch, _DATA) if kind == _DICTIONARIES else batch
            # Either lets a few bytes stand for any number.
            if child(batch, _COMPRESSION) or any(items(batch, _VIEWS, struct.Struct("<Q"))):
                raise ValueError("a column is compressed")
            yield from (length // 8 for length, _ in items(batch, _NODES, _PAIR))
            yield from (length for _, length in items(batch, _BUFFERS, _PAIR))
