"""Running the git program."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from cairn.errors import GitError

# A hook inherits these from the repository that runs it, and they would override the folder we name.
_REDIRECTIONS = frozenset({"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"})

OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
"""The environment that keeps a partial clone from fetching what it lacks."""


def installed() -> bool:
    """Whether there is a git program to run."""
    from shutil import which

    return which("git") is not None


def glob_escaped(path: str) -> str:
    """The pathspec or ignore pattern that matches this very path."""
    return re.sub(r"([\\*?\[])", r"\\\1", path)


def git(folder: Path, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
    """What a git command prints. Raises `GitError` if it fails or git is not installed."""
    import subprocess

    inherited = {name: value for name, value in os.environ.items() if name not in _REDIRECTIONS}
    # Without optional locks, a read such as `status` never rewrites the user's index.
    environment = {**inherited, "GIT_OPTIONAL_LOCKS": "0", **(env or {})}
    try:
        done = subprocess.run(
            ["git", "-C", folder, *arguments], input=stdin, env=environment, capture_output=True
        )
    except FileNotFoundError:
        raise GitError("the git program is not installed", "install git, then try again") from None
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip() or f"exit status {done.returncode}"
        command = next(word for word in arguments if word != "-c" and "=" not in word)
        raise GitError(f"git {command} failed: {reason}", f"check `git status` in {folder}")
    return done.stdout


def ask(folder: Path, *arguments: str, stdin: str = "") -> str:
    """What a local query prints, without its last line end, or "" if git has no answer or is missing."""
    try:
        return os.fsdecode(git(folder, *arguments, stdin=os.fsencode(stdin), env=OFFLINE)).removesuffix("\n")
    except GitError:
        return ""
