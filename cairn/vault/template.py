"""Laying down a new store."""

from contextlib import suppress
from pathlib import Path

from cairn import disk, folders
from cairn.backends import choose_backend
from cairn.config import FORMAT, store_config
from cairn.errors import Refused
from cairn.git.layout import find_repository
from cairn.memory.ids import new_id

# The template's own names have no dot, or git would apply them to this repository.
FILES = {"README.md": "README.md", ".gitignore": "gitignore", ".gitattributes": "gitattributes"}


def template(name: str) -> str:
    return disk.read_text(folders.shipped("store_template") / name, 100_000)


def create(
    root: Path, *, standalone: bool = False, branch: str = "main", remote: str = "", backend: str = "files"
) -> None:
    """Make a store at `root`, beside whatever another program keeps there. The config, last, makes it one."""
    if (root / "config.toml").exists():
        raise Refused(
            f"{root / 'config.toml'} belongs to another program", "move it, or choose another --store"
        )
    root.mkdir(parents=True, exist_ok=True)
    if standalone:
        from cairn.git import standalone as repository

        repository.create(root, branch=branch, remote=remote)
        choose_backend(root, backend)
        repository.set_bare(root, backend != "files")
    if backend == "files":
        (root / "memories").mkdir(exist_ok=True)
    for name, source in FILES.items():
        _add(root / name, template(source))
    config = template("config.toml").format(format=FORMAT, project=_project_id(root))
    disk.replace(root / "config.toml", config.encode())


def create_personal(root: Path) -> None:
    """Make the personal store, once however many processes try."""
    folders.make_private(root)
    with disk.locked(folders.make_private(root, "local") / "create.lock"):
        if not store_config(root):
            create(root, standalone=True)


def _project_id(root: Path) -> str:
    """A new id, or the one that this store had until `git clean` took it: private memories carry it."""
    project, repository = f"p{new_id()[1:]}", find_repository(root)
    if repository and repository.work_tree != root:
        kept = folders.state("projects", folders.key(root))
        with suppress(OSError):
            if kept.exists():
                return kept.read_text("ascii")
            folders.make_private(kept.parent)
            disk.replace(kept, project.encode())
    return project


def _add(path: Path, text: str) -> None:
    """Write a file, or add to the one that is there: another program's ignore rules must go on working."""
    present = path.read_bytes() if path.is_file() and not path.is_symlink() else b""
    if text.encode() not in present:
        disk.replace(path, present + (b"\n" if present else b"") + text.encode())
