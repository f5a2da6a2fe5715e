"""Natural text for benchmarks: bug reports, code, conversation and the system's package changelogs."""

import gzip
import json
import os
import random
import re
from pathlib import Path

from cairn.memory.secrets import mask
from tests.support import ROOT

DATA = Path(os.environ.get("TEST_DATA", ROOT.parent / "shared" / "data"))
CHANGELOGS = Path("/usr/share/doc")
SHORTEST, LONGEST = 200, 500

# Who changed a package and when is not prose, and would make up a third of every note.
_BOOKKEEPING = re.compile(r"^(commit \w{40}|Author:|Date:|Merge:)|<\S+@\S+>|urgency=")


def notes(count, seed=0, data=None):
    """`count` distinct notes of 200 to 500 characters: the same ones for one seed on one machine."""
    chance = random.Random(seed)
    sources = [_corpus_words(file) for file in sorted(Path(data or DATA).glob("retrieval/*/corpus.jsonl"))]
    sources += [_changelog_words(file) for file in sorted(CHANGELOGS.glob("*/changelog*.gz"))]
    chance.shuffle(sources)
    streams = [_cut(words, chance) for words in _distinct(sources)]
    found = {}
    while streams and len(found) < count:
        stream = streams.pop(0)
        if note := next(stream, None):
            if len(note) <= LONGEST and mask(note) == note:  # A save refuses what looks like a secret.
                found[note] = None
            streams.append(stream)
    if len(found) < count:
        raise SystemExit(f"this machine has text for only {len(found):,} notes")
    return chance.sample(list(found), count)


def read_jsonl(file):
    """The records of a JSON Lines file."""
    with file.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def _corpus_words(file):
    for record in read_jsonl(file):
        yield from f"{record['title']} {record['text']}".split()


def _changelog_words(file):
    if file.exists():  # Some are dangling links.
        for line in gzip.decompress(file.read_bytes()).decode(errors="ignore").splitlines():
            if not _BOOKKEEPING.search(line):
                yield from (word for word in line.split() if len(word) < 100 and word.isprintable())


def _distinct(sources):
    """Packages built from one source ship the same changelog: keep one, known by its opening words."""
    return {tuple(next(words, "") for _ in range(30)): words for words in sources}.values()


def _cut(words, chance):
    note, length = "", SHORTEST
    for word in words:
        note = f"{note} {word}" if note else word
        if len(note) >= length:
            yield note
            note, length = "", chance.randint(SHORTEST, LONGEST - 100)
