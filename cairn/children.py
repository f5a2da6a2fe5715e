"""Starting more of Cairn in another process."""

import os
import subprocess
import sys
from pathlib import Path


def start(
    module: str, *arguments: str, detached: bool = True, cwd: Path | None = None, **variables: str
) -> "subprocess.Popen[bytes]":
    """Run a module with none of this process's pipes, so that nobody waits for it.

    A `detached` child outlives the terminal or host that started its parent.
    """
    # -P keeps the current folder off the module path: a cloned project could have a `cairn` of its own.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=cwd,
        env=os.environ | variables,
        start_new_session=detached,
        creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
    )
