"""Listing, comparing and editing trees.

One folder can hold 100,000 memories, so a tree is handled as its raw entries, and only those that matter
are decoded.
"""

import os
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from cairn.errors import GitError
from cairn.git.objects import Objects

FILE = "100644"
FOLDER = "40000"
DEEPEST = 64

_ENTRY = {
    name: re.compile(rb"\d+ [^\0]+\0.{%d}" % size, re.DOTALL) for name, size in (("sha1", 20), ("sha256", 32))
}


class Entry(NamedTuple):
    mode: str
    id: str

    @property
    def is_folder(self) -> bool:
        return self.mode.lstrip("0") == FOLDER

    @property
    def is_file(self) -> bool:
        """False for a folder, a symlink and a submodule."""
        return self.mode.startswith("100")


def lookup(objects: Objects, tree: str | None, path: str) -> Entry | None:
    """What is at a slash path. The empty path is the tree itself."""
    entry = Entry(FOLDER, tree) if tree else None
    for name in filter(None, path.split("/")):
        if entry is None or not entry.is_folder:
            return None
        entries = _entries(objects, entry.id)
        position = _find(entries, name)
        entry = None if position is None else _decode(entries[position])[1]
    return entry


def subtree(objects: Objects, commit: str | None, folder: str = "") -> str | None:
    """The tree that a commit has at a folder, if any."""
    entry = lookup(objects, commit and objects.commit(commit).tree, folder)
    return entry.id if entry and entry.is_folder else None


def children(objects: Objects, tree: str | None) -> Iterator[tuple[str, Entry]]:
    """The entries of one tree, by name."""
    return map(_decode, _entries(objects, tree))


def files(objects: Objects, tree: str | None, prefix: str = "") -> dict[str, Entry]:
    """Everything below a tree but the folders, by path."""
    _check_depth(prefix)
    found = {}
    for name, entry in children(objects, tree):
        if entry.is_folder:
            found.update(files(objects, entry.id, f"{prefix}{name}/"))
        else:
            found[prefix + name] = entry
    return found


def blobs(objects: Objects, tree: str | None, prefix: str = "") -> dict[str, str]:
    """The id of every plain file below a tree, by path. Much cheaper than `files`."""
    _check_depth(prefix)
    found = {}
    for raw in _entries(objects, tree):
        if raw.startswith(b"100"):
            name, _, id = raw[7:].partition(b"\0")
            found[prefix + name.decode(errors="surrogateescape")] = id.hex()
        else:
            folder, entry = _decode(raw)
            found |= blobs(objects, entry.id, f"{prefix}{folder}/") if entry.is_folder else {}
    return found


def diff(
    objects: Objects, old: str | None, new: str | None, prefix: str = ""
) -> dict[str, tuple[Entry | None, Entry | None]]:
    """The files that differ between two trees, each as it was and as it is. Equal subtrees are not read."""
    if old == new:
        return {}
    _check_depth(prefix)
    before, after = set(_entries(objects, old)), set(_entries(objects, new))
    gone, come = dict(map(_decode, before - after)), dict(map(_decode, after - before))
    changes = {}
    for name in sorted(gone.keys() | come.keys()):
        sides = gone.get(name), come.get(name)
        was, now = (side if side and not side.is_folder else None for side in sides)
        if was or now:
            changes[prefix + name] = was, now
        old_folder, new_folder = (side.id if side and side.is_folder else None for side in sides)
        changes.update(diff(objects, old_folder, new_folder, f"{prefix}{name}/"))
    return changes


def edit(objects: Objects, tree: str | None, changes: Mapping[str, Entry | None]) -> str:
    """Add the tree that has these paths set, or removed (None), and return its id."""
    return objects.add("tree", _edited(objects, tree, changes))


def _edited(objects: Objects, tree: str | None, changes: Mapping[str, Entry | None]) -> bytes:
    entries = list(_entries(objects, tree))
    here: dict[str, Entry | None] = {}
    below: dict[str, dict[str, Entry | None]] = defaultdict(dict)
    for path, entry in changes.items():
        name, slash, rest = path.partition("/")
        if slash:
            below[name][rest] = entry
        else:
            here[name] = entry
    for name, inner in below.items():
        position = _find(entries, name)
        current = None if position is None else _decode(entries[position])[1]
        content = _edited(objects, current.id if current and current.is_folder else None, inner)
        if content:
            here[name] = Entry(FOLDER, objects.add("tree", content))
        elif current and current.is_folder:
            here.setdefault(name, None)
    for name, entry in sorted(here.items()):
        if (position := _find(entries, name)) is not None:
            del entries[position]
        if entry:
            raw = b"%b %b\0%b" % (entry.mode.encode(), os.fsencode(name), bytes.fromhex(entry.id))
            entries.insert(bisect_left(entries, _order(raw), key=_order), raw)
    return b"".join(entries)


def _entries(objects: Objects, tree: str | None) -> list[bytes]:
    content = objects.read(tree) if tree else b""
    # Small trees would push the large ones out of the cache.
    return (_split if len(content) > 20_000 else _split.__wrapped__)(content, objects.hash_name)


@lru_cache(maxsize=4)
def _split(content: bytes, hash_name: str) -> list[bytes]:
    """A walk through history meets each tree twice: as a commit's, then as its child's parent's."""
    return _ENTRY[hash_name].findall(content)


def _decode(raw: bytes) -> tuple[str, Entry]:
    label, _, id = raw.partition(b"\0")
    mode, _, name = os.fsdecode(label).partition(" ")
    return name, Entry(mode, id.hex())


def _order(raw: bytes) -> bytes:
    """Git sorts a folder as if its name ended in a slash."""
    name = raw[raw.index(b" ") + 1 : raw.index(b"\0")]
    return name + b"/" if raw.startswith((b"4", b"04")) else name


def _find(entries: list[bytes], name: str) -> int | None:
    for key in (os.fsencode(name), os.fsencode(name) + b"/"):
        position = bisect_left(entries, key, key=_order)
        if position < len(entries) and _order(entries[position]) == key:
            return position
    return None


def _check_depth(prefix: str) -> None:
    if prefix.count("/") > DEEPEST:
        raise GitError(f"folders are nested more than {DEEPEST} deep at {prefix[:80]}", "flatten them")
