"""Calling a model server that the user named in their own config."""

import json
import os
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from cairn.errors import Unavailable

MAX_REPLY_BYTES = 64_000_000


def post(url: str, payload: object, *, api_key_env: str, seconds: float, name: str, hint: str) -> bytes:
    """Send JSON and return the reply. Raises `Unavailable`, in which `name` stands for the server."""
    request = Request(url, json.dumps(payload).encode(), {"Content-Type": "application/json"})
    if api_key_env:
        key = os.environ.get(api_key_env, "").strip()
        if not (key and key.isascii() and key.isprintable()):
            raise Unavailable("the variable that api_key_env names is not set", "set it to the API key")
        request.add_unredirected_header("Authorization", f"Bearer {key}")
    try:
        with urlopen(request, timeout=seconds) as response:
            return bytes(response.read(MAX_REPLY_BYTES))
    except HTTPError as error:
        error.close()
        raise Unavailable(f"{name} answered with status {error.code}", hint) from None
    except (OSError, HTTPException, ValueError) as error:
        raise Unavailable(f"{name} did not answer: {getattr(error, 'reason', error)}", hint) from None
