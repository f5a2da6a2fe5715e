"""Cairntir: its database, portable v1 lines and v2 bundles. One drawer gets one id from all three."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from cairn.errors import InvalidInput
from cairn.interchange import jsonfiles, signing
from cairn.interchange.arrival import Arrival, Audience, Notice, Reading
from cairn.interchange.importers.database import Database
from cairn.interchange.importers.rows import Row, converted, imported
from cairn.memory import schema
from cairn.memory.ids import derived_id
from cairn.memory.record import Anchor, Kind, Layer, Source

# Metadata that has a field of its own here, or is a drawer number that means nothing here.
_TRANSLATED = frozenset({
    "anchors", "open_question", "settles", "success", "kind", "evidence_drawer_ids",
    "counterexample_drawer_ids", "discovery_title", "discovery_state", "discovery_summary",
})  # fmt: skip
_NO_LINKS = Notice(
    "portable v1 records neither visibility nor what a drawer superseded, so all were taken as private "
    "and current; import cairntir.db or a v2 bundle to get both"
)


def read_database(database: Database) -> Reading:
    ids = {row.text("id"): _id(row) for row in database.rows("drawers")}
    return converted(database.rows("drawers"), _name, lambda row: _arrival(row, ids))


def read_portable(path: Path, key: bytes | None) -> Reading:
    signed = False

    def drawers() -> Iterator[Row]:
        nonlocal signed
        for number, line in jsonfiles.lines(path):
            where = f"{path} line {number}"
            _check_version(where, line.get("format_version"), 1)
            if line.get("content_hash") != signing.digest([signing.canonical(line.get("drawer"))]):
                raise jsonfiles.damaged(where, "was changed: the drawer does not match its hash")
            if key:
                covered = [line["content_hash"].encode(), signing.canonical(line.get("provenance"))]
                signing.verify(where, line.get("signature"), covered, key)
            signed |= bool(line.get("signature"))
            yield Row.of(line.get("drawer"))

    yield from converted(drawers(), _name, lambda row: replace(_arrival(row, {}), lossy=True))
    yield _NO_LINKS
    if signed and not key:
        yield signing.UNCHECKED


def read_bundle(path: Path, key: bytes | None) -> Reading:
    _check_version(path, next(jsonfiles.values(path, "format_version"), None), 2)
    ids = _checked_ids(path, key)

    def drawer(record: Row) -> Row:
        # Drawer numbers are per source store, and a bundle may hold drawers of several.
        targets = {
            reference.text("source_target_id"): ids.get(reference.text("target_identity"))
            for reference in map(Row.of, record.items("references"))
        }
        return Row(
            {**Row.of(record.values.get("drawer")).values, **record.kept("provenance"), "targets": targets}
        )

    drawers = map(drawer, map(Row.of, jsonfiles.values(path, "records.item")))
    yield from converted(drawers, _name, lambda row: _arrival(row, row.values["targets"]))
    if not key and next(jsonfiles.values(path, "signature"), None):
        yield signing.UNCHECKED


def _checked_ids(path: Path, key: bytes | None) -> dict[str, str]:
    """Our id for each identity in a bundle whose hash, and signature if there is a key, are right."""
    ids, records = {}, []
    for record in map(Row.of, jsonfiles.values(path, "records.item")):
        ids[record.text("identity")] = _id(Row.of(record.values.get("drawer")))
        records.append((record.text("identity"), signing.canonical(record.values)))
    listed = [piece for _, record in sorted(records) for piece in (b",", record)][1:]
    covered = [b'{"format_version":2,"records":[', *listed, b"]}"]
    if next(jsonfiles.values(path, "bundle_hash"), None) != signing.digest(covered):
        raise jsonfiles.damaged(path, "was changed: its records do not match its hash")
    if key:
        signing.verify(path, next(jsonfiles.values(path, "signature"), None), covered, key)
    return ids


def _check_version(where: object, version: object, expected: int) -> None:
    if version != expected:
        raise InvalidInput(
            f"{where} is not in a format version that Cairn reads", "import cairntir.db instead"
        )


def _arrival(drawer: Row, ids: Mapping[str, str]) -> Arrival:
    metadata, provenance = drawer.part("metadata"), drawer.part("provenance")

    def linked(numbers: Iterable[object]) -> tuple[str, ...]:
        return tuple(filter(None, (ids.get(str(number)) for number in numbers)))

    session = provenance.text("session_id")
    record = imported(
        _name(drawer),
        *([Source(f"{provenance.text('host')}:{session}")] if session else []),
        id=_id(drawer),
        title=metadata.text("discovery_title"),
        kind=_kind(drawer, metadata),
        topic=schema.topic(drawer.text("room")),
        layer=next((layer for layer in Layer if layer == drawer.text("layer")), Layer.ON_DEMAND),
        supersedes=linked(drawer.items("supersedes_id")),
        links=linked(metadata.items("evidence_drawer_ids") + metadata.items("counterexample_drawer_ids")),
        anchors=tuple(_anchors(metadata)),
        expires=provenance.day("valid_until"),
        author=provenance.text("client_name") or provenance.text("host"),
        created=drawer.time("created_at"),
        meta=_meta(drawer, metadata),
        body=drawer.body("content"),
    )
    shared = provenance.text("visibility") in ("project", "portable") and provenance.text("sensitivity") in (
        "",
        "normal",
    )
    return Arrival(record, Audience.SHARED if shared else Audience.PRIVATE, drawer.text("wing"))


def _kind(drawer: Row, metadata: Row) -> Kind:
    if metadata.text("discovery_state"):
        return Kind.DISCOVERY
    if drawer.text("observed_outcome"):
        return Kind.OBSERVATION
    if drawer.text("predicted_outcome"):
        return Kind.PREDICTION
    return Kind.QUESTION if metadata.flag("open_question") else Kind.FACT


def _anchors(metadata: Row) -> Iterator[Anchor]:
    for anchor in (
        Row({"path": item}) if isinstance(item, str) else Row.of(item) for item in metadata.items("anchors")
    ):
        if path := anchor.text("path").replace("\\", "/"):
            yield Anchor("::".join(filter(None, [path, anchor.text("symbol")])))


def _meta(drawer: Row, metadata: Row) -> dict[str, Any]:
    learning = {
        "claim": drawer.text("claim"),
        "expected": drawer.text("predicted_outcome"),
        "observed": drawer.text("observed_outcome"),
        "surprise": drawer.text("delta"),
        "held": metadata.text("success").lower(),
        "stage": metadata.text("discovery_state"),
        "cairntir": metadata.kept(*(name for name in metadata.values if name not in _TRANSLATED)),
    }
    return Row(learning).kept(*learning)


def _name(drawer: Row) -> str:
    return f"cairntir:{drawer.text('wing')}/{drawer.text('room')}/{_created(drawer)}"


def _id(drawer: Row) -> str:
    # Only what every format has. Drawers are never edited, so the text is part of their identity.
    return derived_id("cairntir", _name(drawer), ascii(drawer.values.get("content")))


def _created(drawer: Row) -> str:
    with suppress(ValueError):
        return f"{schema.moment(drawer.text('created_at'), 0):%Y-%m-%dT%H:%M:%S.%fZ}"
    return drawer.text("created_at")
