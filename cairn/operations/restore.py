"""Undoing: a supersession, an archive, an edit, or the loss of files that were never committed."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from cairn.documents import revision_of
from cairn.errors import InvalidInput, NotFound
from cairn.git.history import ever_committed
from cairn.memory.record import Record, Status
from cairn.operations.amend import amend
from cairn.operations.batch import Batch, writing
from cairn.operations.history import versions_of
from cairn.operations.serve import served
from cairn.results import Listing, Memory, listing
from cairn.vault.journal import Entry
from cairn.vault.session import Session
from cairn.vault.vault import Vault


def restore(session: Session, ref: str, *, revision: str | None = None) -> Memory:
    """Undo a supersession, an archive or the last edit, as a new change.

    `revision`, from `history`, names the version to go back to. A restored memory's successors are archived.
    """

    def change(batch: Batch, record: Record) -> Record:
        if revision or record.is_stub or batch.vault.lineage.is_active(record):
            record = batch.put(_earlier(batch, record, revision))
        return record if batch.vault.lineage.is_active(record) else _reactivated(batch, record)

    return amend(session, "restore", ref, None, change)


def restore_lost(session: Session) -> Listing[Memory]:
    """Bring back writes never committed, which `git clean`, a reset or a removed worktree took."""
    vault = session.vault
    restored = []
    with writing(session, vault, "restore") as batch:
        committed = ever_committed(vault.repository, vault.prefix) if vault.repository else {}
        written = list(_written(vault))
        elsewhere = _changed_and_committed(written, committed)
        for entries in written:
            last = entries[0]
            if last.action == "forget" and not all(r.is_stub for r in vault.catalog.by_id.of(last.id)):
                session.notice(f"git has brought back what was forgotten; run `cairn forget {last.id}` again")
            if last.after is None or last.revision in committed or _in_a_worktree(vault, last):
                continue
            present = list(vault.catalog.by_id.of(last.id))
            earlier = {revision_of(entry.before) for entry in entries if entry.before is not None}
            # A file that has moved on since, by hand or by a pull, is newer than what the journal has.
            if all(record.revision in earlier - {last.revision} and not record.is_stub for record in present):
                if not present and (vault.catalog.revision(last.path) or last.path in elsewhere):
                    continue
                restored.append(batch.put_bytes(last.path, last.after))
                for record in present:
                    if record.path != last.path:
                        batch.delete(record.path)
    return listing([served(session, vault, record) for record in restored])


def _earlier(batch: Batch, record: Record, revision: str | None) -> Record:
    for kept in versions_of(batch.session, batch.vault, record)[0 if revision else 1 :]:
        with suppress(InvalidInput):
            old = batch.vault.parse(kept.data, record.path)
            # Supersession joins two files, so going back in one must leave it as it is now.
            links = {"supersedes": record.supersedes, "superseded_by": record.superseded_by}
            wanted = replace(old, id=record.id, revision=record.revision, **links)  # type: ignore[arg-type]
            if not (revision or record.is_stub):  # An archive that was undone is no edit to go back to.
                wanted = replace(wanted, status=record.status, archived=record.archived)
            if not old.is_stub and (old.revision.startswith(revision) if revision else wanted != record):
                return wanted
    missing = f"version {revision}" if revision else "earlier version"
    raise NotFound(f"{record.id} has no {missing}", f"`cairn history {record.id}` lists its versions")


def _reactivated(batch: Batch, record: Record) -> Record:
    """The order keeps an answer active at every step: the old one comes back before the new ones go."""
    lineage, records = batch.vault.lineage, batch.vault.catalog.records
    holders = [r for r in batch.vault.catalog.by_key.of(record.key) if r.scope == record.scope]
    displaced = [r for r in [*lineage.heads(record), *holders] if lineage.is_active(r)]
    expires = record.expires if record.expires and record.expires > lineage.today else None
    record = batch.put(
        replace(record, status=Status.ACTIVE, archived=None, expires=expires, superseded_by=())
    )
    for new in lineage.claimants(record):
        claims = tuple(claim for claim in new.supersedes if claim.partition("@")[0] != record.id)
        batch.put(replace(new, supersedes=claims))
    for path in dict.fromkeys(rival.path for rival in displaced):
        archived = batch.put(records[path].as_archived(lineage.today))
        batch.session.notice(f"{archived.id} stood in its place, and is now archived")
    return records[record.path]


def _written(vault: Vault) -> Iterator[list[Entry]]:
    """Each memory's journal entries, newest first, without the deletion that is half of a move."""
    by_id: dict[str, list[Entry]] = {}
    for entry in vault.journal.entries():
        by_id.setdefault(entry.id, []).append(entry)
    for entries in by_id.values():
        yield sorted(entries, key=lambda entry: (entry.time, entry.after is not None), reverse=True)


def _changed_and_committed(written: list[list[Entry]], committed: dict[str, str]) -> set[str]:
    """Files made here that git has in a version that the journal never saw, as after a formatter's hook."""
    entries = [entry for own in written for entry in own]
    seen = {e.revision for e in entries} | {revision_of(e.before) for e in entries if e.before is not None}
    made = {entry.path for entry in entries if entry.before is None}
    return made & {path for revision, path in committed.items() if revision not in seen}


def _in_a_worktree(vault: Vault, entry: Entry) -> bool:
    """Worktrees share a journal, and another one's uncommitted memories are not lost."""
    trees = vault.repository.worktrees() if vault.repository else []
    files = (
        tree / vault.prefix / entry.path for tree in trees if tree / vault.prefix != vault.root / "memories"
    )
    return any(file.is_file() and revision_of(file.read_bytes()) == entry.revision for file in files)
