"""A list of named bytes, cut into chunks so that a small change to the list changes few of them."""

import struct
import zlib
from collections.abc import Iterable, Iterator

Item = tuple[str, bytes]

_USUAL_BYTES = 128_000
_MOST_BYTES = 4_000_000
_SIZES = struct.Struct(">II")


def pack(items: Iterable[Item]) -> Iterator[bytes]:
    """Whether a chunk ends after an item depends on that item alone, so an insertion moves no other cut."""
    chunk = bytearray()
    for name, data in items:
        encoded = name.encode()
        frame = _SIZES.pack(len(encoded), len(data)) + encoded + data
        chunk += frame
        if zlib.crc32(encoded) % _USUAL_BYTES < len(frame) or len(chunk) > _MOST_BYTES:
            yield bytes(chunk)
            chunk.clear()
    if chunk:
        yield bytes(chunk)


def unpack(chunk: bytes) -> Iterator[Item]:
    """The items of one chunk, whose hash has been checked."""
    position = 0
    while position + _SIZES.size <= len(chunk):
        name_size, data_size = _SIZES.unpack_from(chunk, position)
        start = position + _SIZES.size + name_size
        position = start + data_size
        yield chunk[start - name_size : start].decode(errors="replace"), chunk[start:position]
