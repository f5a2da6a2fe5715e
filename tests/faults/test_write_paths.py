"""Every write path, killed or failed at the steps of its I/O, on files and on SQLite.

To cover another path, add a line to `WRITE_PATHS`. A usual run takes a few steps of each, spread from the
first to the last. `FAULTS=all` takes every step with every fault.
"""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from cairn import Store, folders
from cairn.backends import backend_of
from tests.faults.harness import FAULTS, attempt
from tests.support import git

pytestmark = [
    pytest.mark.usefixtures("keywords"),
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
]

SAMPLED_STEPS = 3


@dataclass(frozen=True)
class Scene:
    """A standalone store with an active and a superseded memory. All of `folder` is reset for each fault."""

    folder: Path
    store: Store
    active: str
    superseded: str
    other_backend: str

    @property
    def root(self):
        return self.folder / "project" / ".cairn"


def write_a_pack(scene):
    (scene.folder / "other").mkdir()
    other = Store(cwd=scene.folder / "other")
    other.init()
    other.save_batch([{"body": "Imported first."}, {"body": "Imported second."}])
    other.export(out=scene.folder / "pack.jsonl")


def diverge_from_a_remote(scene):
    git(scene.folder, "init", "-q", "--bare", "remote.git")
    git(scene.root, "remote", "add", "origin", scene.folder / "remote.git")
    scene.store.sync()
    (scene.folder / "other").mkdir()
    other = Store(cwd=scene.folder / "other")
    other.clone(str(scene.folder / "remote.git"))
    other.save("The port is 443.", key="port")
    other.sync()
    scene.store.save("Only here.")


WRITE_PATHS = {
    "save": lambda scene: scene.store.save("A new fact.", topic="fresh"),
    "supersede": lambda scene: scene.store.save("The port is 9090.", key="port"),
    "edit": lambda scene: scene.store.edit(scene.active, body="The port is 8081.", scope="agent:ana"),
    "forget": lambda scene: scene.store.forget(scene.active, chain=True),
    "restore": lambda scene: scene.store.restore(scene.superseded),
    "migrate": lambda scene: scene.store.migrate(scene.other_backend),
    "import": lambda scene: scene.store.import_(scene.folder / "pack.jsonl"),
    "sync": lambda scene: scene.store.sync(),
    "gc": lambda scene: scene.store.gc(apply=True, force=True),
}
PREPARATIONS = {
    "gc": lambda scene: scene.store.save_batch([{"body": text, "expires": "2020-01-01"} for text in "AB"]),
    "import": write_a_pack,
    "sync": diverge_from_a_remote,
}
"""What a write path needs done to its scene first."""
REPEATABLE = {"gc", "import", "migrate", "save", "supersede", "sync"}
"""Those that must reach the new state when they are simply run again."""


@pytest.fixture(params=["files", "sqlite"])
def scene(request, tmp_path, monkeypatch):
    folder = tmp_path / "scene"
    (folder / "project").mkdir(parents=True)
    for name in ("state", "cache"):
        monkeypatch.setenv(f"XDG_{name.upper()}_HOME", str(folder / name))
    store = Store(cwd=folder / "project", agent="ana")
    store.init(standalone=True, backend=request.param)
    old, new = (store.save(f"The port is {port}.", key="port").id for port in (80, 8080))
    return Scene(folder, store, new, old, "sqlite" if request.param == "files" else "files")


def state(scene):
    """What a reader sees. Ids and times differ from run to run, so they are left out."""
    memories = scene.store.list(status="all", limit=0)
    assert not [notice for notice in memories.notices if "held back" in notice]
    seen = sorted((m.status, m.body, m.scope, m.contested, len(m.superseded_by)) for m in memories)
    return backend_of(scene.root), seen


def check_needs_no_repair(scene):
    assert (diagnosis := scene.store.doctor()).ok, diagnosis
    saved = scene.store.save("The next write works.")
    assert not saved.notices
    assert scene.store.search("next write")[0].id == saved.id
    scene.store.close()
    git(scene.root, "fsck", "--strict")
    assert saved.id in git(scene.root, "ls-tree", "-r", "HEAD")
    files = [path for path in scene.root.glob("memories/**/*") if path.is_file()]
    if backend_of(scene.root) == "files":
        assert {path.suffix for path in files} == {".md"}
        assert not (scene.root / "memories.db").exists()
        assert git(scene.root, "status", "--porcelain", "--", "memories") == ""
    else:
        assert not files


def faults_for(steps):
    if os.environ.get("FAULTS") == "all":
        return [(step, fault) for step in steps for fault in FAULTS]
    spread = [steps[(2 * n + 1) * len(steps) // (2 * SAMPLED_STEPS)] for n in range(SAMPLED_STEPS)]
    return [(step, FAULTS[number % len(FAULTS)]) for number, step in enumerate(spread)]


def under_faults(scene, action, check):
    """Run `action` once whole, then with each fault, from the same start. `check` gets each attempt."""
    pristine = scene.folder.with_name("pristine")
    scene.store.close()
    shutil.copytree(scene.folder, pristine, symlinks=True)

    def run(*fault):
        scene.store.close()
        shutil.rmtree(scene.folder)
        shutil.copytree(pristine, scene.folder, symlinks=True)
        return attempt(lambda: (action(scene), scene.store.close()), scene.folder, *fault)

    whole = run()
    assert whole.acknowledged, whole.error
    check(whole)
    failures = []
    for step, fault in faults_for(whole.steps[:-1]):
        try:
            check(run(fault, lambda reached, number=step.number: reached.number == number))
        except Exception as error:
            error.add_note(f"after {fault} at {step}")
            failures.append(error)
    if failures:
        raise ExceptionGroup(f"{len(failures)} faults did harm", failures)


@pytest.mark.parametrize("name", WRITE_PATHS)
def test_the_store_is_in_its_old_or_new_state_and_needs_no_repair(scene, name):
    PREPARATIONS.get(name, lambda scene: None)(scene)
    old, new = state(scene), []

    def check(tried):
        now = state(scene)
        new[:] = new or [now]
        assert now in (new if tried.acknowledged else [old, *new])
        if name in REPEATABLE:
            WRITE_PATHS[name](scene)
            assert [state(scene)] == new
        check_needs_no_repair(scene)
        if name == "forget" and [now] == new:
            files = [path for path in scene.folder.rglob("*") if path.is_file()]
            assert not [path for path in files if b"port is 8080" in path.read_bytes()]

    under_faults(scene, WRITE_PATHS[name], check)
    assert new != [old]


@pytest.fixture
def backed_up(scene, monkeypatch):
    monkeypatch.setattr("cairn.operations.backup.schedule._start", lambda root, plan: None)
    folders.user_config().parent.mkdir(parents=True, exist_ok=True)
    destination = scene.folder / "backups"
    folders.user_config().write_text(f"[backup.disk]\npath = '{destination}'\nkeep_last = 1\nkeep_days = 0")
    scene.store.backup_run()
    return scene


def test_an_interrupted_backup_leaves_every_snapshot_whole(backed_up):
    def check(tried):
        assert {item.ok for item in backed_up.store.backup_verify()} == {True}
        backed_up.store.backup_run()
        assert [item.ok for item in backed_up.store.backup_verify()] == [True]

    backed_up.store.save("Not in the first snapshot.")
    under_faults(backed_up, lambda scene: scene.store.backup_run(), check)


def test_an_interrupted_restore_from_a_backup_can_be_repeated(backed_up):
    def check(tried):
        finished = (backed_up.root / "config.toml").exists() and not any(
            backed_up.root.glob("local/restoring")
        )
        assert finished or not tried.acknowledged
        if not finished:
            backed_up.store.backup_restore()
        assert (state(backed_up), backed_up.store.log().total) == wanted
        check_needs_no_repair(backed_up)

    wanted = state(backed_up), backed_up.store.log().total
    backed_up.store.close()
    shutil.rmtree(backed_up.root)
    shutil.rmtree(folders.state())
    under_faults(backed_up, lambda scene: scene.store.backup_restore(), check)
