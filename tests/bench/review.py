"""The pre-commit hook and `diff`, as whole processes: python -m tests.bench.review [SIZE]"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cairn import Store
from tests.bench.corpus import notes
from tests.support import CAIRN, commit_all, git, scratch_environment

RUNS = 7


def report(name, command):
    subprocess.run(command, check=True, capture_output=True)
    walls, before = [], os.times()
    for _ in range(RUNS):
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        walls.append(time.perf_counter() - start)
    cpu = (sum(os.times()[2:4]) - sum(before[2:4])) / RUNS
    print(f"{name}: median {statistics.median(walls) * 1000:.0f} ms, mean CPU {cpu * 1000:.0f} ms")


def main(size):
    texts = notes(size + 5)
    with tempfile.TemporaryDirectory() as folder:
        home, repo = Path(folder, "home"), Path(folder, "project")
        home.mkdir()
        os.environ.update(scratch_environment(home))
        os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        git(folder, "init", "-q", repo)
        os.chdir(repo)
        with Store() as store:
            store.init()
            items = [{"body": text, "anchors": []} for text in texts]
            saved = store.save_batch(items[:size], allow_secrets=["assignment", "url-password"])
            commit_all(repo)
            git(repo, "gc", "-q")
            store.save_batch(items[size:])
            for memory in saved.results[:5]:
                store.edit(memory.id, body=f"{memory.body} This changed.")
            store.reindex()
            store.setup_git()
        git(repo, "add", "-A")
        for resident in "01":
            os.environ["CAIRN_RESIDENT"] = resident
            name = f"pre-commit hook, 10 changes in {size:,}, CAIRN_RESIDENT={resident}"
            report(name, ["git", "hook", "run", "pre-commit"])
        subprocess.run([*CAIRN, "watch", "--stop"], check=True, capture_output=True)
        report(f"diff, 10 changes in {size:,}", [*CAIRN, "diff"])
        os.chdir(home.parent.parent)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000)
