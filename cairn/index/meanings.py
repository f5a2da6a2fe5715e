"""The vectors of a store's passages in memory, and the work of getting those that are missing."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import filterfalse, islice

import numpy as np

from cairn.errors import Unavailable
from cairn.index.embedder import Embedder
from cairn.index.embedding import Embedding, Floats, Ints, pack, unit, unpack
from cairn.index.growing import Growing
from cairn.index.passages import passages
from cairn.index.sketches import Sketches
from cairn.index.snapshot import Passages
from cairn.index.vector_cache import KEY_BYTES, VectorCache, key_of

_ROWS_A_LOOKUP = 500


class Meanings:
    """A row has vectors for all of its passages, which lie side by side in one matrix, or for none."""

    def __init__(
        self,
        embedder: Embedder,
        cache: VectorCache,
        text_of: Callable[[int], str],
        rows: int,
        packed: Passages,
    ) -> None:
        if packed.embedder != embedder.name:
            packed = Passages(sizes=np.zeros(rows, np.int32))
        self.embedder = embedder
        self.missing = dict.fromkeys(np.flatnonzero(packed.sizes == 0).tolist())
        self.unpacked = 0
        """How many rows got their vectors since the snapshot."""
        self._cache = cache
        self._text_of = text_of
        self._sizes = Growing(np.int32, packed.sizes)
        self._firsts = Growing(np.int32, np.cumsum(packed.sizes) - packed.sizes)
        self._owners = Growing(np.int32, np.repeat(np.arange(rows), packed.sizes))
        self.keys = bytearray(packed.keys)
        self._components = Growing(np.float32)
        unpack(packed.vectors, out=self._components.reserve(len(packed.vectors) // 2))
        self._sketches = Sketches()
        # A long document takes several calls of `advance`, which hands its work on in these.
        self._begun: dict[int, dict[bytes, str]] = {}
        self._gathered: dict[bytes, Floats] = {}

    @property
    def width(self) -> int:
        """The number of components in a vector; 0 while there is none."""
        return len(self._components.array) // max(len(self._owners.array), 1)

    def add(self, row: int) -> None:
        """Note the next row, which lacks vectors as yet."""
        self._sizes.reserve(1)[0] = self._firsts.reserve(1)[0] = 0
        self.missing[row] = None

    def collect(self, rows: Sequence[int]) -> None:
        """Take from the cache the vectors that it has for some missing rows."""
        for start in range(0, len(rows), _ROWS_A_LOOKUP):
            batch = {row: self._passages(row) for row in rows[start : start + _ROWS_A_LOOKUP]}
            self._attach(batch, self._cache.vectors([key for keys in batch.values() for key in keys]))

    def advance(self, count: int) -> None:
        """Get up to `count` more passages of the newest missing rows, from the cache or else the model."""
        batch: dict[int, dict[bytes, str]] = {}
        texts: dict[bytes, str] = {}
        for row in reversed(self.missing):
            batch[row] = self._begun.get(row) or self._passages(row)
            texts |= batch[row]
            if len(texts) >= count:
                break
        known = {key: vector for key, vector in self._gathered.items() if key in texts}
        known |= self.vectors_of(
            {key: texts[key] for key in islice(filterfalse(known.__contains__, texts), count)}
        )
        if not self._attach(batch, known):
            raise self._changed()
        self._begun, self._gathered = batch, known

    def vectors_of(self, texts: Mapping[bytes, str]) -> dict[bytes, Floats]:
        """The vectors of passages by key, embedding and caching those that are new."""
        found = self._cache.vectors(texts)
        fresh = self._embed({key: text for key, text in texts.items() if key not in found})
        return found | {key: embedding.vector for key, embedding in fresh.items()}

    def cosines(self, vector: Floats) -> Floats:
        """For each row, the cosine of its closest passage; minus infinity where it has no vectors."""
        return self._by_row(vector, lambda: self._matrix @ vector)

    def estimates(self, vector: Floats) -> Floats:
        """The same, judged by how many components agree in sign, from a thirty-second of the memory."""
        return self._by_row(vector, lambda: self._sketches.cosines(self._matrix, vector))

    def cosines_of(self, rows: Ints, vector: Floats) -> Floats:
        """The cosines of some rows that have vectors."""
        sizes = self._sizes.array[rows]
        return np.maximum.reduceat(self._matrix[self._positions(rows)] @ vector, np.cumsum(sizes) - sizes)

    def signs(self, rows: list[int], vector: Floats) -> list[bytes]:
        """For each row, the token signs of its passage closest to a vector, made again if they are lost."""
        spans = zip(rows, self._firsts.array[rows].tolist(), self._sizes.array[rows].tolist(), strict=True)
        keys = {
            row: self._key(
                first + (int(np.argmax(self._matrix[first : first + size] @ vector)) if size > 1 else 0)
            )
            for row, first, size in spans
        }
        found = self._cache.signs(keys.values())
        for row, key in keys.items():
            if key not in found and (text := self._passages(row).get(key)):
                found[key] = self._embed({key: text})[key].signs.tobytes()
        return [found.get(key, b"") for key in keys.values()]

    def mean(self, row: int) -> Floats:
        """One unit vector for all of a row; zeros if it has none."""
        return unit(self._matrix[self._span(row)].sum(axis=0))

    def packed(self, rows: Ints) -> Passages:
        """The passages of some rows, in that order, for a snapshot."""
        sizes = self._sizes.array[rows]
        order = self._positions(rows)
        keys = np.frombuffer(bytes(self.keys), np.uint8).reshape(-1, KEY_BYTES)[order]
        blocks = np.array_split(order, len(order) // 4096 + 1)  # So as not to copy the whole matrix.
        vectors = b"".join(pack(self._matrix[block]) for block in blocks)
        return Passages(self.embedder.name, sizes, keys.tobytes(), vectors)

    @property
    def _matrix(self) -> Floats:
        return self._components.array.reshape(len(self._owners.array), self.width)

    def _by_row(self, vector: Floats, by_passage: Callable[[], Floats]) -> Floats:
        best = np.full(len(self._sizes.array), -np.inf, np.float32)
        if self.width:
            if self.width != len(vector):
                raise self._changed()
            np.maximum.at(best, self._owners.array, by_passage())
        return best

    def _positions(self, rows: Ints) -> Ints:
        """Where in the matrix the passages of some rows are, row after row."""
        sizes = self._sizes.array[rows]
        offsets = np.repeat(self._firsts.array[rows] - (np.cumsum(sizes) - sizes), sizes)
        return np.asarray(offsets + np.arange(len(offsets)), np.int32)

    def _passages(self, row: int) -> dict[bytes, str]:
        return {key_of(passage): passage for passage in passages(self._text_of(row))}

    def _span(self, row: int) -> slice:
        first = int(self._firsts.array[row])
        return slice(first, first + int(self._sizes.array[row]))

    def _key(self, at: int) -> bytes:
        return bytes(self.keys[at * KEY_BYTES : (at + 1) * KEY_BYTES])

    def _embed(self, texts: Mapping[bytes, str]) -> dict[bytes, Embedding]:
        if not texts:
            return {}
        embeddings = dict(zip(texts, self.embedder.embed(list(texts.values())), strict=True))
        self._cache.put(embeddings)
        return embeddings

    def _attach(self, batch: Mapping[int, Collection[bytes]], known: Mapping[bytes, Floats]) -> bool:
        """Give vectors to the rows whose passages are all known. False if they do not fit the matrix."""
        if len({len(vector) for vector in known.values()} | {self.width} - {0}) > 1:
            return False
        for row, wanted in batch.items():
            if all(key in known for key in wanted):
                self._firsts.array[row], self._sizes.array[row] = len(self._owners.array), len(wanted)
                self._owners.reserve(len(wanted))[:] = row
                for key in wanted:
                    self._components.extend(known[key])
                    self.keys += key
                del self.missing[row]
                self.unpacked += 1
        return True

    def _changed(self) -> Unavailable:
        return Unavailable(
            f"{self.embedder.config.source} now gives vectors of another size",
            "give the new model another name in your config, or delete Cairn's cache folder",
        )
