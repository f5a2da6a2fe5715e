"""Progress bars for long work."""

import time
from typing import Any

_QUIET_SECONDS = 0.5


class Bars:
    """Nothing is imported or drawn for work that is over at once."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._task = ""
        self._bar: Any = None

    def report(self, task: str, done: int, total: int) -> None:
        if time.monotonic() - self._started < _QUIET_SECONDS:
            return
        if task != self._task:
            from tqdm import tqdm

            self.close()
            self._task, self._bar = task, tqdm(desc=task, total=total, initial=done, unit="", leave=False)
        self._bar.total = total
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
