"""Ranking: keywords and meaning fused over every document, then the best few rescored by token match."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from cairn.errors import Unavailable
from cairn.index import analyzer
from cairn.index.corpus import Accept, Corpus, Term
from cairn.index.embedding import Embedding, Flags, Floats
from cairn.index.index import Index
from cairn.index.meanings import Meanings
from cairn.index.passages import KEYWORDS_ONLY, passages
from cairn.index.snippet import best_passage
from cairn.index.token_match import token_match
from cairn.index.vector_cache import key_of

__all__ = ["Ranked", "Ranking", "best_passage", "search", "similar"]

MEANING, KEYWORDS, ALL_WORDS, TOKENS = 0.7, 0.3, 0.3, 0.5
RESCORED = 50
RELATED_COSINE = 0.15
"""Below this, a document that has none of the query's words is not a hit."""
SIMILAR_COSINE = 0.6
SIMILAR_OVERLAP = 0.5


@dataclass(frozen=True)
class Ranked:
    """A hit. `parts` add up to `score`, within 0 and 1, and `terms` are the query's words that it has."""

    index: int
    path: str
    score: float
    cosine: float | None
    parts: Mapping[str, float]
    terms: tuple[str, ...]


@dataclass(frozen=True)
class Ranking:
    """Hits, best first. `degraded` says why some were ranked by keywords alone, if any were."""

    hits: list[Ranked]
    degraded: str


def search(indexes: Sequence[Index], query: str, accept: Accept, limit: int, *, wait: float) -> Ranking:
    """The best `limit` documents (0: all that match) that `accept(index position, path)` lets through.

    It first spends up to `wait` seconds on missing vectors. With none, it never waits for the model either.
    """
    if not query.strip() or not any(index.keywords.rows for index in indexes):
        return Ranking([], "")
    try:
        meanings = _catch_up(indexes, wait)
        embedding = meanings.embedder.embed([query])[0] if meanings else None
        return Ranking(_rank(Corpus(indexes), query, embedding, accept, limit), _backlog_notice(indexes))
    except Unavailable as error:
        hits = _rank(Corpus(indexes), query, None, accept, limit)
        return Ranking(hits, f"ranked by keywords only, because {error.message}; {error.hint}")


def similar(indexes: Sequence[Index], text: str, accept: Accept, limit: int, *, wait: float) -> list[Ranked]:
    """Documents that say much the same as a text: by cosine, or by shared words where vectors are missing."""
    if not any(index.keywords.rows for index in indexes):
        return []
    opening = passages(text)[0]
    key = key_of(opening)
    try:
        meanings = _catch_up(indexes, wait)
        corpus = Corpus(indexes)
        cosines = corpus.cosines(meanings.vectors_of({key: opening})[key] if meanings else None)
    except Unavailable:
        corpus = Corpus(indexes)
        cosines = corpus.cosines(None)
    parts = {"meaning": np.where(cosines >= SIMILAR_COSINE, np.minimum(cosines, 1), 0)}
    if (unembedded := corpus.live & np.isinf(cosines)).any():
        overlap = _overlap(corpus, text.rsplit(KEYWORDS_ONLY, 1)[0])
        parts["keywords"] = np.where(unembedded & (overlap >= SIMILAR_OVERLAP), overlap, 0)
    places = list(islice(corpus.best(_total(parts), accept, limit or corpus.size), limit or None))
    return _hits(corpus, places, parts, cosines, {})


def _catch_up(indexes: Sequence[Index], wait: float) -> Meanings | None:
    """Spend the time allowed on the caches. Raises `Unavailable` if there is a model and it is not loaded."""
    embedder = next((index.embedder for index in indexes if index.embedder), None)
    ready = embedder is None or (embedder.ready_for_query() if wait else embedder.ready(0))
    deadline = time.monotonic() + wait
    for index in indexes if wait else ():
        if ready:
            index.embed(max(deadline - time.monotonic(), 0))
        if time.monotonic() < deadline:
            index.settle()
    if embedder and not ready:
        raise embedder.failure or Unavailable(
            "the embedding model is still loading", "`cairn model fetch` waits for it"
        )
    return next((index.meanings for index in indexes if index.meanings), None)


def _backlog_notice(indexes: Sequence[Index]) -> str:
    if backlog := sum(index.backlog for index in indexes):
        return f"{backlog:,} not embedded yet, and ranked by keywords only; `cairn reindex` embeds them all"
    return ""


def _rank(
    corpus: Corpus, query: str, embedding: Embedding | None, accept: Accept, limit: int
) -> list[Ranked]:
    spellings = analyzer.keywords(query)
    terms = {term: corpus.term(term) for term in spellings}
    cosines = corpus.cosines(embedding.vector if embedding else None)
    embedded = np.isfinite(cosines)
    keywords = _share_of_best(corpus.bm25(list(terms.values())))
    meaning = _share_of_best(np.maximum(cosines, 0)) * ((keywords > 0) | (cosines >= RELATED_COSINE))
    tokens = TOKENS if embedding and embedding.signs.size else 0
    # A query of one word is a look-up of an id, a path or a name: what has it outranks all that does not.
    all_words = ALL_WORDS if len(query.split()) > 1 else MEANING + KEYWORDS + tokens
    whole = np.float32(MEANING + KEYWORDS + all_words + tokens)
    parts = {
        "meaning": meaning * (MEANING / whole),
        # Keywords stand in for a missing vector, or a new document could not compete with embedded ones.
        "keywords": keywords * np.where(embedded, KEYWORDS / whole, (KEYWORDS + MEANING) / whole),
        "all_words": _holds_all(corpus, terms) * (all_words / whole),
    }
    count = max(limit, RESCORED) if limit else corpus.size
    places = list(islice(corpus.best(_total(parts), accept, count), count))
    if embedding and tokens:
        parts["tokens"] = np.zeros(corpus.size, np.float32)
        parts["keywords"][places] += ~embedded[places] * keywords[places] * (tokens / whole)
        if best := [place for place in places[:RESCORED] if embedded[place]]:
            idf = {term: found.idf for term, found in terms.items()}
            match = token_match(query, embedding, idf, corpus.signs(best, embedding.vector))
            parts["tokens"][best] = _spread(match) * (tokens / whole)
        scores = _total({name: part[places] for name, part in parts.items()}).tolist()
        order = sorted(
            zip(scores, places, strict=True), key=lambda hit: (-hit[0], corpus.locate(hit[1])[::-1])
        )
        places = [place for _, place in order]
    matched = {spellings[term]: found for term, found in terms.items()}
    return _hits(corpus, places[: limit or None], parts, cosines, matched)


def _holds_all(corpus: Corpus, terms: Mapping[str, Term]) -> Flags:
    """Which places hold every term. An identifier that is nowhere whole counts by its parts."""
    needed = [found for term, found in terms.items() if len(found.places) or not analyzer.is_compound(term)]
    if not needed:
        return np.zeros(corpus.size, np.bool_)
    held: Flags = np.bincount(
        np.concatenate([found.places for found in needed]), minlength=corpus.size
    ) == len(needed)
    return held


def _overlap(corpus: Corpus, text: str) -> Floats:
    """The share of their terms that a text and each place have in common (Dice's coefficient)."""
    terms, repeats = np.unique(analyzer.terms(text), return_counts=True)
    shared = np.zeros(corpus.size, np.float32)
    for term, count in zip(terms.tolist(), repeats.tolist(), strict=True):
        found = corpus.term(term)
        shared[found.places] += np.minimum(found.counts, count)
    return np.asarray(2 * shared / np.maximum(corpus.lengths + repeats.sum(), 1), np.float32)


def _share_of_best(scores: Floats) -> Floats:
    return np.asarray(scores / (scores.max() or 1), np.float32)


def _spread(scores: Floats) -> Floats:
    floor = scores.min()
    return _share_of_best(scores - floor)


def _total(parts: Mapping[str, Floats]) -> Floats:
    return np.asarray(sum(parts.values()), np.float32)


def _hits(
    corpus: Corpus, places: list[int], parts: Mapping[str, Floats], cosines: Floats, terms: Mapping[str, Term]
) -> list[Ranked]:
    chosen = np.array(places, np.int32)
    addends = {name: part[chosen] for name, part in parts.items()}
    columns = {name: part.tolist() for name, part in addends.items()}
    held = {spelling: found.held_by(chosen).tolist() for spelling, found in terms.items()}
    scores, closeness = np.minimum(_total(addends), 1).tolist(), np.minimum(cosines[chosen], 1).tolist()
    return [
        Ranked(
            *corpus.locate(place),
            score=scores[at],
            cosine=closeness[at] if closeness[at] > -np.inf else None,
            parts={name: column[at] for name, column in columns.items() if column[at]},
            terms=tuple(spelling for spelling, holders in held.items() if holders[at]),
        )
        for at, place in enumerate(places)
    ]
