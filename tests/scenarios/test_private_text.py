"""Walks the command table, so a new command is covered as soon as it is registered."""

import pytest

from cairn import Store
from tests.support import commit_all, git, leaf_commands

CANARY = "zyzzyva"
READ_THE_UNION = {"search", "get", "list", "brief", "map", "curate", "similar", "hook", "mcp", "ui"}
AIMED_AT_THE_PERSONAL_STORE = {"recap", "inbox", "capture", "recover", "promote"}
# The resident only runs the other commands, and the server's own tests try its routes.
NEVER_RETURN = {"watch", "serve"}

ARGUMENTS = {
    "save": ["Deploy the queue workers on Mondays", "--key", "deploy"],
    "edit": ["{id}", "--why", "Deploy"],
    "history": ["{id}"],
    "archive": ["{id}"],
    "restore": ["{id}"],
    "forget": ["{id}", "--yes"],
    "trust": ["{id}"],
    "verify": ["{id}"],
    "merge": ["{id}", "{other}"],
    "settle": ["{id}", "It held", "--held"],
    "predict": ["Deploy the queue workers", "--experiment", "Deploy", "--expect", "It works"],
    "discovery add": ["Deploy the queue workers", "--evidence", "{id}"],
    "discovery move": ["{id}", "candidate", "--note", "Seen twice"],
    "recipe show": ["debug"],
    "recipe run": ["debug", "symptom=deploy the queue workers"],
    "review show": ["{id}"],
    "review accept": ["{id}"],
    "review reject": ["{id}"],
    "clone": ["{outside}/remote"],
    "merge-driver": ["{outside}/a.md", "{outside}/a.md", "{outside}/a.md"],
    "setup": ["git"],
    "ingest": ["{outside}/a.md"],
    "import": ["{outside}/a.md"],
    "migrate": ["--to", "sqlite"],
    "attach": ["{outside}"],
    "detach": ["outside"],
    "galaxy": ["--out", "galaxy.html"],
    "token create": ["bot"],
    "token revoke": ["bot"],
}
ALSO = [
    ["brief", "--write"],
    ["restore", "--lost"],
    ["doctor", "--fix"],
    ["gc", "--apply"],
    ["diff", "--format", "markdown"],
    ["export", "--obsidian", "vault"],
    ["export", "--status", "all", "--scope", "all"],
]


@pytest.mark.parametrize("as_json", [[], ["--json"]], ids=["text", "json"])
def test_private_text_reaches_neither_the_project_nor_a_command_that_reads_one_store(
    store, repo, tmp_path, cairn, as_json
):
    (repo / "queue.py").write_text("def drain():\n    pass\n")
    (repo / "vault/.obsidian").mkdir(parents=True)
    (tmp_path / "a.md").write_text("Deploy the queue workers")
    git(tmp_path, "init", "--bare", "remote")
    git(repo, "remote", "add", "origin", tmp_path / "remote")
    commit_all(repo)
    git(repo, "push", "-u", "origin", "main")
    text = f"Deploy the queue workers on {CANARY} days"
    fields = {
        "topic": CANARY,
        "tags": CANARY,
        "key": "deploy",
        "layer": "essential",
        "anchors": ["queue.py::drain"],
    }
    private = store.save(text, private=True, **fields)
    store.save(f"{text} too", personal=True, kind="prediction")
    store.recap_save(f"Worked on {CANARY}")
    (repo / "queue.py").write_text("def drain():\n    return 1\n")
    assert CANARY in cairn("search", "deploy", *as_json).out

    exempt = READ_THE_UNION | AIMED_AT_THE_PERSONAL_STORE | NEVER_RETURN
    lines = [
        [*name.split(), *ARGUMENTS.get(name, [])] for name in leaf_commands() if name.split()[0] not in exempt
    ]
    for number, line in enumerate(lines + ALSO):
        shared = [store.save(f"Deploy the queue workers on day {number}{part}").id for part in "ab"]
        for name in (shared[0], private.id) if "{id}" in line else shared[:1]:
            words = [word.format(id=name, other=shared[1], outside=tmp_path) for word in line]
            printed = cairn(*words, *as_json, status=None)
            assert printed.status != 2, f"give {line[0]} its arguments in this file: {printed}"
            assert CANARY not in (printed.out + printed.err).lower(), words

    store.close()
    for file in repo.rglob("*"):
        assert CANARY not in str(file) and not (file.is_file() and CANARY.encode() in file.read_bytes()), file
    assert CANARY not in git(repo, "log", "--all", "--patch")
    assert Store().get(private.id).body == text
