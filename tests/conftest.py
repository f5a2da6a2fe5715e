"""Every test runs in a scratch home, with real git and the real model."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import ROOT, git, scratch_environment

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """A new home folder. The model is downloaded once for all tests, and no resident starts."""
    home = tmp_path_factory.mktemp("home")
    for name in [name for name in os.environ if name.startswith(("CAIRN_", "GIT_AUTHOR", "GIT_COMMITTER"))]:
        monkeypatch.delenv(name)
    for name, value in scratch_environment(home).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(home)
    return home


@pytest.fixture
def repo(tmp_path, monkeypatch):
    """An empty git repository on `main`, which is the current folder."""
    repo = tmp_path / "project"
    git(tmp_path, "init", "-q", "project")
    monkeypatch.chdir(repo)
    return repo


@pytest.fixture
def shared_data():
    """Public data sets that are not part of this repository."""
    folder = Path(os.environ.get("TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("set TEST_DATA to a folder with the public data sets")
    return folder
