"""Engram databases."""

from collections.abc import Mapping
from dataclasses import replace

from cairn.interchange.arrival import Arrival, Audience, Deleted, Item, Reading
from cairn.interchange.importers.database import Database
from cairn.interchange.importers.rows import Row, converted, imported
from cairn.memory import schema
from cairn.memory.ids import derived_id
from cairn.memory.record import Kind, Status

_KINDS = {
    **dict.fromkeys(("decision", "architecture", "config"), Kind.DECISION),
    **dict.fromkeys(("pattern", "convention"), Kind.CONVENTION),
    **dict.fromkeys(("discovery", "bugfix", "gotcha"), Kind.GOTCHA),
    "preference": Kind.PREFERENCE,
    "session_summary": Kind.RECAP,
}


def read(database: Database) -> Reading:
    ids = {row.text("sync_id"): _id(row) for row in database.rows("observations") if row.text("sync_id")}
    return converted(database.rows("observations"), _name, lambda row: _item(row, ids))


def _item(row: Row, ids: Mapping[str, str]) -> Item:
    if row.text("deleted_at"):
        return Deleted(_name(row), _id(row))
    successor = row.text("superseded_by_sync_id")
    record = imported(
        _name(row),
        id=_id(row),
        title=row.text("title"),
        kind=_KINDS.get(row.text("type").lower(), Kind.FACT),
        topic=schema.topic(row.text("topic_key")),
        key=row.text("topic_key"),
        status=Status.SUPERSEDED if successor else Status.ACTIVE,
        superseded_by=(ids[successor],) if successor in ids else (),
        created=row.time("created_at"),
        body=row.body("content") or row.text("title"),
    )
    if row.text("scope").lower() not in ("", "project"):
        # A key there is per project. Here a personal answer would outrank every project's own.
        key = record.key and "/".join(filter(None, [row.text("project"), record.key]))
        return Arrival(replace(record, key=key), Audience.PERSONAL)
    return Arrival(
        record, Audience.PRIVATE if record.kind is Kind.RECAP else Audience.SHARED, row.text("project")
    )


def _name(row: Row) -> str:
    return f"engram:{row.text('sync_id') or row.text('id')}"


def _id(row: Row) -> str:
    # A row number is only unique in one database.
    return derived_id(_name(row), "" if row.text("sync_id") else row.text("created_at"))
