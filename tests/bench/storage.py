"""Times the backends, the watcher, backups and migration: `python -m tests.bench.storage [MEMORIES]`."""

import os
import statistics
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

from cairn import Store, folders
from cairn.backends import open_backend
from cairn.backends.contract import Write
from cairn.backends.watch import Watch
from tests.support import scratch_environment


@contextmanager
def timed(label):
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    print(f"{label:<34}{time.perf_counter() - wall:8.3f} s{time.process_time() - cpu:8.3f} s CPU")


def median_ms(action, times=100):
    samples = []
    for number in range(times):
        time.sleep(0.002)  # watchdog batches events that come within a millisecond of each other.
        start = time.perf_counter()
        action(number)
        samples.append(time.perf_counter() - start)
    return f"{statistics.median(samples) * 1000:8.3f} ms median"


def measure_backend(name, root, size):
    batch = [Write(f"topic-{n % 50}/note-{n}.md", os.urandom(250).hex().encode(), None) for n in range(size)]
    with closing(open_backend(name, root)) as backend:
        with timed(f"{name}: write all"):
            backend.apply(batch)
        with timed(f"{name}: read all"):
            cursor = backend.changes(None).cursor
        with timed(f"{name}: find no change"):
            backend.changes(cursor)
        one = median_ms(lambda n: backend.apply([Write(f"topic-1/new-{n}.md", b"New.", None)]))
        print(f"{f'{name}: write one':<34}{one}")


def measure_store(folder, size):
    store = Store(cwd=folder)
    root = store.init(standalone=True).path
    measure_backend("files", root, size)
    with closing(Watch(root)) as watch:
        watch.drain()
        print(f"{'watch: idle':<34}{median_ms(lambda _: watch.drain())}")
    store.commit()
    folders.user_config().parent.mkdir(parents=True, exist_ok=True)
    folders.user_config().write_text(f"[backup.disk]\npath = '{folder / 'backups'}'")
    for label in ("backup: first", "backup: after one edit"):
        with timed(label):
            (run,) = store.backup_run()
        print(f"{'':<34}{run.bytes_sent:,} bytes sent")
        (root / "memories" / "topic-1" / "new-0.md").write_text("Edited.")
    with timed("backup: verify"):
        store.backup_verify()
    with timed("migrate: to sqlite"):
        store.migrate("sqlite")
    with timed("backup: restore"):
        store.backup_restore(to=folder / "copy")
    store.close()


def main(size=10_000):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ.update(scratch_environment(folder / "home"), CAIRN_EMBEDDER="none")
        (folder / "sqlite").mkdir()
        measure_backend("sqlite", folder / "sqlite", size)
        measure_store(folder, size)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
