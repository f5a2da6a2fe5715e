"""A real, throw-away PostgreSQL. To use it, import both `postgres` and `postgres_url`."""

import atexit
import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import pytest


def find_programs():
    """The folder that holds `initdb` and `pg_ctl`. Debian keeps them off the PATH."""
    found = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
    return Path(found).resolve().parent if found else None


class Postgres:
    """A server that listens only on a socket in its own temporary folder."""

    def __init__(self, programs, *, durable=False):
        self._programs = programs
        self._folder = Path(tempfile.mkdtemp(prefix="cairn-pg-"))
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
        self._options = f"-c listen_addresses= -k {self._folder} -c fsync={'on' if durable else 'off'}"
        self.url = f"postgresql://cairn:not-a-real-password@/postgres?host={self._folder}"
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "--username=cairn", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        self.start()

    def start(self):
        self._run("pg_ctl", "start", "--wait", "--log", self._folder / "log", "--options", self._options)

    def stop(self, mode="fast"):
        """Mode `immediate` is a crash: the next start recovers from the write-ahead log."""
        self._run("pg_ctl", "stop", "--wait", "--mode", mode)

    def restart(self, mode="fast"):
        self.stop(mode)
        self.start()

    def destroy(self):
        if (self._folder / "data" / "postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self._folder)

    def _run(self, program, *arguments):
        command = [self._programs / program, "--pgdata", self._folder / "data", *arguments]
        done = subprocess.run(command, user=self._user, cwd=self._folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@cache
def _shared_server(programs):
    server = Postgres(programs)
    atexit.register(server.destroy)
    return server


@pytest.fixture
def postgres():
    """One server for the whole run. A test that stops it starts it again."""
    programs = find_programs() if os.name != "nt" else None
    if programs is None:
        reason = "PostgreSQL is not installed: there is no pg_ctl on the PATH or in /usr/lib/postgresql"
        (pytest.fail if os.environ.get("CI") and os.name != "nt" else pytest.skip)(reason)
    return _shared_server(programs)


@pytest.fixture
def postgres_url(postgres):
    """The URL of a database that holds no store."""
    import psycopg

    with psycopg.connect(postgres.url, autocommit=True) as connection:
        for (name,) in connection.execute("SELECT nspname FROM pg_namespace WHERE nspname LIKE 'cairn%'"):
            connection.execute(f"DROP SCHEMA {name} CASCADE")
    return postgres.url
