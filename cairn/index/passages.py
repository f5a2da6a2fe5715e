"""Long text in pieces: those that are embedded, and the one that is shown for a hit."""

import re
from collections import Counter
from collections.abc import Iterator

KEYWORDS_ONLY = "\0"
"""What follows the last of these in a text, such as an id, is matched by keyword and not embedded."""

PASSAGE_CHARACTERS = 1000
HEADING_CHARACTERS = 100

_BREAKS = ("\n\n", "\n", ". ", "。", " ")
_SENTENCE = re.compile(r"\S.{0,200}?(?:[.!?](?=\s)|[。！？]|$)|\S.{0,200}(?=\s)|\S.{0,200}", re.MULTILINE)


def passages(text: str) -> list[str]:
    """All of a text, in at least one piece. Later pieces repeat the first line, which says what they are about."""
    prose = text.rsplit(KEYWORDS_ONLY, 1)[0].strip()
    first, *rest = _pieces(prose, PASSAGE_CHARACTERS)
    heading = first.partition("\n")[0][:HEADING_CHARACTERS]
    return [first, *(f"{heading}\n{piece}" for piece in rest)]


def best_passage(text: str, query: str, size: int) -> str:
    """At most `size` characters of a text, from where the query's words are thickest, else from its start."""
    from cairn.index import analyzer

    if len(text) <= size:
        return text
    wanted = analyzer.keywords(query).keys()
    sentences = [(found.span(), wanted & analyzer.terms(found[0])) for found in _SENTENCE.finditer(text)]
    matches = [(span, terms) for span, terms in sentences if terms]
    spread = Counter(term for _, terms in matches for term in terms)
    best, start, stop = 0.0, 0, 0
    for first, ((opening, _), _) in enumerate(matches):
        while stop < len(matches) and (stop <= first or matches[stop][0][1] - opening <= size):
            stop += 1
        held = {term for _, terms in matches[first:stop] for term in terms}
        if (worth := sum(1 + 1 / spread[term] for term in sorted(held))) > best:
            best, start = worth, opening
    if best and matches and (overhang := _overhang(text, start, size, set(wanted))):
        start += overhang
    return next(_pieces(text[start : start + size + 1], size))


def _overhang(text: str, start: int, size: int, wanted: set[str]) -> int:
    """How far to move a window that is too short to reach the first match in its opening sentence."""
    from cairn.index import analyzer

    words = re.finditer(r"\S+", text[start:])
    match = next((word for word in words if not wanted.isdisjoint(analyzer.terms(word[0]))), None)
    return match.start() if match and match.end() > size // 2 else 0


def _pieces(text: str, size: int) -> Iterator[str]:
    """Cut at the strongest break in the second half of each stretch of `size` characters."""
    start = 0
    while len(text) - start > size:
        cuts = (
            at + len(mark)
            for mark in _BREAKS
            if (at := text.rfind(mark, start + size // 2, start + size)) >= 0
        )
        stop = next(cuts, start + size)
        yield text[start:stop].strip()
        start = stop
    yield text[start:].strip()
