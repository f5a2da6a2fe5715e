"""`cairn hook EVENT`. A host runs it at every prompt and edit, so it imports only the resident's client."""

from __future__ import annotations

import os
import sys
import time

from cairn.resident import client

START_SECONDS = 5.0
"""How long the first hook of a session waits for a resident that has its stores still to open."""
SECONDS = 2.0

_MOST_INPUT = 32_000_000


def main(arguments: list[str]) -> int:
    """Answer the payload on standard input. Always 0: to a host, 2 means "block this" and 1 is an error."""
    try:
        data = sys.stdin.buffer.read(_MOST_INPUT) if sys.stdin and not sys.stdin.isatty() else b""
        seconds = START_SECONDS if "session-start" in arguments else SECONDS
        payload = (arguments, data, time.time() + seconds)
        output, capture = client.call("cairn.hosts.events:answer", payload, timeout=seconds)
        if capture:
            from cairn import children

            children.start("cairn.hosts.turn", *capture)
        if output or "--json" in arguments:
            print(output or "{}", flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except BaseException as error:
        print(f"cairn hook: {error!a}", file=sys.stderr)
    return 0
