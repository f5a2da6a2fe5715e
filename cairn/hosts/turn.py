"""The child that a `stop` hook leaves behind to capture the turn."""

import sys

from cairn.store import Store

if __name__ == "__main__":
    cwd, store, agent, transcript, session_id = sys.argv[1:]
    Store(store, agent=agent, cwd=cwd).capture_turn(transcript=transcript, session_id=session_id)
