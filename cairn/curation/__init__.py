"""Finding texts that repeat or contradict each other. It sees strings and vectors, and no memories."""

import cairn.index  # noqa: F401  It limits numpy's threads, which must happen before numpy loads.
