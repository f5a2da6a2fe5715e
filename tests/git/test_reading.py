import subprocess
import sys

import pytest

from cairn.documents import revision_of
from cairn.git.history import ever_committed
from cairn.git.identity import remote_name, user_name
from cairn.git.layout import find_repository
from cairn.git.mainline import Mainline, changed_files, current_branch, default_branch
from tests.git.kinds import KINDS, make_clone, make_remote
from tests.support import ROOT, commit_all, git

PREFIX = ".cairn/memories/"


def write(folder, path, data):
    (folder / PREFIX / path).parent.mkdir(parents=True, exist_ok=True)
    (folder / PREFIX / path).write_bytes(data)


def clone_of_kind(tmp_path, kind):
    remote = make_remote(tmp_path / "remote.git", kind)
    git(tmp_path, "init", "-q", f"--object-format={'sha256' if kind == 'sha256' else 'sha1'}", "seed")
    for text in (b"old\n", b"one\n"):
        write(tmp_path / "seed", "fact/a.md", text)
        write(tmp_path / "seed", "crlf.md", b"two\r\n")
        commit_all(tmp_path / "seed")
    git(tmp_path / "seed", "push", "-q", remote, "main")
    return make_clone(remote, tmp_path / "clone", kind)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_clone_is_read(tmp_path, kind):
    clone = clone_of_kind(tmp_path, kind)
    repository = find_repository(clone)
    mainline = Mainline(repository, PREFIX)
    assert (default_branch(repository), current_branch(repository)) == ("refs/remotes/origin/main", "main")
    assert mainline.holds("fact/a.md", revision_of(b"one\n"))
    assert mainline.holds("crlf.md", revision_of(b"two\n"))

    write(clone, "fact/a.md", b"new\n")
    commit_all(clone)
    (clone / "draft.py").touch()
    mainline.refresh()
    assert not mainline.holds("fact/a.md", revision_of(b"new\n"))
    assert changed_files(repository) == [PREFIX + "fact/a.md", "draft.py"]
    git(clone, "push", "-q")
    mainline.refresh()
    assert mainline.holds("fact/a.md", revision_of(b"new\n"))

    revisions = ever_committed(repository, PREFIX)
    assert {revision_of(b"one\n"), revision_of(b"new\n")} <= revisions.keys()
    assert (revision_of(b"old\n") in revisions) == (kind != "shallow")
    git(clone, "switch", "-q", "--detach")
    assert current_branch(repository) == ""


def test_reading_needs_no_git_program(tmp_path, monkeypatch):
    clone = clone_of_kind(tmp_path, "plain")
    git(clone, "gc", "-q")
    monkeypatch.setenv("PATH", "")
    repository = find_repository(clone)
    assert Mainline(repository, PREFIX).holds("fact/a.md", revision_of(b"one\n"))
    assert revision_of(b"old\n") in ever_committed(repository, PREFIX)
    assert (user_name(clone), remote_name(repository)) == ("ana", f"{tmp_path.as_posix()}/remote")
    assert changed_files(repository) == []


def test_an_unborn_branch_holds_nothing(repo):
    repository = find_repository(repo)
    (repo / "a.py").touch()
    assert (default_branch(repository), current_branch(repository)) == (None, "main")
    assert not Mainline(repository, PREFIX).holds("a.md", revision_of(b""))
    assert (ever_committed(repository, PREFIX), changed_files(repository)) == ({}, ["a.py"])


def test_the_configured_branch_wins_but_must_be_the_remotes(tmp_path):
    clone = clone_of_kind(tmp_path, "plain")
    git(clone, "push", "-q", "origin", "main:develop")
    repository = find_repository(clone)
    assert default_branch(repository, "develop") == "refs/remotes/origin/develop"
    assert default_branch(repository, "../heads/main") == "refs/remotes/origin/main"


def test_without_a_remote_nothing_heavy_is_imported(repo):
    script = f"""
import sys, pathlib
from cairn.git.layout import find_repository
from cairn.git.mainline import Mainline
Mainline(find_repository(pathlib.Path({str(repo)!r})), "").holds("a.md", "")
assert not {{"dulwich", "subprocess"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)


def test_the_user_name_follows_the_config(repo, home):
    assert user_name(repo) == user_name(home) == "ana"
    (home / "work").write_text("[user]\nname = bo\n")
    git(repo, "config", "include.path", home / "work")
    assert (user_name(repo), user_name(home)) == ("bo", "ana")
    (home / "work").write_text("[user]\nname = Chloé\n", encoding="utf-8")
    assert user_name(repo) == "Chloé"


@pytest.mark.parametrize(
    "url",
    [
        "https://ana:p@ss@Example.org/team/app.git",
        "git@example.org:team/app.git",
        "ssh://git@example.org:2222/team/app/",
        "https://example.org/team/app?token=x",
    ],
)
def test_a_remote_has_one_name_and_no_credentials(repo, url):
    assert remote_name(find_repository(repo)) == ""
    git(repo, "remote", "add", "origin", url)
    assert remote_name(find_repository(repo)) == "example.org/team/app"
