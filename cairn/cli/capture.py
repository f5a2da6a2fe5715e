"""Commands for what conversations leave behind."""

from typing import TYPE_CHECKING

import click

from cairn import cards
from cairn.cli import options, render
from cairn.cli.command import command, group
from cairn.results import Listing, Memory
from cairn.store import Store

if TYPE_CHECKING:
    from cairn.operations.capture import Captured, CaptureStatus
    from cairn.operations.recover import Recovered

capture = group("capture", "File what you tell your agent in a private inbox.")
inbox = group("inbox", "Accept or reject what was captured.")

_refs = click.argument("refs", metavar="[ID]...", nargs=-1)
_all = click.option("--all", "every", is_flag=True, help="Everything in this project's inbox.")


def _status(status: "CaptureStatus") -> str:
    state = "off" if not status.enabled else "on, but paused" if status.paused else "on"
    rows = {
        "capture": state,
        "extractor": status.extractor,
        "inbox": render.count(status.inbox, "item"),
        "spool": status.spool,
        "spooled": status.spooled,
        "last turn": status.problem,
    }
    return "\n".join([render.table(rows), *(f"failed: {f.path}: {f.reason}" for f in status.failed)])


@command(_status, group=capture)
@click.option("--url", help="Extract with this OpenAI-compatible endpoint; '' goes back to the rules.")
@click.option("--model", help="The endpoint's model.")
@click.option("--api-key-env", metavar="VARIABLE", help="The environment variable that holds its key.")
def on(store: Store, url: str | None, model: str | None, api_key_env: str | None) -> "CaptureStatus":
    """Start capturing at the end of each turn."""
    return store.capture_on(url=url, model=model, api_key_env=api_key_env)


@command(_status, group=capture)
def off(store: Store) -> "CaptureStatus":
    """Stop capturing."""
    return store.capture_off()


@command(_status, group=capture)
def status(store: Store) -> "CaptureStatus":
    """Show whether capture is on, and where the spool is."""
    return store.capture_status()


@command(lambda captured: f"Filed {render.count(len(captured.filed), 'item')}.", group=capture)
@click.option("--transcript", metavar="FILE", help="Also read what is new in this transcript.")
@click.option("--session-id", metavar="ID", default="", help="The session that receipts name.")
def run(store: Store, transcript: str | None, session_id: str) -> "Captured":
    """Take in the spool now, as the stop hook does."""
    return store.capture_turn(transcript=transcript, session_id=session_id)


def _item(memory: Memory) -> str:
    receipts = [f"From {s.ref}" + (f": {s.excerpt}" if s.excerpt else "") for s in memory.sources]
    return "\n".join([cards.card(memory), *map(cards.quoted, receipts)])


@command(render.each(_item, "The inbox is empty.", "\n\n"), group=inbox)
@options.limit(50)
def list_(store: Store, limit: int) -> Listing[Memory]:
    """Show what waits, with its receipts."""
    return store.inbox_list(limit=limit)


@command(render.each(lambda memory: f"accepted {render.line(memory)}", "The inbox is empty."), group=inbox)
@_refs
@_all
def accept(store: Store, refs: tuple[str, ...], every: bool) -> Listing[Memory]:
    """Keep items as private memories."""
    return store.inbox_accept(*refs, all=every)


@command(render.each(lambda memory: f"rejected {memory.id}", "The inbox is empty."), group=inbox)
@_refs
@_all
def reject(store: Store, refs: tuple[str, ...], every: bool) -> Listing[Memory]:
    """Drop items, and do not capture them again."""
    return store.inbox_reject(*refs, all=every)


def _recovered(found: "Recovered") -> str:
    if not found.transcript:
        return "This project has no finished transcript."
    lines = [f"{render.count(found.total, 'unfinished request')} in {found.transcript}"]
    for request in found:
        when = f" {request.time:%Y-%m-%d %H:%M} UTC" if request.time else ""
        saved = f" [saved as {request.saved_as}]" if request.saved_as else ""
        lines += [f"\n{request.number}.{when}{saved}", cards.quoted(request.text)]
    unsaved = any(not request.saved_as for request in found)
    return "\n".join([*lines, *(["\nKeep one with --save NUMBER."] if unsaved else [])])


@command(_recovered)
@click.option("--host", help="Only claude, codex or qwen.")
@click.option("--file", metavar="FILE", help="Read this transcript.")
@click.option("--save", metavar="NUMBER", type=int, multiple=True, help="Keep this request, privately.")
def recover(store: Store, host: str | None, file: str | None, save: tuple[int, ...]) -> "Recovered":
    """Show what the last session left unfinished."""
    return store.recover(host=host, file=file, save=save)
