"""Token match (MaxSim): how well each token of a query is answered by some token of a passage."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from cairn.index import analyzer
from cairn.index.embedding import Embedding, Floats

MOST_TOKENS = 48


def token_match(
    query: str, embedding: Embedding, idf: Mapping[str, float], passages: Sequence[bytes]
) -> Floats:
    """For each passage's token signs, how well they answer the query's tokens, rare words counting most."""
    weights = _weights(query, embedding.starts, idf)
    chosen = np.argsort(-weights, kind="stable")[: min(np.count_nonzero(weights), MOST_TOKENS)]
    width = embedding.signs.shape[1]
    if not (len(chosen) and passages):
        return np.zeros(len(passages), np.float32)
    filled = [signs or bytes(width) for signs in passages]
    starts = np.cumsum([0, *(len(signs) // width for signs in filled[:-1])])
    word = np.uint8 if width % 8 else np.uint64
    tokens = np.frombuffer(b"".join(filled), np.uint8).reshape(-1, width).view(word).T.copy()
    distances = np.zeros((len(chosen), tokens.shape[1]), np.uint16)
    for asked, held in zip(embedding.signs[chosen].view(word).T, tokens, strict=True):
        distances += np.bitwise_count(asked[:, None] ^ held)
    agreement = 1 - np.minimum.reduceat(distances, starts, axis=1) / (4 * width)
    return np.asarray(np.average(agreement, axis=0, weights=weights[chosen]), np.float32)


def _weights(query: str, starts: Sequence[int], idf: Mapping[str, float]) -> Floats:
    """A token weighs what the word that it is part of does; a stop word or punctuation, nothing."""
    by_character = np.zeros(len(query) + 1, np.float32)
    for word in re.finditer(r"[^\W_]+", query):
        by_character[slice(*word.span())] = max(
            (idf.get(term, 0) for term in analyzer.keywords(word[0])), default=0
        )
    return by_character[list(starts)]
