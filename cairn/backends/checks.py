"""What every backend checks before it writes, so that all of them refuse the same things."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from cairn.backends.contract import Write
from cairn.documents import MAX_BYTES, is_document, revision_of
from cairn.errors import Conflict, InvalidInput, StorageError, TooLarge

MAX_NAME_BYTES = 255
MAX_PATH_BYTES = 1000


def is_portable(path: str) -> bool:
    """Whether a path names a document that every backend can hold."""
    try:
        encoded = path.encode()
    except UnicodeEncodeError:
        return False
    fits = len(encoded) <= MAX_PATH_BYTES and max(map(len, encoded.split(b"/"))) <= MAX_NAME_BYTES
    return fits and is_document(path)


def check_path(path: str) -> None:
    """Refuse a path that leaves the store or names no document."""
    if not is_portable(path):
        raise InvalidInput(
            f"{path[:200]!r} is not the path of a document",
            "use a short, relative slash path in UTF-8 that ends in .md",
        )


def check_batch(batch: Sequence[Write]) -> None:
    """Refuse a batch that is malformed, whatever the store holds."""
    seen = set()
    for write in batch:
        check_path(write.path)
        if write.path in seen:
            raise InvalidInput(f"one batch writes {write.path} twice", "write each document once")
        if write.data is not None and len(write.data) > MAX_BYTES:
            raise TooLarge(f"{write.path} is larger than {MAX_BYTES:,} bytes", "split it into smaller ones")
        seen.add(write.path)


def check_expected(write: Write, current: bytes | None) -> None:
    """Refuse a write whose author had not seen the `current` bytes."""
    revision = None if current is None else revision_of(current)
    if revision != write.expected:
        now = revision[:8] if revision else "absent"
        raise Conflict(
            f"{write.path} changed after you read it (now {now})", "read it again, then repeat the change"
        )


@contextmanager
def disk_errors(action: str, place: Path) -> Iterator[None]:
    """Report a failure of the operating system as a `StorageError`."""
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"cannot {action} {place}: {error.strerror or error}",
            "check the disk's free space and the folder's permissions, then try again",
        ) from error
