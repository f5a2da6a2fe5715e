"""Starts the resident in the background, and exits as soon as it listens."""

import os
import sys

from cairn.resident.listener import listen

IDLE_SECONDS = 15 * 60

if sys.platform != "win32" and (listener := listen()) and not os.fork():
    from cairn.resident.server import serve

    os.chdir("/")
    serve(listener, IDLE_SECONDS)
