"""Pausing: while a project is paused, hooks inject nothing there and capture reads nothing said there."""

import math
import time
from dataclasses import dataclass
from pathlib import Path

from cairn import disk, folders
from cairn.results import Result
from cairn.vault.session import Session

Span = tuple[float, float]
"""From when to when, in seconds since the epoch. A pause that is still going on ends at infinity."""


@dataclass(frozen=True)
class Pause(Result):
    paused: bool
    changed: bool


def pause(session: Session) -> Pause:
    """Stop injection and capture for this user in this project, in all its clones and worktrees."""
    return _switch(session, paused=True)


def resume(session: Session) -> Pause:
    """Start injection and capture again. What was said meanwhile is never captured."""
    return _switch(session, paused=False)


def is_paused(session: Session) -> bool:
    return any(end == math.inf for _, end in pauses(session))


def pauses(session: Session) -> list[Span]:
    """Every pause of this project, oldest first. A damaged record reads as one long pause."""
    try:
        lines = _record(session).read_bytes().splitlines()
        return [(float(start), float(end)) for start, end in map(bytes.split, lines)]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except ValueError:
        return [(0.0, math.inf)]


def _switch(session: Session, *, paused: bool) -> Pause:
    record = _record(session)
    with disk.locked(folders.make_private(folders.state(), "pauses") / "lock"):
        if is_paused(session) == paused:
            return Pause(paused, changed=False)
        spans, now = pauses(session), time.time()
        spans = [*spans, (now, math.inf)] if paused else [(start, min(end, now)) for start, end in spans]
        disk.replace(record, "".join(f"{start} {end}\n" for start, end in spans).encode())
    return Pause(paused, changed=True)


def _record(session: Session) -> Path:
    return folders.state("pauses", folders.key(session.project_tag))
