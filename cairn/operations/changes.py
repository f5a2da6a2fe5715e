"""What the step from one variant of a store to another does to what agents believe."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum

from cairn.interchange import stamp
from cairn.memory import schema, secrets, words
from cairn.memory.record import Anchor, Record, Source, Status
from cairn.memory.words import Piece
from cairn.operations.problems import Inspection, Problem
from cairn.operations.recall import EMBED_SECONDS
from cairn.results import Neighbour, plain
from cairn.vault.session import Session
from cairn.vault.variant import Variant
from cairn.vault.vault import indexed_text

MOST_COMPARED = 200
_NEIGHBOURS = 3
# These are the change itself, or are shown in another way.
_IMPLIED = frozenset({"id", "status", "archived", "superseded_by", "text_hash"})


class Verb(StrEnum):
    ADDED = "added"
    EDITED = "edited"
    SUPERSEDED = "superseded"
    RESTORED = "restored"
    ARCHIVED = "archived"
    FORGOTTEN = "forgotten"
    REMOVED = "removed"
    """Left as a stub by `gc`."""
    DELETED = "deleted"
    UNREADABLE = "unreadable"


@dataclass(frozen=True)
class FieldChange:
    name: str
    before: str
    after: str


@dataclass(frozen=True)
class Change:
    """Secrets are masked, even waived ones, and a forgotten memory has neither title nor text."""

    change: Verb
    id: str
    path: str
    """Relative to the repository."""
    kind: str = ""
    title: str = ""
    body: str = ""
    words: tuple[Piece, ...] = ()
    """How the body was reworded, if it was."""
    fields: tuple[FieldChange, ...] = ()
    superseded_by: tuple[str, ...] = ()
    similar: tuple[Neighbour, ...] = ()
    """Other memories that it may repeat or contradict."""
    flags: tuple[Problem, ...] = ()


def compare(session: Session, before: Variant, after: Variant) -> tuple[Change, ...]:
    """Each memory that differs, in the order of `Verb`, with what a successor replaces right behind it."""
    paths = before.differences(after)
    touched = [
        store.catalog.records[p] for store in (before, after) for p in paths if p in store.catalog.records
    ]
    # A successor that comes or goes changes the standing of a file that may not have changed.
    ids = {name for record in touched for name in (record.id, *record.replaced_ids)}
    pairs = [pair for name in ids for pair in _versions(before, after, name)]
    changes = [change for old, new in pairs if (change := _change(before, after, old, new))]
    changes += [_unreadable(after, path) for path in paths if path in after.catalog.malformed]
    return tuple(_with_neighbours(session, after, _ordered(changes)))


def _versions(before: Variant, after: Variant, name: str) -> list[tuple[Record | None, Record | None]]:
    olds, news = ({r.path: r for r in store.catalog.by_id.of(name)} for store in (before, after))
    if len(olds) == len(news) == 1:
        return [(*olds.values(), *news.values())]  # type: ignore[list-item]
    forgotten = any(new.status is Status.FORGOTTEN for new in news.values())
    paths = news.keys() | (() if forgotten else olds.keys() - after.catalog.malformed.keys())
    return [(olds.get(path), news.get(path)) for path in paths]


def _change(before: Variant, after: Variant, old: Record | None, new: Record | None) -> Change | None:
    verb = _verb(before.lineage.status(old) if old else None, after.lineage.status(new) if new else None)
    record = new or old
    if record is None or (verb is Verb.EDITED and old == new):
        return None
    flags = _flags(after, new.path) if new and new != old else ()
    change = Change(verb, record.id, after.vault.prefix + record.path, flags=flags)
    if record.status is Status.FORGOTTEN:
        return change
    was = _masked(old) if old and not old.is_stub else None
    now = _masked(new) if new and not new.is_stub else None
    shown = now or was
    if shown is None or after.lineage.forgotten_as(record.body):
        return change
    reworded = was and now and was.body != now.body and not after.lineage.forgotten_as(was.body)
    return replace(
        change,
        kind=shown.kind.value,
        title=shown.label,
        body=shown.body,
        words=words.compare(was.body, shown.body) if was and reworded else (),
        fields=tuple(_fields(was, now)) if now else (),
        superseded_by=tuple(r.id for r in after.lineage.successors(record))
        if verb is Verb.SUPERSEDED
        else (),
    )


def _verb(was: Status | None, now: Status | None) -> Verb:
    if now is None:
        return Verb.DELETED
    if now is was:
        return Verb.EDITED
    if now is Status.ACTIVE:
        return Verb.RESTORED if was else Verb.ADDED
    return Verb(now.value)


def _masked(record: Record) -> Record:
    return secrets.masked(replace(record, allowed_secrets=()))


def _fields(old: Record | None, new: Record) -> Iterator[FieldChange]:
    was, now = _header(old or Record(created=new.created, kind=new.kind)), _header(new)
    for name in was | now:
        if was.get(name) != now.get(name):
            yield FieldChange(name, was.get(name, ""), now.get(name, ""))
    if old and old.anchors != new.anchors and was.get("anchors") == now.get("anchors"):
        yield FieldChange("anchors", "", f"{now['anchors']} (verified against new code)")
    if old and old.path != new.path:
        yield FieldChange("path", old.path, new.path)


def _header(record: Record) -> dict[str, str]:
    values = {name: getattr(record, name) for name in schema.HEADER if name not in _IMPLIED}
    given = {name: value for name, value in values.items() if value != getattr(Record, name)}
    if record.supersedes:
        given["supersedes"] = record.replaced_ids
    extra = {f"meta.{key}": value for key, value in record.meta.items() if key != stamp.KEY}
    return {name: _spelt(value) for name, value in (given | extra).items()}


def _spelt(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_spelt, value))
    if isinstance(value, Source):
        return f"{value.ref} ({value.excerpt})" if value.excerpt else value.ref
    return value.target if isinstance(value, Anchor) else str(plain(value))


def _flags(store: Variant, path: str) -> tuple[Problem, ...]:
    inspection = Inspection(store, path)
    return (*inspection.faults(), *inspection.suspicions())


def _unreadable(store: Variant, path: str) -> Change:
    return Change(Verb.UNREADABLE, "", store.vault.prefix + path, flags=_flags(store, path))


def _ordered(changes: list[Change]) -> list[Change]:
    places = {change.id: (list(Verb).index(change.change), change.path) for change in changes}

    def place(change: Change) -> tuple[tuple[int, str], bool, str]:
        leader = next((name for name in change.superseded_by if name in places), change.id)
        return places[leader], leader != change.id, change.path

    return sorted(changes, key=place)


def _with_neighbours(session: Session, store: Variant, changes: list[Change]) -> Iterator[Change]:
    compared = 0
    for change in changes:
        record = store.catalog.records.get(change.path.removeprefix(store.vault.prefix))
        is_news = change.body and (change.words or change.change in (Verb.ADDED, Verb.RESTORED))
        if record and is_news and store.lineage.is_active(record):
            compared += 1
            if compared <= MOST_COMPARED:
                change = replace(change, similar=_neighbours(session, store, record, first=compared == 1))
        yield change
    if compared > MOST_COMPARED:
        session.notice(f"only the first {MOST_COMPARED} new texts were compared with the other memories")


def _neighbours(session: Session, store: Variant, record: Record, *, first: bool) -> tuple[Neighbour, ...]:
    """From every scope, since a reviewer answers for all of them, and from this store alone."""
    from cairn.index import ranking

    records, index = store.catalog.records, store.vault.index

    def accept(_: int, path: str) -> bool:
        return path in records and records[path].id != record.id and store.lineage.is_active(records[path])

    close = ranking.similar([index], indexed_text(record), accept, _NEIGHBOURS, wait=EMBED_SECONDS * first)
    if first and index.backlog:
        session.notice(f"{index.backlog:,} memories were compared by their words only; run `cairn reindex`")
    others = ((_masked(records[near.path]), round(near.score, 3)) for near in close)
    return tuple(Neighbour(other.id, other.label, session.name_of(store.vault), n) for other, n in others)
