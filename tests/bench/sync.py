"""Times syncing ten changes with a local remote: python -m tests.bench.sync [MEMORIES] [ROUNDS]"""

import os
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from cairn import Store
from tests.git.kinds import make_clone, make_remote
from tests.git.team import Team
from tests.support import cairn_process, commit_all, git, scratch_environment

CHANGES = 10


def fill(store, size):
    """All in one folder, which is the costliest shape for git."""
    lines = [{"body": f"Service {n} keeps its queue in region {n % 97}. " * 8} for n in range(size)]
    store.save_batch(lines)


def standalone(folder, size, backend):
    team = Team(folder)
    ana = team.member("ana", backend)
    fill(ana, size)
    ana.sync()
    return ana, team.member("bo", backend)


def tracked(folder, size):
    remote = make_remote(folder / "remote.git")
    ana = Store(cwd=make_clone(remote, folder / "ana"))
    ana.init()
    fill(ana, size)
    commit_all(folder / "ana")
    git(folder / "ana", "push", "-qu", "origin", "main")
    return ana, Store(cwd=make_clone(remote, folder / "bo"))


def measure(ana, bo, rounds):
    """Whole `cairn sync` processes, with no resident."""
    times = defaultdict(list)

    def timed(name, store):
        started = time.perf_counter()
        cairn_process("sync", cwd=store.settings.cwd)
        times[name].append(time.perf_counter() - started)

    def change(store, label):
        for number in range(CHANGES):
            store.save(f"{label} change {number}")
        store.close()

    for store in (ana, bo):
        store.status()
    for number in range(rounds):
        change(ana, f"Pushed {number}")
        timed("push ten", ana)
        timed("pull ten", bo)
        change(ana, f"Theirs {number}")
        change(bo, f"Ours {number}")
        timed("push ten", ana)
        timed("merge ten with ten", bo)
        timed("pull ten", ana)
        timed("nothing to do", ana)
    return times


def main(size=10_000, rounds=5):
    placements = {
        "standalone, files": lambda folder: standalone(folder, size, "files"),
        "standalone, sqlite": lambda folder: standalone(folder, size, "sqlite"),
        "tracked": lambda folder: tracked(folder, size),
    }
    for name, make in placements.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch).resolve()
            os.environ.update(scratch_environment(folder / "home"), CAIRN_EMBEDDER="none")
            for case, times in measure(*make(folder), rounds).items():
                median, worst = statistics.median(times) * 1000, max(times) * 1000
                print(f"{size:,} memories, {name}: {case:<20} median {median:.0f} ms, worst {worst:.0f} ms")
            Store().close()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
