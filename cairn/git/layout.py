"""Where a repository keeps things, found without importing dulwich or running git."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Repository:
    """One work tree. Linked worktrees have a `git_dir` each and share `common_dir`."""

    work_tree: Path
    git_dir: Path
    common_dir: Path

    def worktrees(self) -> list[Path]:
        """Every work tree of the repository that still exists, the main one first."""
        main = [self.common_dir.parent] if self.common_dir.name == ".git" else []
        linked = [_follow(file).parent for file in sorted(self.common_dir.glob("worktrees/*/gitdir"))]
        return [folder for folder in dict.fromkeys([*main, self.work_tree, *linked]) if folder.is_dir()]


def repository_at(folder: Path) -> Repository | None:
    """The repository whose work tree starts exactly at `folder`."""
    if not os.path.exists(f"{folder}/.git"):  # Most folders are asked about in vain, several times a call.
        return None
    git_dir = folder / ".git"
    if os.path.isfile(git_dir):
        git_dir = _follow(git_dir)
    if not os.path.isfile(git_dir / "HEAD"):
        return None
    common = git_dir / "commondir"
    return Repository(folder, git_dir, _follow(common) if os.path.isfile(common) else git_dir)


def find_repository(folder: Path) -> Repository | None:
    """The repository whose work tree holds the absolute path `folder`."""
    return repository_at(folder) or next(filter(None, map(repository_at, folder.parents)), None)


def _follow(pointer: Path) -> Path:
    target = os.fsdecode(pointer.read_bytes()).removeprefix("gitdir:").strip()
    return (pointer.parent / target).resolve()
