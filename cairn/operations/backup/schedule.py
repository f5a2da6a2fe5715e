"""When a backup is due, and starting one without making a write wait for it."""

import json
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from cairn import disk, folders
from cairn.errors import CairnError
from cairn.operations.backup.plans import Plan, configured
from cairn.vault.session import Session
from cairn.vault.vault import Vault

RETRY_SECONDS = 600.0
"""How long after a run that failed, or has not finished, a write may start another."""


@dataclass(frozen=True)
class LastRun:
    """What this machine knows of a store's backups to one destination, so that a write asks no server."""

    started: float = 0.0
    succeeded: float = 0.0
    state: str = ""
    """A digest of the store at the last success."""
    error: str = ""

    def is_due(self, plan: Plan, now: float) -> bool:
        recent = 0 <= now - self.succeeded < plan.interval_hours * 3600
        under_way = self.started > self.succeeded and 0 <= now - self.started < RETRY_SECONDS
        return not (recent or under_way)


def last_run(root: Path, plan: Plan) -> LastRun:
    try:
        return LastRun(**json.loads(record_path(root, plan).read_bytes()))
    except (OSError, ValueError, TypeError):
        return LastRun()


def remember(root: Path, plan: Plan, run: LastRun) -> None:
    folders.make_private(folders.state(), "backups")
    disk.replace(record_path(root, plan), json.dumps(asdict(run)).encode(), durable=False)


def record_path(root: Path, plan: Plan) -> Path:
    return folders.state("backups", f"{folders.key(root, plan.location, plan.endpoint)}.json")


def after_write(session: Session, vault: Vault) -> None:
    """Start each backup that is due in its own process. The write has succeeded, so this never raises."""
    try:
        plans = configured(session)
    except CairnError as error:
        session.notice(f"no backup was made: {error.message}; {error.hint}")
        return
    for plan in plans:
        last, now = last_run(vault.root, plan), time.time()
        if last.error and not session.settings.served:
            session.notice(
                f"the last backup to {plan.name} failed: {last.error}; retry with `cairn backup run`"
            )
        if last.is_due(plan, now):
            with suppress(OSError):  # In a sandbox it stays due, for the next write outside.
                remember(vault.root, plan, replace(last, started=now))
                _start(vault.root, plan)


def _start(root: Path, plan: Plan) -> None:
    import threading

    from cairn import children

    child = children.start(
        "cairn", "backup", "run", f"--to={plan.name}", f"--store={root}", cwd=folders.state()
    )
    threading.Thread(target=child.wait, daemon=True).start()  # A long-lived parent leaves no zombie.
