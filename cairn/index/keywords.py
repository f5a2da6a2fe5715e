"""The live documents and their terms: those of a snapshot, less what has gone, plus the delta."""

from array import array
from collections import defaultdict
from functools import partial
from itertools import compress

import numpy as np

from cairn.index.embedding import Flags, Ints
from cairn.index.growing import Growing
from cairn.index.snapshot import Documents


class Keywords:
    """Each version of a document has a row. Rows past the snapshot's are the delta."""

    def __init__(self, packed: Documents) -> None:
        self.packed = packed
        self.paths = list(packed.paths)
        self.rows = dict(zip(packed.paths, range(len(packed.paths)), strict=True))
        self.revisions = dict(zip(packed.paths, packed.revisions, strict=True))
        self.total_length = int(packed.lengths.sum())
        self.unabsorbed = 0
        self._lengths = Growing(np.int32, packed.lengths)
        self._live = Growing(np.bool_, np.ones(len(packed.paths), np.bool_))
        self._delta: defaultdict[str, array[int]] = defaultdict(partial(array, "i"))

    @property
    def lengths(self) -> Ints:
        """The number of terms in each row."""
        return self._lengths.array

    @property
    def live(self) -> Flags:
        """Which rows are current."""
        return self._live.array

    def add(self, path: str, revision: str, terms: list[str]) -> int:
        """Put a document that is not live into the delta, and return its row."""
        row = len(self.paths)
        self.paths.append(path)
        self.rows[path], self.revisions[path] = row, revision
        self._lengths.reserve(1)[0] = len(terms)
        self._live.reserve(1)[0] = True
        self.total_length += len(terms)
        self.unabsorbed += 1
        for term in terms:
            self._delta[term].append(row)
        return row

    def remove(self, path: str) -> int:
        """Retire a live document, and return the row that it had."""
        row = self.rows.pop(path)
        del self.revisions[path]
        self.live[row] = False
        self.total_length -= int(self.lengths[row])
        self.unabsorbed -= row >= len(self.packed.paths)
        return row

    def postings(self, term: str) -> tuple[Ints, Ints]:
        """The live rows that hold a term, and how often each does."""
        rows, counts = self.packed.postings.of(term)
        if term in self._delta:
            recent, repeats = np.unique(np.array(self._delta[term]), return_counts=True)
            rows, counts = np.concatenate([rows, recent]), np.concatenate([counts, repeats], dtype=np.int32)
        if len(self.rows) == len(self.paths):
            return rows, counts
        live = self.live[rows]
        return rows[live], counts[live]

    def absorbed(self) -> Documents:
        """The snapshot's documents that are still live."""
        kept = self.live[: len(self.packed.paths)]
        if kept.all():
            return self.packed
        paths, revisions = (
            list(compress(column, kept)) for column in (self.packed.paths, self.packed.revisions)
        )
        return Documents(paths, revisions, self.packed.lengths[kept], self.packed.postings.only(kept))
