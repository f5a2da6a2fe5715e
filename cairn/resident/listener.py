"""Becoming the one resident."""

import fcntl
import os
import socket
import time
from contextlib import suppress

from cairn import folders
from cairn.resident import wire

_HANDOVER_SECONDS = 5.0


def listen() -> socket.socket | None:
    """The resident's socket, or None if another process has it. The claim lasts until this one exits."""
    path = wire.address()
    # One started inside a sandbox would fail the callers outside it, so prove that this is not one.
    folders.make_private(folders.state()).joinpath("resident").touch()
    claim = os.open(f"{path}.lock", os.O_CREAT | os.O_RDWR, 0o600)
    deadline = time.monotonic() + _HANDOVER_SECONDS
    while not _claimed(claim):
        with suppress(OSError):
            wire.connect(path).close()
            deadline = 0
        if time.monotonic() > deadline:
            os.close(claim)
            return None
        time.sleep(0.01)
    with suppress(FileNotFoundError):
        os.unlink(path)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(path)
    os.chmod(path, 0o600)
    listener.listen(128)
    return listener


def _claimed(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
