"""Where each host keeps a project's transcripts."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cairn.capture.transcripts import MAX_LINE, parse

_LIVE_SESSIONS = ("CLAUDE_CODE_SESSION_ID", "CODEX_SESSION_ID", "CODEX_THREAD_ID", "QWEN_SESSION_ID")
# Codex files sessions by day, so finding one project's means opening them.
_MOST_OPENED = 500


@dataclass(frozen=True, order=True)
class Transcript:
    modified: float
    host: str
    path: Path


def finished(hosts: Iterable[str], folders: Collection[Path]) -> list[Transcript]:
    """The transcripts of sessions run in these folders, newest first, without the caller's own."""
    live = [name for variable in _LIVE_SESSIONS if (name := os.environ.get(variable))]
    found = set()
    for host in hosts:
        for path in HOSTS[host](folders):
            with suppress(OSError):
                if path.is_file() and not any(name in f"{path.parent.name}/{path.name}" for name in live):
                    found.add(Transcript(path.stat().st_mtime, host, path))
    return sorted(found, reverse=True)


def _claude(folders: Collection[Path]) -> Iterator[Path]:
    for folder in folders:
        project = _home("CLAUDE_CONFIG_DIR", ".claude") / "projects" / _slug(folder)
        yield from (path for path in project.glob("*.jsonl") if not path.name.startswith("agent-"))
        yield from project.glob("*/main.jsonl")


def _codex(folders: Collection[Path]) -> Iterator[Path]:
    rollouts = (_home("CODEX_HOME", ".codex") / "sessions").rglob("rollout-*.jsonl")
    for path in sorted(filter(Path.is_file, rollouts), key=lambda path: path.name)[-_MOST_OPENED:]:
        with suppress(OSError), path.open("rb") as file:
            match parse(file.readline(MAX_LINE)):
                case {"type": "session_meta", "payload": {"cwd": str(cwd)} as details}:
                    if Path(cwd) in folders and "subagent" not in str(details.get("source")):
                        yield path


def _qwen(folders: Collection[Path]) -> Iterator[Path]:
    for folder in folders:
        yield from (Path.home() / ".qwen" / "projects" / _slug(folder) / "chats").glob("*.jsonl")


def _home(variable: str, name: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / name)


def _slug(folder: Path) -> str:
    return re.sub("[^A-Za-z0-9]", "-", str(folder))


HOSTS: dict[str, Callable[[Collection[Path]], Iterator[Path]]] = {
    "claude": _claude,
    "codex": _codex,
    "qwen": _qwen,
}
