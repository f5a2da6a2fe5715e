"""A real server on loopback, in a thread of the test's process, and a plain client for it."""

import http.client
import json
import queue
import threading
from contextlib import closing, contextmanager
from typing import NamedTuple
from urllib.parse import urlsplit

from cairn import Store
from cairn.web.server import app


class Answer(NamedTuple):
    status: int
    body: bytes
    headers: dict

    @property
    def json(self):
        return json.loads(self.body)


def connect(url):
    return http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)


def ask(connection, token, method, path, body=None, headers=None):
    headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
    connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers)
    response = connection.getresponse()
    return Answer(response.status, response.read(), response.headers)


class Server:
    """`store` is the host's own view. rita only reads, ana and bob write, and cora curates."""

    def __init__(self, store, url, application):
        self.store, self.url, self.application = store, url, application
        self.root = store.settings.cwd / ".cairn"
        roles = {"rita": "read-only", "ana": "writer", "bob": "writer", "cora": "curator"}
        self.tokens = {agent: store.token_create(agent, role=role).token for agent, role in roles.items()}

    def ask(self, who, *request, **options):
        with closing(connect(self.url)) as connection:
            return ask(connection, self.tokens.get(who, who), *request, **options)

    def call(self, who, name, expect=200, **arguments):
        answer = self.ask(who, "POST", f"/api/{name}", arguments)
        assert answer.status == expect, answer.body
        return answer.json

    def bodies(self):
        return sorted(memory["body"] for memory in self.call("rita", "list", limit=0)["results"])


def new_store(folder, backend="files"):
    folder.mkdir()
    store = Store(cwd=folder)
    store.init(standalone=True, backend=backend)
    return store


@contextmanager
def serving(store, **options):
    defaults = {
        "host": "127.0.0.1",
        "port": 0,
        "tls_cert": None,
        "tls_key": None,
        "rate": 1000,
        "tools": "all",
    }
    started = queue.Queue()
    arguments = store.settings, app.Options(**defaults | options), lambda *ready: started.put(ready)
    thread = threading.Thread(target=app.serve, args=arguments)
    thread.start()
    url, server = started.get(timeout=60)
    try:
        yield Server(store, url, server.config.app)
    finally:
        server.should_exit = True
        thread.join()
