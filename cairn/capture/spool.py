"""A folder that any program can drop notes into: one JSON object, or one markdown or text file, each."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cairn import disk, documents
from cairn.errors import InvalidInput
from cairn.memory import document, schema
from cairn.memory.record import Record

# No scope, origin or supersedes: until it is accepted, a note has no say over who sees it or over others.
FIELDS = (
    "body",
    "title",
    "kind",
    "topic",
    "key",
    "why",
    "tags",
    "task",
    "layer",
    "expires",
    "sources",
    "meta",
)
FAILED = "failed"

_SYNONYMS = {"content": "body", "text": "body", "room": "topic", "metadata": "meta"}
_UNFINISHED = (".tmp", ".part", ".partial", "~")
_REASON = ".error"


@dataclass(frozen=True)
class Failure:
    path: Path
    reason: str


def waiting(folder: Path) -> list[Path]:
    """The files that their writers have finished, in order of name."""
    names = sorted(os.listdir(folder)) if folder.is_dir() else []
    ready = (folder / name for name in names if not (name.startswith(".") or name.endswith(_UNFINISHED)))
    return [path for path in ready if path.is_symlink() or not path.is_dir()]


def read(path: Path) -> Record:
    """The note in a spooled file. Raises a `CairnError` that says why there is none."""
    if path.is_symlink() or not path.is_file():
        raise InvalidInput("it is not a plain file", "copy the file itself into the spool")
    text, suffix = disk.read_text(path, documents.MAX_BYTES), path.suffix.lower()
    if suffix == ".json":
        note = Record(**schema.coerce(_fields(text)))
    elif suffix in (*documents.SUFFIXES, ".txt"):
        parsed = document.parse(text.encode()).record
        note = Record(**{name: getattr(parsed, name) for name in FIELDS})
    else:
        raise InvalidInput("its name does not end in .json, .md or .txt", "rename it")
    if not note.body:
        raise InvalidInput("it has no text", "give the text to remember as its body")
    return note


def set_aside(path: Path, reason: str) -> None:
    """Keep a file that could not be filed, with the reason beside it."""
    folder = path.parent / FAILED
    folder.mkdir(exist_ok=True)
    kept = folder / path.name
    if os.path.lexists(kept) or kept.suffix == _REASON or len(os.fsencode(kept.name)) > 200:
        kept = folder / f"{path.stem[:40]}-{os.urandom(4).hex()}{path.suffix[:10].replace(_REASON, '')}"
    disk.replace(folder / f"{kept.name}{_REASON}", f"{reason}\n".encode(errors="replace"))
    path.rename(kept)


def failures(folder: Path) -> list[Failure]:
    return [Failure(path, _reason(path)) for path in waiting(folder / FAILED) if path.suffix != _REASON]


def _reason(path: Path) -> str:
    with suppress(OSError):
        return path.with_name(path.name + _REASON).read_text("utf-8", "replace").strip()
    return "the reason was not kept"


def _fields(text: str) -> dict[str, Any]:
    try:
        given = json.loads(text)
        json.dumps(given, ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        raise InvalidInput(
            f"it is not valid JSON: {error}", "publish a finished file by renaming it"
        ) from None
    if not isinstance(given, dict):
        raise InvalidInput("it is not one JSON object", 'write it as {"body": "text"}')
    fields = {_SYNONYMS.get(key := name.strip().lower(), key): value for name, value in given.items()}
    if len(fields) < len(given):
        raise InvalidInput("it gives one field under two names", f"keep to {', '.join(FIELDS)}")
    wing, meta = fields.pop("wing", None), fields.get("meta") or {}
    for name in fields.keys() - FIELDS:
        raise InvalidInput(f"a spooled note has no field {name[:60]!r}", f"use {', '.join(FIELDS)}")
    if isinstance(meta, Mapping):
        # Another program's own keys may have the names of Cairn's fields.
        meta = {f"spool.{key}" if key.lower() in schema.HEADER else key: item for key, item in meta.items()}
        fields["meta"] = meta | ({"wing": wing} if wing else {})
    return fields
