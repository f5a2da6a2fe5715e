"""Servers under load, on loopback: python -m tests.bench.fleet [--clients 32] [--seconds 60]"""

import argparse
import http.client
import itertools
import json
import os
import random
import shutil
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

from cairn import Store
from tests.bench.rig import scratch, without_caches
from tests.postgres import Postgres, find_programs
from tests.support import CAIRN
from tests.web.serving import ask, connect


class Server:
    def __init__(self, folder, **environment):
        self._folder, self._environment, self.url = folder, os.environ | environment, "//:0"
        self.start()

    def start(self):
        command = [*CAIRN, "serve", "--json", "--port", str(urlsplit(self.url).port), "--rate", "10000"]
        self.process = subprocess.Popen(
            command, cwd=self._folder, env=self._environment, stdout=subprocess.PIPE
        )
        self.url = json.loads(self.process.stdout.readline())["url"]

    def close(self):
        self.process.kill()
        self.process.communicate()

    def call(self, token, name, **arguments):
        with closing(connect(self.url)) as connection:
            return ask(connection, token, "POST", f"/api/{name}", arguments)


def client(number, token, servers, deadline):
    """Saves, edits and searches. Returns the texts that each of its memories may now have, and a tally."""
    chance, allowed, tally = random.Random(number), {}, Counter()
    for step in itertools.count():
        if time.monotonic() > deadline:
            break
        name = chance.choice(["save", "save", "edit", "search"]) if allowed else "save"
        text, arguments = f"Client {number} saw job {chance.getrandbits(32):x} end at step {step}.", {}
        if name == "edit":
            arguments["id"] = chance.choice(list(allowed))
            allowed[arguments["id"]].add(text)  # A write whose answer is lost may have happened.
        arguments["query" if name == "search" else "body"] = text
        try:
            answer = chance.choice(servers).call(token, name, **arguments)
        except (OSError, http.client.HTTPException):
            answer = None
        assert not answer or answer.status in (200, 503), answer
        if not answer or answer.status == 503:
            tally["refused with 503" if answer else "not answered"] += 1
            time.sleep(0.1)
            continue
        tally[name] += 1
        if name != "search":
            allowed[answer.json["id"]] = {text}
    return allowed, tally


def soak(folder, clients, seconds):
    with ExitStack() as stack:
        database = Postgres(find_programs(), durable=True)
        stack.callback(database.destroy)
        os.environ["CAIRN_POSTGRES_URL"] = database.url
        (folder / "one").mkdir()
        with Store(cwd="one") as store:
            store.init(backend="postgres")
            store.model_fetch()
            tokens = [store.token_create(f"agent-{number}").token for number in range(clients)]
        shutil.copytree("one", "two")
        # Like a second machine, the second server has caches of its own.
        servers = [stack.enter_context(closing(Server("one")))]
        servers.append(stack.enter_context(closing(Server("two", XDG_CACHE_HOME=without_caches(None)))))
        start = time.monotonic()
        faults = {0.25: servers[0].close, 0.35: servers[0].start, 0.6: lambda: database.restart("immediate")}
        with ThreadPoolExecutor(clients) as pool:
            runs = [pool.submit(client, *each, servers, start + seconds) for each in enumerate(tokens)]
            for share, fault in faults.items():
                time.sleep(max(start + share * seconds - time.monotonic(), 0))
                fault()
        allowed = {name: texts for each in runs for name, texts in each.result()[0].items()}
        print(dict(sum((each.result()[1] for each in runs), Counter())))
        for server in servers:
            held = {m["id"]: m["body"] for m in server.call(tokens[0], "list", limit=0).json["results"]}
            lost = [name for name, texts in allowed.items() if held.get(name) not in texts]
            print(f"{server.url}: {len(held):,} memories, {len(allowed):,} acknowledged, {len(lost)} lost")
            assert allowed and not lost


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    with scratch() as folder:
        soak(folder, options.clients, options.seconds)


if __name__ == "__main__":
    main()
