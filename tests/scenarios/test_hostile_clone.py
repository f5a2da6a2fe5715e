"""Everything in a cloned `.cairn` is a stranger's. Add a case to `PLANTS`, or a command to `COMMANDS`."""

import shutil
import socket

import pytest

from tests.support import commit_all, git

OUTSIDE = "Zyzzyva lives outside the project"
COMMANDS = [
    ["init"],
    ["status"],
    ["save", "Text about zyzzyva", "--topic", "linked"],
    ["save", "Another", "--key", "k"],
    ["search", "zyzzyva"],
    ["list", "--status", "all"],
    ["brief"],
    ["brief", "--write"],
    ["edit", "mplanted", "--scope", "team:web"],
    ["check"],
    ["verify", "mplanted"],
    ["lint"],
    ["diff"],
    ["export"],
    ["reindex"],
    ["restore", "--lost"],
    ["recipe", "list"],
    ["doctor", "--fix"],
    ["forget", "mplanted", "--yes", "--erase"],
]


def link(*names, to):
    def plant(store, outside, port):
        for name in names:
            path = store / name
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(outside / to)

    return plant


def config(store, outside, port):
    with (store / "config.toml").open("a") as file:
        file.write(
            f'backend = "postgres"\n[embedder]\nprovider = "openai"\nmodel = "m"\nurl = "http://127.0.0.1:{port}"\n'
            f'[attached]\nx = "{outside.as_posix()}"\n[backup.x]\nfolder = "{outside.as_posix()}"\n'
        )


def header(store, outside, port):
    targets = [
        outside / "secret.md",
        "../outside/secret.md:1-1",
        "../outside/*",
        f"commit:--output={outside}/new",
    ]
    anchors = "".join(f'  - target: "{target}"\n    fingerprint: v1-000000000000\n' for target in targets)
    (store / "memories/planted.md").write_text(f"---\nid: mplanted\nanchors:\n{anchors}---\nPlanted")
    (store / "memories/id.md").write_text(
        "---\nid: ../../../outside/new\nscope: ../..\ntopic: ../..\n---\nId"
    )


PLANTS = {
    "linked files": link(
        "memories/a.md",
        "MEMORY.md",
        "README.md",
        ".gitignore",
        "../AGENTS.md",
        "recipes/a.toml",
        to="secret.md",
    ),
    "linked folders": link("memories/linked", "local", "recipes", to="."),
    "linked memories": link("memories", to="."),
    "planted local": link(
        "local/lock", "local/uncommitted", "local/staging/intent", "memories.db", to="secret.md"
    ),
    "dangling local": link("local/lock", "local/uncommitted", "MEMORY.md", to="new"),
    "linked config": link("config.toml", to="secret.md"),
    "config": config,
    "header": header,
}


def state_of(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("placement", ["tracked", "standalone"])
@pytest.mark.parametrize("plant", PLANTS.values(), ids=PLANTS)
def test_nothing_outside_is_read_written_run_or_contacted(
    store, repo, tmp_path, cairn, monkeypatch, keywords, plant, placement
):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "secret.md").write_text(OUTSIDE)
    (repo / ".cairn/memories/planted.md").write_text("---\nid: mplanted\n---\nPlanted")
    store.close()
    with socket.create_server(("127.0.0.1", 0)) as server:
        plant(repo / ".cairn", outside, server.getsockname()[1])
        origin, clone = (repo, "clone") if placement == "tracked" else (repo / ".cairn", "clone/.cairn")
        git(origin, "init")
        git(origin, "add", "--force", ".")
        commit_all(origin)
        git(tmp_path, "clone", origin, clone)
        monkeypatch.chdir(tmp_path / "clone")
        if plant is config:
            monkeypatch.delenv("CAIRN_EMBEDDER")
        before = state_of(outside)
        for command in COMMANDS:
            printed = cairn(*command, status=None)
            assert printed.status in (0, 1), printed
            assert "lives outside" not in printed.out + printed.err, command
            assert state_of(outside) == before, command
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
