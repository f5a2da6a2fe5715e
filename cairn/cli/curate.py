"""Commands that keep a store healthy."""

from typing import TYPE_CHECKING

import click

from cairn.cli import options, render
from cairn.cli.command import command
from cairn.errors import CairnError
from cairn.results import Listing
from cairn.store import Store

if TYPE_CHECKING:
    from cairn.operations.curate import Suggestion
    from cairn.operations.doctor import Diagnosis, Finding
    from cairn.operations.gc import Collection
    from cairn.operations.merge import Moved


def _finding(finding: "Finding") -> str:
    if finding.fixed:
        return f"fixed ({finding.area}): {finding.message}"
    return f"{finding.level} ({finding.area}): {finding.message}\n  repair: {finding.repair}"


def _diagnosis(found: "Diagnosis") -> str:
    fixable = sum(finding.fixable and not finding.fixed for finding in found)
    verdict = f"Checked {', '.join(found.checked)}: {'no errors' if found.ok else 'there are errors'}."
    offer = f" `cairn doctor --fix` makes {fixable} of these repairs." if fixable else ""
    return "\n".join([*map(_finding, found), verdict + offer])


def _hosts(store: Store) -> "list[Finding]":
    """Agent hosts are a door of their own, which no operation can look into."""
    from cairn.hosts.setup import inspect
    from cairn.operations.doctor import Finding, Level

    try:
        problems = [
            f"{standing.host}: {problem}" for standing in inspect(store) for problem in standing.problems
        ]
    except CairnError as error:
        problems = [f"agent hosts could not be checked: {error.message}; {error.hint}"]
    return [Finding("hooks", Level.WARNING, *problem.rpartition("; ")[::2]) for problem in problems]


@command(_diagnosis, fails=lambda found: not found.ok)
@click.option("--fix", is_flag=True, help="Make the repairs that are safe.")
def doctor(store: Store, fix: bool) -> "Diagnosis":
    """Check files, index, anchors, git, hooks, model and backups."""
    return store.doctor(fix=fix, also=_hosts(store))


def _suggestion(suggestion: "Suggestion") -> str:
    memories = zip(suggestion.ids, suggestion.stores, suggestion.titles, strict=True)
    lines = [
        f"{name}{'' if store == 'project' else f' [{store}]'} > {title}" for name, store, title in memories
    ]
    return "\n  ".join([f"{suggestion.kind}: {suggestion.reason}", *lines, suggestion.action])


@command(render.each(_suggestion, "Nothing to suggest.", "\n\n"))
@click.option("--kind", help="Only contradiction, duplicate, promote or cull.")
@options.limit(0)
def curate(store: Store, kind: str | None, limit: int) -> "Listing[Suggestion]":
    """Suggest what to merge, correct, share or archive."""
    return store.curate(kind=kind, limit=limit)


def _relinked(moved: "Moved") -> str:
    return f"\n  repaired links in {', '.join(moved.relinked)}" if moved.relinked else ""


@command(lambda moved: f"merged {', '.join(moved.replaces)} into {render.line(moved)}{_relinked(moved)}")
@click.argument("refs", metavar="ID ID...", nargs=-1, required=True)
@click.option("--body", metavar="TEXT", help="New text for the one that is kept.")
def merge(store: Store, refs: tuple[str, ...], body: str | None) -> "Moved":
    """Keep the first memory, and supersede the others with it."""
    return store.merge(*refs, body=body)


@command(lambda moved: f"promoted {render.line(moved)}{_relinked(moved)}")
@options.ref
def promote(store: Store, ref: str) -> "Moved":
    """Move a personal memory into the shared store."""
    return store.promote(ref)


def _collection(found: "Collection") -> str:
    done = {"archive": "archived", "remove": "removed", "keep": "kept"}
    verbs = done if found.applied else {action: f"would {action}" for action in done}
    lines = [f"{verbs[step.action]} {step.id} ({step.reason}) > {step.title}" for step in found]
    pending = not found.applied and any(step.action != "keep" for step in found)
    return (
        "\n".join([*lines, *(["Nothing was changed; add --apply."] if pending else [])]) or "Nothing is due."
    )


@command(_collection)
@click.option("--apply", is_flag=True, help="Do it, rather than only list it.")
@click.option("--force", is_flag=True, help="Allow removing a large share of the store.")
def gc(store: Store, apply: bool, force: bool) -> "Collection":
    """Clear out superseded, archived and expired memories."""
    return store.gc(apply=apply, force=force)
