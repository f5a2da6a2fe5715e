"""Running the git program."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from cairn.errors import GitError


def git(folder: Path, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
    """What a git command prints. Raises `GitError` if it fails or git is not installed."""
    # Without optional locks, a read such as `status` never rewrites the user's index.
    environment = {**os.environ, "GIT_OPTIONAL_LOCKS": "0", **(env or {})}
    try:
        done = subprocess.run(
            ["git", "-C", folder, *arguments], input=stdin, env=environment, capture_output=True
        )
    except FileNotFoundError:
        raise GitError("the git program is not installed", "install git, then try again") from None
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip() or f"exit status {done.returncode}"
        raise GitError(f"git {arguments[0]} failed: {reason}", f"check `git status` in {folder}")
    return done.stdout
