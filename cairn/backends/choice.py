"""Which backend this clone of a store uses. The name is kept inside `.git`, where no clone can plant it."""

from pathlib import Path

from cairn import disk

_FILE = ".git/cairn-backend"


def backend_of(root: Path) -> str:
    """The name of the backend that holds the documents of the `.cairn` folder `root`."""
    try:
        return (root / _FILE).read_bytes().decode(errors="replace").strip()
    except (FileNotFoundError, NotADirectoryError):
        return "files"


def choose_backend(root: Path, name: str) -> None:
    """Switch a standalone store to another backend, in one durable step. It moves no documents."""
    if name != backend_of(root):
        disk.replace(root / _FILE, f"{name}\n".encode())
