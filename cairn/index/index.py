"""One store's index: a snapshot on disk that processes share, and a delta in memory that makes it current."""

import math
import shutil
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from cairn import disk
from cairn.errors import Busy, Unavailable
from cairn.index import analyzer, vector_cache
from cairn.index.embedder import Embedder
from cairn.index.embedding import Floats
from cairn.index.keywords import Keywords
from cairn.index.meanings import Meanings
from cairn.index.passages import passages
from cairn.index.snapshot import Documents, Passages, Snapshot

Progress = Callable[[int, int], None]

FORMAT = "index-1"
"""Change it with the analyzer, the passages, the snapshot's layout or the text that a revision is given."""

LOCK_SECONDS = 600.0
SMALL_DELTA = 100
MOST_ABSORBED_BY_A_SEARCH = 20_000


class Index:
    """Answers the same whatever is on disk: anything there may be stale, damaged or gone. Not thread-safe."""

    keywords: Keywords
    meanings: Meanings | None

    def __init__(
        self,
        folder: Path,
        vectors: Path,
        embedder: Embedder | None,
        text_of: Callable[[str], str],
        database: vector_cache.Database | None = None,
    ) -> None:
        self.embedder = embedder
        self._folder = folder / FORMAT
        self._file = self._folder / "snapshot.zip"
        self._whoosh = self._folder / "whoosh"
        self._mark = self._folder / "wanted"
        self._settled = False
        self._cache = vector_cache.VectorCache(vectors, embedder.name if embedder else "", database)
        self.text_of = text_of
        self._stamp = disk.stamp(self._file)
        self._adopt(Snapshot.read(self._file))

    @property
    def backlog(self) -> int:
        """How many documents lack vectors."""
        return len(self.meanings.missing) if self.meanings else 0

    @property
    def unabsorbed(self) -> int:
        """How many documents are in the delta."""
        return self.keywords.unabsorbed

    def sync(self, revisions: Mapping[str, str]) -> None:
        """Make these the live documents."""
        held = self.keywords.revisions
        changed = {path: revision for path, revision in revisions.items() if held.get(path) != revision}
        self._apply(changed, held.keys() - revisions.keys())
        if self.meanings:
            self.meanings.collect(list(self.meanings.missing))

    def update(self, changed: Mapping[str, str], removed: Iterable[str]) -> None:
        """Take in new, changed and removed documents, at a cost that does not depend on the rest."""
        held = self.keywords.revisions
        rows = self._apply({path: new for path, new in changed.items() if held.get(path) != new}, removed)
        if self.meanings:
            self.meanings.collect(rows)

    def reload(self) -> None:
        """Move to the snapshot that another process wrote, if there is one."""
        stamp = disk.stamp(self._file)
        if stamp and stamp != self._stamp:
            self._stamp = stamp
            self._rebase(Snapshot.read(self._file))

    def embed(self, seconds: float | None, progress: Progress | None = None) -> bool:
        """Embed what lacks vectors, for about that long. False if the embedder is failing.

        With no time limit it returns only when nothing is missing, or raises `Unavailable`.
        """
        self._share(everything=seconds is None)
        if not self.meanings or not (total := self.backlog):
            return True
        embedder = self.meanings.embedder
        deadline = time.monotonic() + (math.inf if seconds is None else seconds)
        if seconds is not None and not embedder.ready(seconds):
            return embedder.failure is None
        try:
            count = 2
            while self.backlog and (started := time.monotonic()) < deadline:
                self.meanings.advance(count)
                self._share()
                if progress:
                    progress(total - self.backlog, total)
                now = time.monotonic()
                count = min(2 * count, 64) if deadline - now > 4 * (now - started) else 2
        except Unavailable:
            if seconds is None:
                raise
            return False
        return True

    def absorb(self, progress: Progress | None = None) -> None:
        """Write the delta into Whoosh and a new snapshot. A cache that cannot be written stays as it is."""
        with suppress(OSError), self._locked(LOCK_SECONDS):
            self._absorb(None, progress)

    def settle(self) -> None:
        """Absorb, if processes keep starting with a large delta and no other is absorbing it.

        The first to meet one only leaves a mark, since a clone made for one job is never asked again. Each
        process decides once: a delta costs time when it is read in, and next to none after that.
        """
        settled, self._settled = self._settled, True
        loose = max(self.unabsorbed, self.meanings.unpacked if self.meanings else 0)
        if settled or loose <= max(SMALL_DELTA, len(self.keywords.rows) // 50):
            return
        with suppress(OSError, Busy), self._locked(0):
            if self._mark.exists():
                self._absorb(MOST_ABSORBED_BY_A_SEARCH, None)
            else:
                self._mark.touch()

    def purge(self, texts: Iterable[str]) -> None:
        """Clear texts that are no longer live from memory and every cache file, or raise `OSError`."""
        keys = {vector_cache.key_of(passage) for text in texts for passage in passages(text)}
        analyzer.clear_memo()
        self._cache.erase(keys)
        try:
            with self._locked(LOCK_SECONDS):
                self.reload()
                # Whoosh keeps a deleted document's terms until it merges, so it is left to be built again.
                self._delete_files()
                self._publish(replace(self.keywords.absorbed(), seal=""))
        except OSError:
            self._rebase(self._snapshot(self.keywords.absorbed()))
            if self._file.exists() or self._whoosh.exists():
                raise

    def vectors(self, paths: Sequence[str]) -> Floats:
        """A unit vector for each document; zeros for one that has none."""
        matrix = np.zeros((len(paths), self.meanings.width if self.meanings else 0), np.float32)
        for vector, path in zip(matrix, paths, strict=True):
            if self.meanings and path in self.keywords.rows:
                vector[:] = self.meanings.mean(self.keywords.rows[path])
        return matrix

    def close(self) -> None:
        """Let go of the vector cache's file."""
        self._cache.close()

    def _apply(self, changed: Mapping[str, str], removed: Iterable[str]) -> list[int]:
        for path in (*removed, *changed):
            if path in self.keywords.rows:
                row = self.keywords.remove(path)
                if self.meanings:
                    self.meanings.missing.pop(row, None)
        rows = []
        for path, revision in changed.items():
            rows.append(self.keywords.add(path, revision, self._terms_of(path)))
            if self.meanings:
                self.meanings.add(rows[-1])
        return rows

    def _terms_of(self, path: str) -> list[str]:
        return analyzer.terms(self.text_of(path))

    def _adopt(self, snapshot: Snapshot) -> None:
        self.keywords = Keywords(snapshot.documents)
        self.meanings = None
        if self.embedder:
            paths, text_of = self.keywords.paths, self.text_of
            self.meanings = Meanings(
                self.embedder, self._cache, lambda row: text_of(paths[row]), len(paths), snapshot.passages
            )
        self._shared = len(self.meanings.keys) if self.meanings and self._cache.database else 0

    def _share(self, *, everything: bool = False) -> None:
        """Only documents' vectors go to the database: a text that was merely compared may be private."""
        if self.meanings and self._cache.database:
            held, size = self.meanings.keys, vector_cache.KEY_BYTES
            starts = range(0 if everything else self._shared, len(held), size)
            if self._cache.share([bytes(held[start : start + size]) for start in starts]):
                self._shared = len(held)

    def _rebase(self, snapshot: Snapshot) -> None:
        live = self.keywords.revisions
        self._adopt(snapshot)
        self.sync(live)

    def _locked(self, seconds: float) -> AbstractContextManager[None]:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return disk.locked(self._folder / "lock", seconds)

    def _absorb(self, most: int | None, progress: Progress | None) -> None:
        self.reload()
        documents = self.keywords.packed
        if self.unabsorbed or len(documents.paths) != len(self.keywords.rows):
            try:
                documents = self._invert(most, progress)
            except OSError:
                raise
            except Exception:  # Whoosh's files changed under it, and it raises whatever they lead it to.
                self._delete_files()
                documents = self._invert(most, progress)
        elif self._stamp == disk.stamp(self._file) and not (self.meanings and self.meanings.unpacked):
            return
        self._publish(documents)
        if not self.unabsorbed:
            self._mark.unlink(missing_ok=True)

    def _invert(self, most: int | None, progress: Progress | None) -> Documents:
        from cairn.index import inverted

        keywords, packed = self.keywords, self.keywords.packed
        intact = packed.seal == inverted.seal_of(self._whoosh)
        kept = {path for path, row in keywords.rows.items() if row < len(packed.paths)}
        added = [path for path in keywords.rows if path not in kept][:most]
        if not intact:
            kept, added = set(), [*sorted(kept), *added]
        paths, postings = inverted.write(self._whoosh, kept, _reporting(added, progress), self._terms_of)
        revisions = [keywords.revisions[path] for path in paths]
        lengths = keywords.lengths[[keywords.rows[path] for path in paths]]
        return Documents(paths, revisions, lengths, postings, inverted.seal_of(self._whoosh))

    def _snapshot(self, documents: Documents) -> Snapshot:
        rows = np.array([self.keywords.rows[path] for path in documents.paths], np.int32)
        return Snapshot(documents, self.meanings.packed(rows) if self.meanings else Passages())

    def _publish(self, documents: Documents) -> None:
        snapshot = self._snapshot(documents)
        snapshot.write(self._file)
        self._stamp = disk.stamp(self._file)
        self._rebase(snapshot)

    def _delete_files(self) -> None:
        if self._whoosh.exists():
            shutil.rmtree(self._whoosh)
        for file in (self._file, *self._folder.glob(".*.tmp")):
            file.unlink(missing_ok=True)


def _reporting(paths: Sequence[str], progress: Progress | None) -> Iterable[str]:
    for done, path in enumerate(paths, 1):
        yield path
        if progress:
            progress(done, len(paths))
