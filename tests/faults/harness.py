"""Runs an action in a forked process, and kills or fails it at one step of its I/O.

A step is a call that changes the disk: Python's opens for writing, writes, syncs, renames and removals, and
the writes that SQLite makes below Python. A faulted write lands half of its bytes first.
"""

import _sqlite3
import builtins
import ctypes
import errno
import io
import os
import pickle
import shutil
import signal
import sys
import tempfile
import traceback
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cairn.backends import staging
from cairn.errors import CairnError

KILL = "kill"
FAULTS = (KILL, "ENOSPC", "EIO")

_AUDITED = {"os.remove": 0, "os.mkdir": 0, "os.rmdir": 0, "os.chmod": 0, "os.truncate": 0, "os.rename": 1}


@dataclass(frozen=True)
class Step:
    number: int
    call: str
    path: str
    source: str = ""
    """What a rename moves to `path`."""


@dataclass(frozen=True)
class Attempt:
    steps: list[Step]
    """Those that began. The action's own end is a step too, whose call is `return`."""
    error: str
    """The message of the `CairnError` that the action raised, if it did."""

    @property
    def acknowledged(self):
        return any(step.call == "return" for step in self.steps)


def attempt(action, within, fault=None, when=lambda step: False):
    """Run `action`, with `fault` at the first step under the folder `within` that `when` accepts.

    Any exception but a `CairnError` fails the test: a user would see it as a traceback.
    """
    with tempfile.TemporaryFile(buffering=0) as log:

        def child():
            tap = _Tap(os.path.realpath(within), fault, when, log)
            try:
                action()
                pickle.dump(Step(tap.count, "return", ""), log)
            except CairnError as error:
                pickle.dump(error.message, log)
            finally:
                tap.within = "\0"

        in_child(child)
        log.seek(0)
        records = []
        with suppress(EOFError):
            while True:
                records.append(pickle.load(log))
    errors = [record for record in records if isinstance(record, str)]
    return Attempt([record for record in records if isinstance(record, Step)], "".join(errors))


def in_child(action):
    """Run `action` in a forked process, and fail with its traceback if it raises."""
    reader, writer = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            action()
        except BaseException:
            os.write(writer, traceback.format_exc().encode())
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb") as pipe:
        failure = pipe.read().decode()
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert not failure, failure
    assert status in (0, -signal.SIGKILL)


def as_reader(prepare, read):
    """Fill a folder with `prepare`, then `read` it as a user who cannot write there, even under root."""
    folder = Path(tempfile.mkdtemp())

    def unprivileged():
        if os.geteuid() == 0:
            os.setuid(65534)
        read(folder)

    try:
        prepare(folder)
        for path in [folder, *folder.rglob("*")]:
            path.chmod(0o555 if path.is_dir() else 0o444)
        in_child(unprivileged)
    finally:
        for path in [folder, *folder.rglob("*")]:
            path.chmod(0o700)
        shutil.rmtree(folder)


class _Tap:
    """Hooks every kind of step. It is never taken off again: the process ends first."""

    def __init__(self, within, fault, when, log):
        self.within, self.fault, self.when, self.log = within, fault, when, log
        self.count = 0
        sys.addaudithook(self._audit)
        self._wrap(os, "fsync", "fsync")
        self._wrap(staging, "sync_file_system", "syncfs")
        self._tap_files()
        self._tap_sqlite()

    def step(self, call, target, source="", before_fault=lambda: None):
        path = _path_of(target)
        if not path.startswith(self.within):
            return
        step = Step(self.count, call, path, source)
        self.count += 1
        pickle.dump(step, self.log)
        if self.fault and self.when(step):
            fault, self.fault = self.fault, None
            before_fault()
            if fault == KILL:
                os.kill(os.getpid(), signal.SIGKILL)
            raise OSError(getattr(errno, fault), os.strerror(getattr(errno, fault)), path)

    def _audit(self, event, arguments):
        if event == "open" and arguments[2] & os.O_CREAT and not isinstance(arguments[0], int):
            self.step("create", arguments[0])
        elif event == "os.mkdir" and os.path.isdir(arguments[0]):
            return
        elif event in _AUDITED:
            source = _path_of(arguments[0]) if event == "os.rename" else ""
            self.step(event.removeprefix("os."), arguments[_AUDITED[event]], source)

    def _wrap(self, module, name, call):
        real = getattr(module, name)

        def wrapped(target):
            self.step(call, target)
            return real(target)

        setattr(module, name, wrapped)

    def _tap_files(self):
        tap, real_open = self, io.open

        class TappedFile(io.FileIO):
            def write(self, data):
                half = bytes(data)[: len(data) // 2]
                tap.step("write", self.fileno(), before_fault=lambda: io.FileIO.write(self, half))
                return super().write(data)

        def tapped_open(file, mode="r", *more, opener=None, **options):
            if mode in ("wb", "xb", "ab"):
                return io.BufferedWriter(TappedFile(file, mode, opener=opener))
            return real_open(file, mode, *more, opener=opener, **options)

        builtins.open = io.open = tapped_open

    def _tap_sqlite(self):
        """SQLite lets a program replace the system calls that it makes."""
        pwrite = ctypes.CFUNCTYPE(
            ctypes.c_ssize_t, ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int64, use_errno=True
        )

        @pwrite
        def tapped(descriptor, address, size, offset):
            data = ctypes.string_at(address, size)
            try:
                half = data[: size // 2]
                self.step("sqlite", descriptor, before_fault=lambda: os.pwrite(descriptor, half, offset))
                return os.pwrite(descriptor, data, offset)
            except OSError as error:
                ctypes.set_errno(error.errno)
                return -1

        self._keep_alive = tapped
        if system := sqlite_system():
            for name in (b"pwrite", b"pwrite64"):
                system.contents.set_system_call(system, name, ctypes.cast(tapped, ctypes.c_void_p))


class _System(ctypes.Structure):
    """`sqlite3_vfs`, as far as `xSetSystemCall`."""

    _fields_ = (
        ("numbers", ctypes.c_int * 3),
        ("pointers", ctypes.c_void_p * 16),
        (
            "set_system_call",
            ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p),
        ),
    )


def sqlite_system():
    """SQLite's interface to the operating system, or None where this Python's build hides it."""
    find = getattr(ctypes.CDLL(getattr(_sqlite3, "__file__", None)), "sqlite3_vfs_find", None)
    if find is None:
        return None
    find.restype = ctypes.POINTER(_System)
    return find(None)


def _path_of(target):
    if not isinstance(target, int):
        folder, name = os.path.split(os.fsdecode(target))
        return os.path.join(os.path.realpath(folder), name)
    if sys.platform == "darwin":
        import fcntl

        return os.fsdecode(fcntl.fcntl(target, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
    return os.readlink(f"/proc/self/fd/{target}")
