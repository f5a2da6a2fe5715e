"""The kinds of repository that users have."""

import pytest

from tests.support import git

KINDS = ["plain", "sha256", "reftable", "shallow", "partial", "worktree", "submodule", "split-index"]


def make_remote(path, kind="plain"):
    """An empty bare repository that a clone of this kind can use."""
    git(path.parent, "init", "-q", "--bare", *(["--object-format=sha256"] * (kind == "sha256")), path)
    git(path, "config", "uploadpack.allowFilter", "true")
    return path


def make_clone(remote, path, kind="plain"):
    """A work tree of this kind, on a branch that follows the remote's `main`."""
    url = remote.as_uri()
    if kind == "reftable" and "ref-format" not in git(path.parent, "clone", "-h", check=False):
        pytest.skip("reftable needs git 2.45")
    if kind == "submodule":
        git(path.parent, "init", "-q")
        git(path.parent, "-c", "protocol.file.allow=always", "submodule", "-q", "add", url, path.name)
    elif kind == "worktree":
        main = make_clone(remote, path.with_name(f"{path.name}-main"))
        git(main, "switch", "-qc", "other")
        git(main, "worktree", "add", "-q", path, "main")
    else:
        options = {
            "reftable": "--ref-format=reftable",
            "shallow": "--depth=1",
            "partial": "--filter=blob:none",
        }
        git(path.parent, "clone", "-q", options.get(kind, "-q"), url, path)
    if kind == "split-index":
        git(path, "update-index", "--split-index")
    return path
