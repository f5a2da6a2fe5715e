"""Which files of a work tree may define a name, so that finding a symbol parses a few files and not all.

This is only a sieve, filled by patterns and kept on disk. The parser has the last word on every answer.
"""

import os
import re
import sqlite3
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from cairn.anchors import listing
from cairn.anchors.code import WorkTree
from cairn.anchors.languages import language_of
from cairn.anchors.listing import Listing
from cairn.errors import CairnError

MAX_BYTES = 500_000
"""Larger files are generated."""

_SCHEMA = """
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, stamp TEXT) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS names (path BLOB, name BLOB, PRIMARY KEY (path, name)) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS by_name ON names (name);
"""
_KEYWORD = re.compile(
    rb"(?:def|class|func|function\*?|fn|struct|enum|union|trait|interface|type|mod|module|record|const|let|var"
    rb"|static|define|macro_rules!) +(?:self\.|\([^()\n]{0,200}\) *)?([\w$]+)"
)
_ASSIGNED = re.compile(rb"\n(?:\t?|[ ]{0,4})(?:[\w$]++\.)*+([\w$]++) *[:=]")
# C, Java, C# and JavaScript have no keyword for a method: it looks like a call that no semicolon follows.
_SIGNATURE = re.compile(
    rb"\n[ \t]*+(?:[\w<>\[\],.?*&:]++[ \t]++){0,8}[*&]*+(?:\w++::)*+([\w$]++) ?\((?![^\n]*;\r?\n)"
)
_WITH_KEYWORDS = (".py", ".pyi", ".go", ".rs", ".rb")


class Definitions:
    def __init__(self, code: WorkTree, database: Path) -> None:
        self._code = code
        self._listing: Listing | None = None
        self._sources: list[str] = []
        self._refreshed = 0.0
        self._path = database
        try:
            self._open(database)
        except sqlite3.DatabaseError as error:
            self._start_again(error)

    def files(self, name: str) -> list[str]:
        try:
            rows = self._database.execute(
                "SELECT path FROM names WHERE name = ?", (name.encode(),)
            ).fetchall()
        except sqlite3.DatabaseError as error:
            self._start_again(error)
            return self.files(name)
        return [os.fsdecode(path) for (path,) in rows]

    def refresh(self, files: Listing) -> None:
        """Read the files that have changed. In a large tree, not more often than every few seconds."""
        if files is self._listing and listing.still_recent(self._refreshed, files):
            return
        if files is not self._listing:
            self._listing, self._sources = files, [path for path in files.files if language_of(path)]
        try:
            self._update()
        except sqlite3.DatabaseError as error:
            self._start_again(error)
        self._refreshed = time.monotonic()

    def _start_again(self, error: sqlite3.DatabaseError) -> None:
        """Carry on in memory, since the file is read-only, busy or damaged. A damaged one is removed."""
        self._open(":memory:")
        if not isinstance(error, sqlite3.OperationalError):
            with suppress(OSError):
                self._path.unlink()
        self._update()

    def _open(self, database: Path | str) -> None:
        self._database = sqlite3.connect(database, timeout=1, check_same_thread=False)
        self._database.executescript(_SCHEMA)
        rows = self._database.execute("SELECT path, stamp FROM files")
        self._stamps: dict[str, str] = {os.fsdecode(path): stamp for path, stamp in rows}

    def _update(self) -> None:
        folder, now = os.path.join(self._code.root, ""), time.time_ns()
        stamps = {path: _stamp(folder + path, now) for path in self._sources}
        changed = [path for path, stamp in stamps.items() if not stamp or self._stamps.get(path) != stamp]
        with self._database as database:
            for path in [*self._stamps.keys() - stamps.keys(), *changed]:
                database.execute("DELETE FROM files WHERE path = ?", (os.fsencode(path),))
                database.execute("DELETE FROM names WHERE path = ?", (os.fsencode(path),))
            for path in sorted(changed):
                key = os.fsencode(path)
                database.execute("INSERT INTO files VALUES (?, ?)", (key, stamps[path]))
                database.executemany("INSERT INTO names VALUES (?, ?)", ((key, n) for n in self._names(path)))
        self._stamps = stamps

    def _names(self, path: str) -> set[bytes]:
        try:
            data = b"\n" + (self._code.read(path) or b"")
        except CairnError:
            return set()
        patterns = (
            (_KEYWORD, _ASSIGNED) if path.endswith(_WITH_KEYWORDS) else (_KEYWORD, _ASSIGNED, _SIGNATURE)
        )
        return (
            {name for pattern in patterns for name in pattern.findall(data)}
            if len(data) < MAX_BYTES
            else set()
        )


@lru_cache(maxsize=8)
def definitions_of(root: Path, database: Path) -> Definitions:
    return Definitions(WorkTree(root), database)


def _stamp(path: str, now: int) -> str:
    """Nothing, for a file changed so lately that it has to be read again next time."""
    try:
        status = os.stat(path)
    except OSError:
        return ""
    return f"{status.st_mtime_ns} {status.st_size}" if listing.settled(status.st_mtime_ns, now) else ""
