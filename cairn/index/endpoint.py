"""A model behind Ollama's API or an OpenAI-compatible one."""

import json
import os
from collections.abc import Sequence
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import numpy as np

from cairn.errors import Unavailable
from cairn.index.embedder import EmbedderConfig
from cairn.index.embedding import Embedding
from cairn.memory.secrets import mask

OLLAMA_URL = "http://localhost:11434"
LOAD_SECONDS = 120.0
SECONDS_A_TEXT = 3.0

_HINT = "check that the server is running, and the [embedder] table of your config"


class Endpoint:
    """Masks secrets in all that it sends. Opening it sends a word, which makes the server load its model."""

    def __init__(self, config: EmbedderConfig) -> None:
        self._config = config
        base = (config.url or OLLAMA_URL).rstrip("/")
        route = "/api/embed" if config.provider == "ollama" else "/embeddings"
        self._url = base.removesuffix(route) + route
        self._name = f"the embedder at {urlsplit(base).hostname}"
        self._request(["ready"], LOAD_SECONDS)

    def embed(self, texts: Sequence[str]) -> list[Embedding]:
        # Some servers refuse an empty text.
        return self._request([mask(text) or "." for text in texts], SECONDS_A_TEXT * len(texts))

    def _request(self, texts: list[str], seconds: float) -> list[Embedding]:
        try:
            vectors = np.array(self._vectors(json.loads(self._post(texts, seconds))), np.float32)
        except (ValueError, TypeError, KeyError):
            vectors = np.zeros(0, np.float32)
        if (
            vectors.ndim != 2
            or len(vectors) != len(texts)
            or not vectors.size
            or not np.isfinite(vectors).all()
        ):
            raise Unavailable(f"{self._name} did not answer with a vector for each text", _HINT)
        return [Embedding.of(vector) for vector in vectors]

    def _vectors(self, reply: Any) -> Any:
        if self._config.provider == "ollama":
            return reply["embeddings"]
        return [item["embedding"] for item in sorted(reply["data"], key=lambda item: item["index"])]

    def _post(self, texts: list[str], seconds: float) -> bytes:
        body = json.dumps({"model": self._config.model, "input": texts}).encode()
        request = Request(self._url, body, {"Content-Type": "application/json"})
        if variable := self._config.api_key_env:
            if not (key := os.environ.get(variable, "").strip()):
                raise Unavailable(
                    "the variable that embedder.api_key_env names is not set", "set it to the API key"
                )
            request.add_unredirected_header("Authorization", f"Bearer {key}")
        try:
            with urlopen(request, timeout=seconds) as response:
                return bytes(response.read())
        except HTTPError as error:
            raise Unavailable(f"{self._name} answered with status {error.code}", _HINT) from None
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise Unavailable(f"{self._name} did not answer: {cause}", _HINT) from None
