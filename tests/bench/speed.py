"""Times Cairn through each door, beside its peers, and prints a markdown table of medians in milliseconds.

python -m tests.bench.speed 1000 10000 100000 [--qmd PATH] [--mempalace PATH] [--memsearch PATH]
"""

import argparse
import itertools
import json
import os
import random
import re
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path

from cairn import Store
from tests.bench import peers
from tests.bench.corpus import notes
from tests.bench.fleet import Server
from tests.bench.rig import Mcp, mcp_start, median, megabytes, once, run, scratch, without_caches
from tests.support import commit_all, git
from tests.web.serving import ask, connect

SPARE_NOTES = 600


class Work:
    """Notes to load, notes to save later, and queries of three words from one note. None is used twice."""

    def __init__(self, size, seed, vectors=None):
        self.vectors = vectors
        everything = notes(size + SPARE_NOTES, seed)
        self.notes, self._spare = everything[:size], iter(everything[size:])
        self.thousands = size / 1000
        self._chance = random.Random(seed)

    def fresh(self, count):
        return list(itertools.islice(self._spare, count))

    def queries(self, count):
        words = (re.findall("[A-Za-z]{4,}", self._chance.choice(self.notes)) for _ in itertools.count())
        return [
            " ".join(self._chance.sample(w, 3))
            for w in itertools.islice((w for w in words if len(w) > 2), count)
        ]


def cairn(program, work):
    _clone_a_store(work)
    command = partial(run, program)
    os.environ["CAIRN_RESIDENT"] = "1"
    try:
        yield "first answer in a fresh clone", once(command, "search", work.queries(1)[0], "-n", 5)
        command("watch", "--stop")
        os.environ["XDG_CACHE_HOME"] = without_caches(work.vectors)
        built = once(command, "reindex") / work.thousands
        if not work.vectors:
            yield "all vectors built, per 1,000", built
        ids = [memory["id"] for memory in json.loads(command("list", "--json", "-n", 400))["results"]]
        ids = iter(ids)
        for query in work.queries(8):
            command("search", query)
        time.sleep(2)
        yield from _command_line(command, work, ids)
        yield "MCP start to tool list", mcp_start(program, "mcp")
        with Mcp(program, "mcp") as server:
            yield from _operations("MCP", server.call, work, ids)
        yield "memory in use, MB", megabytes(json.loads(command("status", "--json"))["resident"])
    finally:
        command("watch", "--stop")
    os.environ["CAIRN_RESIDENT"] = "0"
    yield from _http(command, work, ids)
    yield "CLI search, no resident", median(lambda query: command("search", query, "-n", 5), work.queries(10))
    yield "CLI save, no resident", median(lambda text: command("save", text), work.fresh(5))
    with Store() as store:
        by_name = {"id": "ref"}
        call = lambda name, **given: getattr(store, name)(**{by_name.get(k, k): v for k, v in given.items()})  # noqa: E731
        yield from _operations("library", call, work, ids)


def _clone_a_store(work):
    """One memory in four is anchored to a function, so that searches pay for checking freshness."""
    git(".", "init", "-q", "origin")
    for number in range(100):
        functions = (
            f"def handle_{n}(request):\n    return request.get({n}) or {number}\n\n\n" for n in range(20)
        )
        Path(f"origin/module_{number}.py").write_text("".join(functions))
    with Store(cwd="origin") as store:
        store.init()
        anchors = ([f"module_{n % 100}.py::handle_{n % 19}"] if n % 4 == 0 else [] for n in itertools.count())
        items = (
            {"body": note, "topic": f"topic-{n % 40}", "anchors": next(anchors)}
            for n, note in enumerate(work.notes)
        )
        store.save_batch(items, allow_secrets=["assignment", "url-password"])
        store.model_fetch()
    commit_all("origin")
    git(".", "clone", "-q", "origin", "clone")
    os.chdir("clone")


def _command_line(command, work, ids):
    def hook(prompt):
        payload = {
            "session_id": prompt,
            "cwd": os.getcwd(),
            "hook_event_name": "UserPromptSubmit",
            "prompt": prompt,
        }
        command("hook", "prompt", input=json.dumps(payload))

    def call(name, query="", body="", id="", **options):
        texts = [id, "--body", body] if name == "edit" else filter(None, [query, body, id])
        command(name, *texts, *(f"--{key}={value}" for key, value in options.items()))

    yield from _operations("CLI", call, work, ids)
    yield "hook call", median(hook, work.queries(40))
    for words in (["list"], ["map"], ["status"], ["check"], ["lint"], ["history", next(ids)]):
        yield f"CLI {words[0]}", median(lambda words: command(*words), [words] * 3)


def _http(command, work, ids):
    token = command("token", "create", "bench").strip()
    with closing(Server(Path.cwd())) as server, closing(connect(server.url)) as connection:

        def call(name, **arguments):
            assert "error" not in ask(connection, token, "POST", f"/api/{name}", arguments).json

        for query in work.queries(8):
            call("search", query=query)
        yield from _operations("HTTP", call, work, ids)


def _operations(door, call, work, ids):
    yield f"{door} search", median(lambda query: call("search", query=query, limit=5), work.queries(100))
    yield f"{door} save", median(lambda text: call("save", body=text), work.fresh(50))
    yield f"{door} get", median(lambda name: call("get", id=name), itertools.islice(ids, 30))
    yield f"{door} edit", median(lambda text: call("edit", id=next(ids), body=text), work.fresh(30))
    yield f"{door} archive", median(lambda name: call("archive", id=name), itertools.islice(ids, 30))
    yield f"{door} brief", median(lambda _: call("brief"), range(7))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cairn", default=Path(sys.executable).with_name("cairn"))
    parser.add_argument(
        "--vectors", type=os.path.abspath, help="a folder that keeps the vectors of stores past 10,000"
    )
    peer_sizes = {"qmd": 10_000, "mempalace": 1_000, "memsearch": 1_000}
    for name in peer_sizes:
        parser.add_argument(f"--{name}")
    options = parser.parse_args()
    runs = [(cairn, size) for size in options.sizes]
    runs += [(getattr(peers, name), size) for name, size in peer_sizes.items() if getattr(options, name)]
    columns = {}
    for tool, size in runs:
        column = columns[f"{tool.__name__}, {size:,}"] = {}
        work = Work(size, options.seed, options.vectors if size > 10_000 else None)
        with scratch():
            for row, figure in tool(getattr(options, tool.__name__), work):
                column[row] = f"{figure:,.{1 if figure < 100 else 0}f}"
                print(f"{tool.__name__} {size}: {row} {column[row]}", file=sys.stderr)
    print("| |", " | ".join(columns), "|\n|---|" + "---:|" * len(columns))
    for row in dict.fromkeys(row for column in columns.values() for row in column):
        print(f"| {row} |", " | ".join(column.get(row, "") for column in columns.values()), "|")


if __name__ == "__main__":
    main()
