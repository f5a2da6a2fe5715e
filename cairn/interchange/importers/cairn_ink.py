"""Cairn.ink databases."""

from collections import defaultdict

from cairn.interchange.arrival import Arrival, Audience, Deleted, Item, Reading
from cairn.interchange.importers.database import Database
from cairn.interchange.importers.rows import Row, converted, imported
from cairn.memory.ids import derived_id, slug
from cairn.memory.record import Kind, Source, Status

_KINDS = {"preference": Kind.PREFERENCE, "decision": Kind.DECISION, "instruction": Kind.CONVENTION}
_MAX_RECEIPTS = 20
"""Each repeat adds a receipt there, and a header here has a size limit."""


def read(database: Database) -> Reading:
    topics, receipts = _topics(database), _receipts(database)
    successors = {
        row.text("previous_memory_id"): _id(row.text("replacement_memory_id"))
        for row in database.rows("memory_supersessions")
    }

    def item(row: Row) -> Item:
        key = row.text("id")
        if row.flag("deleted"):
            return Deleted(_name(row), _id(key))
        status = _status(row)
        record = imported(
            _name(row),
            *receipts.pop(key, [])[:_MAX_RECEIPTS],
            id=_id(key),
            kind=_KINDS.get(row.text("kind"), Kind.FACT),
            topic=topics.get(key, ""),
            status=status,
            superseded_by=(successors[key],) if status is Status.SUPERSEDED and key in successors else (),
            author=row.text("owner_id"),
            created=row.time("created_at"),
            meta=row.kept("confidence")
            | ({"source_status": "awaiting review"} if status is Status.ARCHIVED else {}),
            body=row.body("content"),
        )
        if row.text("scope") != "project":
            return Arrival(record, Audience.PERSONAL)
        return Arrival(record, Audience.SHARED, row.text("project_id"))

    return converted(database.rows("memories"), _name, item)


def _status(row: Row) -> Status:
    if row.text("currentness") == "historical":
        return Status.SUPERSEDED
    return Status.ARCHIVED if row.text("review_state") == "awaiting" else Status.ACTIVE


def _receipts(database: Database) -> dict[str, list[Source]]:
    receipts = defaultdict(list)
    for row in database.rows("receipts"):
        ref = f"{row.text('client')}:{row.text('session_id')}/{row.text('event_id')}"
        receipts[row.text("memory_id")].append(Source(ref, row.text("excerpt")))
    return receipts


def _topics(database: Database) -> dict[str, str]:
    """Each memory's place in the two-level map of content; the first, where it has several."""
    titles = {row.text("id"): slug(row.text("title")) for row in database.rows("mocs")}
    parents = {row.text("child_id"): row.text("parent_id") for row in database.rows("moc_edges")}
    topics: dict[str, str] = {}
    for row in database.rows("moc_memory_refs"):
        group = row.text("moc_id")
        path = [titles.get(parents.get(group, "")), titles.get(group)]
        topics.setdefault(row.text("memory_id"), "/".join(filter(None, path)))
    return topics


def _name(row: Row) -> str:
    return f"cairn-ink:{row.text('id')}"


def _id(key: str) -> str:
    return derived_id("cairn-ink", key)
