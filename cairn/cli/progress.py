"""Progress bars for long work."""

import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

_QUIET_SECONDS = 0.5


class Bars:
    """Nothing is imported or drawn for work that is over at once."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._display: Progress | None = None
        self._tasks: dict[str, TaskID] = {}

    def report(self, task: str, done: int, total: int) -> None:
        if time.monotonic() - self._started < _QUIET_SECONDS:
            return
        if not self._display:
            from rich.console import Console
            from rich.progress import Progress

            self._display = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._display.start()
        if task not in self._tasks:
            self._tasks[task] = self._display.add_task(task)
        self._display.update(self._tasks[task], completed=done, total=total or None)

    def close(self) -> None:
        if self._display:
            self._display.stop()
