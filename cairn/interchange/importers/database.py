"""Reading another program's SQLite file without writing to it or beside it."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from cairn.errors import InvalidInput
from cairn.interchange.importers.rows import Row

MAGIC = b"SQLite format 3\0"
_LOGS = ("-wal", "-journal")


class Database:
    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self.path = path
        self._connection = connection
        self._tables = {
            name for (name,) in connection.execute("select name from sqlite_master where type = 'table'")
        }

    def has(self, table: str, *columns: str) -> bool:
        if table not in self._tables:
            return False
        return {row[1] for row in self._connection.execute(f"pragma table_info({table})")} >= set(columns)

    def rows(self, table: str) -> Iterator[Row]:
        """Every row of a table. One that this version of the program lacks is empty."""
        if table in self._tables:
            cursor = self._connection.execute(f"select * from {table}")
            names = [column[0] for column in cursor.description]
            yield from (Row(dict(zip(names, values, strict=True))) for values in cursor)


@contextmanager
def opened(path: Path) -> Iterator[Database]:
    """The database, with what its write-ahead log holds. Damage found at any point raises `InvalidInput`."""
    with ExitStack() as stack:
        # Even a read-only connection makes files beside a database in WAL mode, unless told it is immutable.
        uri = f"{path.resolve().as_uri()}?immutable=1"
        if logs := [log for log in _LOGS if Path(f"{path.resolve()}{log}").is_file()]:
            # An immutable connection ignores logs, so these are replayed in a copy.
            copy = Path(stack.enter_context(TemporaryDirectory(prefix="cairn-"))) / "source.db"
            for suffix in ("", *logs):
                shutil.copyfile(f"{path.resolve()}{suffix}", f"{copy}{suffix}")
            uri = copy.as_uri()
        try:
            connection = stack.enter_context(closing(sqlite3.connect(uri, uri=True)))
            connection.text_factory = lambda data: data.decode(errors="surrogateescape")
            # SQLite pads a last page that was cut short with zeros, and would serve its rows as empty.
            if path.stat().st_size % connection.execute("pragma page_size").fetchone()[0]:
                raise sqlite3.DatabaseError("it was cut short")
            yield Database(path, connection)
        except sqlite3.DatabaseError as error:
            raise InvalidInput(
                f"{path} is a damaged database: {error}", "close the program that uses it, then copy it again"
            ) from None
