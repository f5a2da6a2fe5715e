import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anyio
import pytest

from cairn.mcp import tools
from cairn.resident import client
from tests.support import CAIRN

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


def piped(*calls, command=(*CAIRN, "mcp"), noise=""):
    """Send calls without waiting for any reply, close the input, and return the replies' texts."""
    messages = [
        {"id": "hello", "method": "initialize", "params": HELLO},
        {"method": "notifications/initialized"},
        *(
            {"id": number, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
            for number, (name, arguments) in enumerate(calls)
        ),
    ]
    lines = noise + "".join(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in messages)
    done = subprocess.run(command, input=lines.encode(), capture_output=True, timeout=60, check=True)
    replies = {reply.get("id"): reply for reply in map(json.loads, done.stdout.splitlines())}
    return [replies[number]["result"]["content"][0]["text"] for number in range(len(calls))]


@pytest.mark.skipif(os.name != "posix", reason="the resident needs Unix sockets")
def test_the_python_client_works_through_the_resident_and_sees_outside_writes(store, monkeypatch):
    from mcp import Client, StdioServerParameters

    async def converse():
        command = StdioServerParameters(command=CAIRN[0], args=[*CAIRN[1:], "mcp"], env=dict(os.environ))
        async with Client(command) as session:
            assert [tool.name for tool in (await session.list_tools()).tools] == tools.chosen()
            assert "Search before" in session.instructions
            await session.call_tool("save", {"body": "Session TTL is 30 minutes."})
            assert (
                "Session TTL"
                in (await session.call_tool("search", {"query": "login expiry"})).content[0].text
            )
            store.save("Images are resized by the CDN.")
            assert client.stop()
            assert "CDN" in (await session.call_tool("search", {"query": "images"})).content[0].text
            refused = await session.call_tool("get", {"id": "m000000000"})
            assert refused.is_error
            assert "\nhint: " in refused.content[0].text
            assert "cairn" in [prompt.name for prompt in (await session.list_prompts()).prompts]
            assert "Using Cairn" in (await session.get_prompt("cairn")).messages[0].content.text

    monkeypatch.setenv("CAIRN_RESIDENT", "1")
    try:
        anyio.run(converse)
    finally:
        client.stop()


def test_the_typescript_client_works(store, keywords):
    modules = os.environ.get("TEST_NODE_MODULES", "")
    if not (shutil.which("node") and Path(modules, "@modelcontextprotocol", "client").is_dir()):
        pytest.skip("set TEST_NODE_MODULES to a node_modules that has @modelcontextprotocol/client")
    command = ["node", Path(__file__).with_name("client.mjs"), os.path.abspath(modules), *CAIRN, "mcp"]
    told = json.loads(subprocess.run(command, capture_output=True, check=True, timeout=60).stdout)
    assert told["tools"] == tools.chosen()
    assert "> Déploie après 部署." in told["found"]["content"][0]["text"]
    assert (told["saved"]["isError"], told["missing"]["isError"]) == (False, True)


def test_pipelined_calls_run_in_order_and_two_servers_lose_no_save(store, keywords):
    name = store.save("step 0").id
    edits = [("edit", {"id": name, "replace": [f"step {n}", f"step {n + 1}"]}) for n in range(10)]

    def session(tag, more):
        return piped(*(("save", {"body": f"{tag} {n}"}) for n in range(20)), *more, noise="not json\n")

    with ThreadPoolExecutor() as pool:
        first, second = pool.map(session, ["left", "right"], [[*edits, ("archive", {"id": name})], []])
    assert not [reply for reply in first + second if reply.startswith("error")]
    assert (store.list().total, store.get(name).body) == (40, "step 10")


def test_flags_choose_the_tools_and_the_caller(store, keywords):
    store.save("For the web team.", scope="team:web")
    command = [*CAIRN, "mcp", "--tools", "all", "--read-only", "--as", "team:web"]
    refused, listed = piped(("save", {"body": "x"}), ("list", {}), command=command)
    assert "there is no tool 'save'" in refused
    assert "For the web team" in listed
    assert store.list(scope="all").total == 1


def test_a_model_that_prints_and_never_loads_breaks_neither_the_protocol_nor_search(store):
    script = (
        "import atexit, os, time\n"
        "from cairn.index.embedder import Embedder\n"
        "from cairn.mcp import calls, stdio\n"
        "Embedder._open = lambda self: (os.write(1, b'loading'), time.sleep(90))\n"
        "calls.MODEL_SECONDS = 0.05\n"
        "atexit.register(os.write, 1, b'bye')\n"
        "stdio.serve()\n"
    )
    calls = [("save", {"body": "Tabs, not spaces."}), ("search", {"query": "tabs"})]
    _, found = piped(*calls, command=[sys.executable, "-c", script])
    assert "> Tabs, not spaces." in found
    assert "keywords only" in found


def test_it_starts_without_a_store_and_says_how_to_make_one(keywords):
    assert "cairn init" in piped(("save", {"body": "x"}))[0]
