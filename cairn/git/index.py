"""The index of a standalone store, kept in step with HEAD so that `git status` is clean there.

dulwich takes over a second to rewrite 100,000 entries and can leave a truncated file, so the changed ones
are spliced in as bytes. `index.lock` is not taken: a crash would leave it in the user's way.
"""

import hashlib
import os
import re
import struct
from bisect import bisect_left
from collections.abc import Mapping

from cairn import disk
from cairn.git import trees
from cairn.git.objects import Objects
from cairn.git.trees import Entry

_SIGNATURE = b"DIRC\0\0\0\2"
_STAT_SIZE = 40
# NULs pad an entry to a multiple of eight bytes, so it ends at the first such boundary that has one.
_ENTRY = {
    "sha1": re.compile(rb".{63}(?:[^\0].{7})*+\0", re.DOTALL),
    "sha256": re.compile(rb".{79}(?:[^\0].{7})*+\0", re.DOTALL),
}


def update(objects: Objects, tree: str | None, changes: Mapping[str, Entry | None]) -> None:
    """Record `changes`. An index that is missing, damaged or in another format is rebuilt from `tree`."""
    name_offset = _STAT_SIZE + hashlib.new(objects.hash_name).digest_size + 2

    def name_of(raw: bytes) -> bytes:
        return raw[name_offset:].rstrip(b"\0")

    entries = _read(objects)
    if entries is None:
        entries, changes = [], trees.files(objects, tree)
    for name, entry in sorted((os.fsencode(path), entry) for path, entry in changes.items()):
        start = end = len(entries)
        if entries and name <= name_of(entries[-1]):
            start = end = bisect_left(entries, name, key=name_of)
        while end < len(entries) and name_of(entries[end]) == name:
            end += 1
        entries[start:end] = [_encode(name, entry)] if entry else []
    content = b"".join([_SIGNATURE, struct.pack(">I", len(entries)), *entries])
    # It need not be durable: the next commit rebuilds one that a power cut has damaged.
    with disk.replacing(objects.repository.git_dir / "index", durable=False) as file:
        file.write(content)
        file.write(hashlib.new(objects.hash_name, content, usedforsecurity=False).digest())


def _read(objects: Objects) -> list[bytes] | None:
    try:
        data = (objects.repository.git_dir / "index").read_bytes()
    except FileNotFoundError:
        return None
    checksum = hashlib.new(objects.hash_name, usedforsecurity=False)
    checksum.update(memoryview(data)[: -checksum.digest_size])
    if not data.startswith(_SIGNATURE) or not data.endswith(checksum.digest()):
        return None
    entries = _ENTRY[objects.hash_name].findall(data, 12)[: int.from_bytes(data[8:12])]
    # Extensions are caches that git rebuilds, except this one, which says that entries are in another file.
    is_split = data.find(b"link", 12 + sum(map(len, entries))) >= 0
    return None if is_split else entries


def _encode(name: bytes, entry: Entry) -> bytes:
    # With no size or times on record, git compares the file's content, then fills them in itself.
    stat = struct.pack(">24xI12x", int(entry.mode, 8))
    raw = stat + bytes.fromhex(entry.id) + struct.pack(">H", min(len(name), 0xFFF)) + name
    return raw + bytes(8 - len(raw) % 8)
