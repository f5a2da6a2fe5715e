"""How one text became another, word by word."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from enum import StrEnum
from itertools import groupby

# Ideographs are a word each, and so is any other character that is neither a letter nor a space.
_WORD = re.compile(r"[^\W\u2e80-\u9fff]+|\s+|.", re.DOTALL)
# Matching is quadratic at best. Past this, a passage is shown as replaced whole.
_MOST_PAIRS = 1_000_000
_FEW = 400


class Fate(StrEnum):
    KEPT = "kept"
    REMOVED = "removed"
    ADDED = "added"


@dataclass(frozen=True)
class Piece:
    fate: Fate
    text: str


def compare(old: str, new: str) -> tuple[Piece, ...]:
    """Pieces that spell `old` without the added ones, and `new` without the removed ones."""
    lines = _runs(old.splitlines(keepends=True), new.splitlines(keepends=True), _MOST_PAIRS * 100)
    runs = [run for was, now in lines for run in _reworded(was, now)]
    # A lone space between two changes would cut one rewording into many.
    lone = {n for n, (was, now) in enumerate(runs[1:-1], 1) if was == now == " "}
    pieces = []
    for kept, group in groupby(
        enumerate(runs), lambda item: item[1][0] == item[1][1] and item[0] not in lone
    ):
        was, now = map("".join, zip(*(run for _, run in group), strict=True))
        pieces += [Piece(Fate.KEPT, was)] if kept else [Piece(Fate.REMOVED, was), Piece(Fate.ADDED, now)]
    return tuple(piece for piece in pieces if piece.text)


def _reworded(old: str, new: str) -> Iterator[tuple[str, str]]:
    if old == new:
        yield old, new
    else:
        yield from _runs(_WORD.findall(old), _WORD.findall(new), _MOST_PAIRS)


def _alike(old: list[str], new: list[str]) -> int:
    """How many items both start with."""
    differing = (n for n, (was, now) in enumerate(zip(old, new, strict=False)) if was != now)
    return next(differing, min(len(old), len(new)))


def _runs(old: list[str], new: list[str], most_pairs: int) -> Iterator[tuple[str, str]]:
    """Both texts cut into matching runs, each either equal or replaced."""
    head = _alike(old, new)
    tail = _alike(old[head:][::-1], new[head:][::-1])
    was, now = old[head : len(old) - tail], new[head : len(new) - tail]
    spans = [(0, len(was), 0, len(now))]
    if len(was) * len(now) <= most_pairs:
        spans = [code[1:] for code in SequenceMatcher(None, was, now, len(now) > _FEW).get_opcodes()]
    opening, closing = "".join(old[:head]), "".join(old[len(old) - tail :])
    middle = (("".join(was[a:b]), "".join(now[c:d])) for a, b, c, d in spans)
    return filter(any, [(opening, opening), *middle, (closing, closing)])
