"""The part of a long text that is shown for a hit."""

import re
from collections import Counter
from collections.abc import Set

from cairn.index import analyzer

_SENTENCE = re.compile(r"\S.{0,200}?(?:[.!?](?=\s)|[。！？]|$)|\S.{0,200}(?=\s)|\S.{0,200}", re.MULTILINE)


def best_passage(text: str, query: str, size: int) -> str:
    """At most `size` characters of a text, from where the query's words are thickest, else from its start."""
    if len(text) <= size:
        return text
    start = _best_start(text, analyzer.keywords(query).keys(), size)
    stop = text.rfind(" ", start + size * 3 // 4, start + size + 1) if start + size < len(text) else -1
    return text[start : stop if stop > 0 else start + size].strip()


def _best_start(text: str, wanted: Set[str], size: int) -> int:
    sentences = ((found, wanted & set(analyzer.terms(found[0]))) for found in _SENTENCE.finditer(text))
    matches = [(found, terms) for found, terms in sentences if terms]
    if not matches:
        return 0
    spread = Counter(term for _, terms in matches for term in terms)

    def worth(terms: Set[str]) -> float:
        return sum(1 + 1 / spread[term] for term in sorted(terms))

    windows, stop = [], 0
    for first, (opening, own) in enumerate(matches):
        while stop < len(matches) and (stop <= first or matches[stop][0].end() - opening.start() <= size):
            stop += 1
        held = {term for _, terms in matches[first:stop] for term in terms}
        windows.append((worth(held), worth(own), -first))
    opening = matches[-max(windows)[2]][0]
    # A sentence may be too long for its first match to be in view.
    words = (word for word in re.finditer(r"\S+", opening[0]) if wanted & set(analyzer.terms(word[0])))
    match = next(words)
    return opening.start() + (match.start() if match.end() > size // 2 else 0)
