"""Time and peak memory of `cairn import`, for each large format and for Cairn's own packs.

python -m tests.bench.imports [RECORDS] [FORMAT...]
"""

import base64
import os
import random
import subprocess
import sys
import tempfile
import time
from multiprocessing import Process
from pathlib import Path

from tests.bench import corpus
from tests.interchange import samples
from tests.support import CAIRN, git, scratch_environment

DISTINCT_TEXTS = 5_000
EMBEDDING = base64.b64encode(random.Random(0).randbytes(384 * 4)).decode()


def engram(path, texts):
    samples.database(path, observations=[samples.observation(n, text) for n, text in enumerate(texts)])


def moonbase(path, texts):
    memories = (samples.moonbase_memory(f"k{n}", text, embedding=EMBEDDING) for n, text in enumerate(texts))
    samples.moonbase_pack(path, *memories)


def cairn_mem(path, texts):
    """Every tenth record supersedes another."""
    events = (samples.saved(f"k{n}", text, n, topic_key=f"t{n % 50}/{n}") for n, text in enumerate(texts))
    samples.json_lines(
        path, *(e | {"topic_key": f"again/{n // 20}"} if n % 10 == 0 else e for n, e in enumerate(events))
    )


def bundle(path, texts):
    shared = {"provenance": {"visibility": "project"}}
    samples.bundle(
        path, *({"identity": str(n), "drawer": samples.drawer(t)} | shared for n, t in enumerate(texts))
    )


FORMATS = {write.__name__: write for write in (engram, moonbase, cairn_mem, bundle)}


def make(name, path, count):
    notes = corpus.notes(min(count, DISTINCT_TEXTS))
    FORMATS[name](path, [f"{notes[n % len(notes)]} ({n})" for n in range(count)])


def measure(label, project, *arguments):
    start = time.perf_counter()
    with subprocess.Popen([*CAIRN, *map(str, arguments)], cwd=project, stdout=subprocess.PIPE) as process:
        summary = process.stdout.read().decode().splitlines()[-1:]
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{label} failed")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    seconds = f"{time.perf_counter() - start:6.1f} s ({usage.ru_utime + usage.ru_stime:5.1f} s CPU)"
    print(f"{label:18} {seconds} {megabytes:5.0f} MB  {summary[0]}", flush=True)


def new_project(folder, name):
    git(folder, "init", "-q", name)
    subprocess.run([*CAIRN, "init"], cwd=folder / name, check=True, capture_output=True)
    return folder / name


def main(count="100000", *names):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "home").mkdir()
        os.environ.update(scratch_environment(folder / "home"))
        for name in names or FORMATS:
            source = folder / f"{name}.data"
            # In a process of its own: a child's peak memory starts at its parent's.
            maker = Process(target=make, args=(name, source, int(count)))
            maker.start()
            maker.join()
            project = new_project(folder, name)
            measure(name, project, "import", source)
        measure(f"{name} again", project, "import", source)
        measure("export", project, "export", "--out", folder / "pack.jsonl")
        measure("pack", new_project(folder, "pack"), "import", folder / "pack.jsonl")


if __name__ == "__main__":
    main(*sys.argv[1:])
