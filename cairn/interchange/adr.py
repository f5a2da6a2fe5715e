"""Architecture decision records, in Nygard's and MADR's layouts."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any

from cairn.interchange.sections import Outline
from cairn.memory import schema

_FOLDER = re.compile(
    r"adrs?|decisions?|decision[-_ ]?(records|log)|architecture[-_ ]decisions?([-_ ]records)?", re.I
)
_NUMBERED = re.compile(r"(adr[-_ ]?\d+|\d{3,8}(?!-\d\d-\d\d))[-_. ]", re.I)
_DECORATION = re.compile(r"[*_`]|~~[^~]*~~|^\W+|(?<=\])\([^)]*\)|[\[\]]")
_ENDED = re.compile(
    r"(super[sc]eded|rejected|deprecated|withdrawn|obsoleted?|replaced|abandoned|declined)\b"
    r"(?! in part| part)",
    re.I,
)
_IN_FORCE = re.compile(r"accepted|approved|adopted|implemented|decided|active|final|done", re.I)
_LAST_WORD = re.compile(r"[,;(.]\s*(?:now |later |then )?(?=super[sc]eded|deprecated|replaced)|\n", re.I)
_OPENING = 1_000


@dataclass(frozen=True)
class Decision:
    status: str
    """As the record words it; empty if it gives none."""
    ended: bool
    """It was superseded, rejected or the like."""
    date: datetime | None

    @property
    def caveat(self) -> str:
        """The status, unless it says that the decision simply holds."""
        return self.status if self.ended or not _IN_FORCE.match(self.status) else ""


def decision(path: PurePosixPath, fields: Mapping[str, Any], body: str, outline: Outline) -> Decision | None:
    """What a note says about itself as a decision record, or None if it is not one."""
    stated = fields.get("status") or outline.under("status") or _labelled("status", body)
    filed = any(_FOLDER.fullmatch(folder) for folder in path.parts[:-1])
    numbered = bool(_NUMBERED.match(path.name))
    decides = any(heading.text.lower().startswith("decision") for heading in outline.headings)
    if "template" in path.stem.lower() and not numbered:
        return None
    if filed + numbered + decides + bool(stated) < 2:
        return None
    # adr-tools adds "Superseded by" below the first status, and some teams keep a dated list.
    lines = _LAST_WORD.split(stated if isinstance(stated, str) else str(stated))
    statuses = [status for line in lines if (status := _plain(line))]
    ended = [status for status in statuses if _ENDED.match(status)]
    return Decision(next(iter(ended or statuses), ""), bool(ended), _date(_labelled("date", body)))


def _labelled(label: str, body: str) -> str:
    """The value of a line near the top, such as `* Status: accepted` or `| **Date** | ... |`."""
    line = re.search(rf"^[ \t#|*_>-]{{0,9}}{label}[*_ ]{{0,9}}[:|]([^|\n]*)", body[:_OPENING], re.I | re.M)
    return line[1] if line else ""


def _plain(line: str) -> str:
    undated = re.sub(r"^\W*\d{4}-\d\d-\d\d", "", line[:200])
    return schema.text(_DECORATION.sub("", undated)).rstrip(".")


def _date(typed: str) -> datetime | None:
    with suppress(ValueError):
        return schema.moment(typed.strip("*_ "), 0)
    return None
