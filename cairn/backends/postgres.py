"""Documents in PostgreSQL, for servers that share one store. Each project has a schema of its own."""

import hashlib
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import TupleRow

from cairn import disk
from cairn.backends.database import DatabaseBackend, T, Transaction, check_version
from cairn.backends.local import Reentrant, StoreLock
from cairn.errors import Busy, ConfigError, StorageError

Connection = psycopg.Connection[TupleRow]

# Entry N takes a schema from version N to N + 1, and is recorded in `migrations`. Never change one.
MIGRATIONS = (
    """
    CREATE TABLE documents (path text COLLATE "C" PRIMARY KEY, data bytea NOT NULL);
    CREATE TABLE changes (
        number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        token bigint NOT NULL DEFAULT (random() * 9e15)::bigint,
        path text COLLATE "C" NOT NULL
    );
    INSERT INTO changes (path) VALUES ('');

    -- Writers hold one lock until they commit, so changes are numbered in commit order and a cursor can
    -- never pass a transaction that commits late. The trigger makes hand-written SQL take the lock too.
    CREATE FUNCTION queue_writer() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
    BEGIN
        PERFORM pg_advisory_xact_lock(hashtextextended(TG_TABLE_SCHEMA, 0));
        IF TG_OP = 'TRUNCATE' THEN INSERT INTO changes (path) SELECT path FROM documents; END IF;
        RETURN NULL;
    END $$;
    CREATE TRIGGER queue_writer BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON documents
        FOR EACH STATEMENT EXECUTE FUNCTION queue_writer();

    CREATE FUNCTION note_change() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
    BEGIN
        INSERT INTO changes (path) VALUES (coalesce(new.path, old.path));
        IF new.path <> old.path THEN INSERT INTO changes (path) VALUES (old.path); END IF;
        RETURN NULL;
    END $$;
    CREATE TRIGGER note_change AFTER INSERT OR UPDATE OR DELETE ON documents
        FOR EACH ROW EXECUTE FUNCTION note_change();
    """,
    """
    CREATE TABLE tokens (
        id text PRIMARY KEY, digest text NOT NULL UNIQUE, agent text NOT NULL, role text NOT NULL,
        identity text NOT NULL, created text NOT NULL, revoked text
    );
    CREATE TABLE vectors (
        key bytea, embedder text, vector bytea NOT NULL, signs bytea NOT NULL, PRIMARY KEY (key, embedder)
    );
    """,
)

_CONNECT_SECONDS = 5
_IDLE_CONNECTIONS = 8
# Both ends notice within half a minute that the other's machine has gone, which also frees its lock.
_KEEPALIVES = {"keepalives_idle": 10, "keepalives_interval": 5, "keepalives_count": 3}


class Database:
    """Connections to one project's schema, brought up to date on first use. Threads may share it.

    Anything else that a fleet keeps in the database adds its tables to `MIGRATIONS`, and works through
    `query`, `run` or `connection`. Failures come out as Cairn's errors, which never quote the URL.
    """

    def __init__(self, url: str, namespace: str) -> None:
        self.schema = _schema_name(namespace)
        self._options = _connection_options(url)
        self._guard = threading.Lock()
        self._idle: list[Connection] = []
        _open(self._options).close()  # A wrong URL shows now, before the caller has made anything.

    def run(self, work: Callable[[Connection], T]) -> T:
        """Run work that is safe to repeat. It is repeated, once, if its connection turns out to be dead."""
        with _errors():
            with self._borrow() as connection:
                try:
                    return work(connection)
                except psycopg.OperationalError:
                    if not connection.closed:
                        raise
            self.close()  # The server restarted, so the other idle connections are dead too.
            with self._borrow() as connection:
                return work(connection)

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        """The rows of one statement that is safe to repeat. Its parameters are marked with `?`."""
        return self.run(lambda connection: list(_Statements(connection).execute(sql, parameters)))

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        """Borrow a connection that has just answered. It is in autocommit mode."""
        self.run(lambda connection: connection.execute("SELECT 1"))
        with _errors(), self._borrow() as connection:
            yield connection

    def close(self) -> None:
        """Close the idle connections. Later use opens new ones."""
        with self._guard:
            while self._idle:
                self._idle.pop().close()

    @contextmanager
    def _borrow(self) -> Iterator[Connection]:
        with self._guard:
            connection = self._idle.pop() if self._idle else None
        connection = connection or self._connect()
        try:
            yield connection
        finally:
            with self._guard:
                at_rest = connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
                if at_rest and len(self._idle) < _IDLE_CONNECTIONS:
                    self._idle.append(connection)
                else:
                    connection.close()

    def _connect(self) -> Connection:
        connection = _open(self._options)
        try:
            settings = {"search_path": self.schema, "lock_timeout": int(disk.LOCK_SECONDS * 1000)}
            settings |= {f"tcp_{name}": value for name, value in _KEEPALIVES.items()}
            connection.execute(";".join(f"SET {name} = {value}" for name, value in settings.items()))
            if _one(connection, "SHOW synchronous_commit") == "off":
                connection.execute("SET synchronous_commit = on")
            if _version(connection, self.schema) != len(MIGRATIONS):
                self._migrate(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _migrate(self, connection: Connection) -> None:
        with connection.transaction():
            connection.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 1))", [self.schema])
            if not _one(connection, "SELECT count(*) FROM pg_namespace WHERE nspname = %s", self.schema):
                connection.execute(f"CREATE SCHEMA {self.schema}")
            connection.execute(
                "CREATE TABLE IF NOT EXISTS migrations "
                "(version integer PRIMARY KEY, applied timestamptz NOT NULL DEFAULT now())"
            )
            version = _version(connection, self.schema)
            check_version(version, len(MIGRATIONS))
            for number, script in enumerate(MIGRATIONS[version:], start=version + 1):
                connection.execute(script)
                connection.execute("INSERT INTO migrations (version) VALUES (%s)", [number])


class PostgresBackend(DatabaseBackend):
    """See `contract.Backend`."""

    def __init__(self, root: Path, url: str, namespace: str) -> None:
        self.database = Database(url, namespace)
        self._store_lock = StoreLock(root, "postgres")
        self._fleet_lock = Reentrant()
        self._holder: Connection

    @contextmanager
    def lock(self) -> Iterator[None]:
        with self._store_lock.hold(), self._fleet_lock.hold(self._acquire, disk.LOCK_SECONDS):
            yield

    def close(self) -> None:
        self.database.close()

    def _acquire(self, stack: ExitStack) -> None:
        """Writes use the connection that holds the lock, so none can succeed after the lock is lost."""
        self._holder = stack.enter_context(self.database.connection())
        stack.callback(self._release)
        self._holder.execute("SELECT pg_advisory_lock(hashtextextended(%s, 0))", [self.database.schema])

    def _release(self) -> None:
        with suppress(psycopg.OperationalError):  # A lost connection has released it already.
            self._holder.execute("SELECT pg_advisory_unlock_all()")

    def _reading(self, work: Callable[[Transaction], T]) -> T:
        def on_a_snapshot(connection: Connection) -> T:
            connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            result = work(_Statements(connection))
            connection.execute("COMMIT")
            return result

        return self.database.run(on_a_snapshot)

    @contextmanager
    def _writing(self) -> Iterator[Transaction]:
        with _errors(), self._holder.transaction():
            yield _Statements(self._holder)

    def _compact(self) -> None:
        with _errors():
            self._holder.execute("VACUUM documents, changes, vectors")  # FULL would make every reader wait.


class _Statements:
    """A connection as a `database.Transaction`."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def execute(self, sql: str, parameters: Sequence[object] = (), /) -> Iterable[Any]:
        cursor = self._connection.execute(sql.replace("?", "%s"), parameters, binary=True)
        return cursor.fetchall() if cursor.description else []

    def executemany(self, sql: str, rows: Iterable[Sequence[object]], /) -> None:
        self._connection.cursor().executemany(sql.replace("?", "%s"), rows)


def _open(options: dict[str, Any]) -> Connection:
    try:
        return psycopg.connect(autocommit=True, **options)
    except psycopg.Error as error:
        raise StorageError(
            f"cannot connect to PostgreSQL: {_refusal(error)}",
            "check that the database is running and that its URL is right, then try again",
        ) from None


def _schema_name(namespace: str) -> str:
    """A name that needs no quoting. The project id comes from a store's config, so it may be anything."""
    if not re.fullmatch("[a-z0-9_]{0,40}", namespace):
        namespace = hashlib.sha256(namespace.encode()).hexdigest()[:48]
    return f"cairn_{namespace}"


def _connection_options(url: str) -> dict[str, Any]:
    hint = "set $CAIRN_POSTGRES_URL to postgresql://USER:PASSWORD@HOST/DATABASE"
    if not url:
        raise ConfigError("the postgres backend needs the URL of a database", hint)
    try:
        return {
            "connect_timeout": _CONNECT_SECONDS,
            "application_name": "cairn",
            **_KEEPALIVES,
            **conninfo_to_dict(url),
        }
    except (psycopg.Error, UnicodeError):
        raise ConfigError("the PostgreSQL URL is malformed", hint) from None


def _refusal(error: psycopg.Error) -> str:
    """The cause in fixed words. libpq quotes parts of the URL, and a typo makes any part the password."""
    causes = {
        "authentication|password": "the user or password was not accepted",
        "does not exist": "the database or user does not exist",
        "starting up|shutting down|recovery": "the server is restarting",
        "too many|slots": "the server has no free connection",
        "SSL|certificate": "TLS could not be set up",
    }
    return next((cause for sign, cause in causes.items() if re.search(sign, str(error))), "it did not answer")


def _one(connection: Connection, sql: str, *parameters: object) -> Any:
    return connection.execute(sql, parameters).fetchall()[0][0]


def _version(connection: Connection, schema: str) -> int:
    exists = "SELECT count(*) FROM pg_tables WHERE schemaname = %s AND tablename = 'migrations'"
    if not _one(connection, exists, schema):
        return 0
    return int(_one(connection, "SELECT coalesce(max(version), 0) FROM migrations"))


@contextmanager
def _errors() -> Iterator[None]:
    try:
        yield
    except psycopg.errors.LockNotAvailable:
        raise Busy("another server is writing to the store", "try again once it has finished") from None
    except psycopg.Error as error:
        cause = error.diag.message_primary or "the connection was lost"
        raise StorageError(f"PostgreSQL failed: {cause}", "check the database, then try again") from None
