"""The time that anchors take: a cold `cairn check`, five warm checks, and inference in a large tree.

python -m tests.bench.anchors [--files 1000] [--functions 10] [--tree 50000]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cairn import Store
from cairn.operations import freshness
from cairn.vault.session import Session
from tests.support import commit_all, git, scratch_environment

FUNCTION = '''
def handle_{name}(request, retries={number}):
    """Answer one request."""
    if not request.user:
        raise PermissionError("sign in to use {name}")
    rows = fetch(request.user, limit=retries * 2)
    return [row.title for row in rows if row.visible]
'''


def write_files(root, numbers, functions):
    for number in numbers:
        path = root / f"src/part{number // 50}/module{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(FUNCTION.format(name=f"{number}_{n}", number=n) for n in range(functions)))
    commit_all(root)


def report(label, action, runs):
    seconds = []
    for run in range(runs):
        start = time.perf_counter()
        action(run)
        seconds.append(time.perf_counter() - start)
    print(f"{label}: median {statistics.median(seconds) * 1000:.3f} ms, most {max(seconds) * 1000:.3f} ms")


def measure(root, files, functions, tree):
    write_files(root, range(files), functions)
    store = Store(cwd=root)
    store.init()
    targets = [
        f"src/part{f // 50}/module{f}.py::handle_{f}_{n}" for f in range(files) for n in range(functions)
    ]
    store.save_batch({"body": f"Note {n}.", "anchors": [target]} for n, target in enumerate(targets))

    def cold(_):
        done = subprocess.run(
            [sys.executable, "-m", "cairn", "check", "--json"], cwd=root, capture_output=True
        )
        assert json.loads(done.stdout)["fresh"] == len(targets), done

    report(f"check of {len(targets):,} anchors in {files:,} files, in a new process", cold, 3)
    vault = Session(store.settings).vault
    hits = list(vault.catalog.records.values())[:5]

    def assess(_):
        session = Session(store.settings)
        for record in hits:
            freshness.assess(session, vault, record)

    def infer(run):
        assert freshness.infer(Session(store.settings), vault, f"handle_{run % files}_0 is slow")

    report("five hits, warm", assess, 500)
    report("what cites one file", lambda _: freshness.about(Session(store.settings), vault, targets[:1]), 100)
    write_files(root, range(files, tree), functions)
    report(f"first inference among {max(files, tree):,} files", infer, 1)
    report("later inferences", infer, 200)
    report(
        "a text that names nothing", lambda _: freshness.infer(None, vault, "Deploy on Mondays only."), 500
    )
    store.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=1000)
    parser.add_argument("--functions", type=int, default=10)
    parser.add_argument("--tree", type=int, default=50_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(scratch_environment(Path(scratch, "home")), CAIRN_EMBEDDER="none")
        git(scratch, "init", "-q", "project")
        measure(Path(scratch, "project").resolve(), options.files, options.functions, options.tree)


if __name__ == "__main__":
    main()
