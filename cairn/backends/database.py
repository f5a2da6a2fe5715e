"""The part of the contract that SQLite and PostgreSQL keep with the same SQL.

`documents` is the store. Triggers add a row to `changes` for every write, whoever makes it, and the rows are
numbered in commit order. A cursor is the number and the random token of the last row it saw. If that row is
gone or different, the database was replaced, restored or scrubbed, and the reader starts again.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar

from cairn.backends.checks import check_batch, check_expected, check_path, is_portable
from cairn.backends.contract import Changes, Write
from cairn.backends.local import StoreLock
from cairn.documents import MAX_BYTES, revision_of
from cairn.errors import StorageError

T = TypeVar("T")

_PATHS_PER_QUERY = 500
_TOO_LARGE = f"it is larger than {MAX_BYTES:,} bytes"
_PUT = (
    "INSERT INTO documents (path, data) VALUES (?, ?) ON CONFLICT (path) DO UPDATE SET data = excluded.data"
)


class Transaction(Protocol):
    """Runs SQL whose parameters are marked with `?`."""

    def execute(self, sql: str, parameters: Sequence[object] = ..., /) -> Iterable[Any]: ...

    def executemany(self, sql: str, rows: Iterable[Sequence[object]], /) -> object: ...


class DatabaseBackend(ABC):
    """See `contract.Backend`."""

    _store_lock: StoreLock

    @abstractmethod
    def _reading(self, work: Callable[[Transaction], T]) -> T:
        """Run `work` on one snapshot of the database. It may be run again."""

    @abstractmethod
    def _writing(self) -> AbstractContextManager[Transaction]:
        """A transaction that is durable once it ends. The caller holds the lock."""

    @abstractmethod
    def _compact(self) -> None:
        """Rewrite the database's files without their dead rows."""

    @abstractmethod
    def lock(self) -> AbstractContextManager[None]: ...

    def read(self, path: str) -> bytes | None:
        check_path(path)
        data = self._reading(lambda transaction: _fetch(transaction, [path])).get(path)
        if data is not None and len(data) > MAX_BYTES:
            raise StorageError(
                f"cannot use {path}: {_TOO_LARGE}", "shorten or delete its row in the database"
            )
        return data

    def revisions(self) -> dict[str, str]:
        return {path: revision_of(data) for path, data in self.changes(None).written.items()}

    def changes(self, cursor: object | None) -> Changes:
        changes = self._reading(lambda transaction: _changes(transaction, cursor))
        self._store_lock.check_not_migrated()
        return changes

    def apply(self, batch: Sequence[Write]) -> None:
        check_batch(batch)
        if not batch:
            return
        with self.lock(), self._writing() as transaction:
            current = _fetch(transaction, [write.path for write in batch])
            for write in batch:
                check_expected(write, current.get(write.path))
            if written := [(write.path, write.data) for write in batch if write.data is not None]:
                transaction.executemany(_PUT, written)
            if removed := [(write.path,) for write in batch if write.data is None]:
                transaction.executemany("DELETE FROM documents WHERE path = ?", removed)

    def scrub(self) -> None:
        with self.lock():
            with self._writing() as transaction:
                # The path of a deleted document holds its title.
                deleted = """SELECT 1 FROM changes WHERE path <> ''
                    AND NOT EXISTS (SELECT 1 FROM documents WHERE documents.path = changes.path) LIMIT 1"""
                if list(transaction.execute(deleted)):
                    transaction.execute("DELETE FROM changes")
                    transaction.execute("INSERT INTO changes (path) VALUES ('')")
            self._compact()


def _fetch(transaction: Transaction, paths: Sequence[str]) -> dict[str, bytes]:
    found: dict[str, bytes] = {}
    for start in range(0, len(paths), _PATHS_PER_QUERY):
        some = paths[start : start + _PATHS_PER_QUERY]
        marks = ",".join("?" * len(some))
        found.update(transaction.execute(f"SELECT path, data FROM documents WHERE path IN ({marks})", some))
    return found


def _changes(transaction: Transaction, cursor: object) -> Changes:
    last = list(transaction.execute("SELECT number, token FROM changes ORDER BY number DESC LIMIT 1"))
    head = tuple(last[0]) if last else (0, 0)
    seen = "SELECT 1 FROM changes WHERE number = ? AND token = ?"
    match cursor:
        case (int(number), int(token), dict(unreadable)) if (number, token) == head:
            return Changes({}, [], unreadable, False, cursor)
        case (int(number), int(token), dict(unreadable)) if list(transaction.execute(seen, (number, token))):
            rows = transaction.execute("SELECT DISTINCT path FROM changes WHERE number > ?", (number,))
            paths = list({path for (path,) in rows} | unreadable.keys())
            found, complete = _fetch(transaction, paths), False
        case _:
            paths, complete = [], True
            found = dict(transaction.execute("SELECT path, data FROM documents"))
    removed = [path for path in paths if path not in found and is_portable(path)]
    # Only a row written by hand can break these rules.
    unreadable = {path: _TOO_LARGE for path, data in found.items() if len(data) > MAX_BYTES}
    unreadable |= {path: "it is not the path of a document" for path in found if not is_portable(path)}
    for path in unreadable:
        del found[path]
    return Changes(found, removed, unreadable, complete, (*head, unreadable))


def check_version(found: int, known: int) -> None:
    """Refuse a database whose tables this version of Cairn would misread."""
    if found > known:
        raise StorageError(
            f"the database has schema version {found}, and this Cairn reads up to {known}", "upgrade Cairn"
        )
