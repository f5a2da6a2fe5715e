"""What a repository's commits have held."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from cairn.documents import is_document, with_lf
from cairn.git import refs, trees
from cairn.git.graph import ancestors
from cairn.git.layout import Repository
from cairn.git.objects import Commit, MissingObject, Objects
from cairn.git.program import ask, glob_escaped, installed


@dataclass(frozen=True)
class Addition:
    """A version of a document that a commit has and none of its parents has."""

    commit: Commit
    path: str
    blob: str


def tips(repository: Repository) -> dict[str, str]:
    """Every ref, and HEAD if it is detached."""
    name, head = refs.follow(repository, "HEAD")
    return refs.list_refs(repository) | ({name: head} if head else {})


def additions(objects: Objects, commits: Iterable[Commit], folder: str) -> Iterator[Addition]:
    """What each commit adds or changes under a folder, by its path there."""
    for commit in commits:
        with suppress(MissingObject):  # A partial clone may lack old trees.
            tree = trees.subtree(objects, commit.id, folder)
            parents = [trees.subtree(objects, parent, folder) for parent in commit.parents] or [None]
            if tree in parents:
                continue
            first, *others = (trees.diff(objects, parent, tree) for parent in parents)
            for path, (_, entry) in first.items():
                if entry and entry.is_file and is_document(path) and all(path in other for other in others):
                    yield Addition(commit, path, entry.id)


def ever_committed(repository: Repository, prefix: str) -> dict[str, str]:
    """The revisions of all documents under `prefix` in any commit that a ref leads to, each with its path."""
    revisions = {}
    with Objects(repository) as objects:
        commits = _touching(objects, tips(repository).values(), [f"{glob_escaped(prefix)}*"])
        for addition in additions(objects, commits, prefix):
            with suppress(MissingObject):
                revisions[objects.revision(addition.blob)] = addition.path.removeprefix(prefix)
    return revisions


def trail(
    objects: Objects,
    starts: Collection[str],
    folder: str,
    memory_id: str,
    path: str,
    is_it: Callable[[str, bytes], bool],
) -> list[Addition]:
    """Every version of one memory in the history of `starts`, later commits first.

    It is sought at `path`, under any name that has its id, and at each path that it was moved from.
    `is_it` says whether a document with this path and content is the memory.
    """
    named = re.compile(rf"(^|[/-]){re.escape(memory_id)}(-\w+)?\.\w+$")

    def matches(path: str, blob: str) -> bool:
        try:
            return is_it(path, with_lf(objects.read(blob)))
        except MissingObject:
            return False

    paths = {path} - {""}
    while True:
        globs = [
            glob_escaped(folder) + name
            for name in (f"*{glob_escaped(memory_id)}*", *map(glob_escaped, paths))
        ]
        added = additions(objects, _touching(objects, starts, globs), folder)
        found = [a for a in added if (a.path in paths or named.search(a.path)) and matches(a.path, a.blob)]
        origins = {
            old
            for addition in found
            for old, blob in _deleted(objects, addition.commit, folder)
            if old not in paths and not named.search(old) and matches(old, blob)
        }
        if not origins:
            return found
        paths |= origins


def refs_holding(objects: Objects, commits: Collection[str]) -> list[str]:
    """The full names of the refs whose history has any of these commits."""
    repository = objects.repository
    everything = refs.list_refs(repository)
    if not commits:
        return []
    if installed():
        wanted = [f"--contains={commit}" for commit in commits]
        names = ask(repository.work_tree, "for-each-ref", "--format=%(refname)", *wanted).split("\n")
        return [name for name in names if name in everything]
    return [
        name for name, tip in everything.items() if any(c.id in commits for c in ancestors(objects, [tip]))
    ]


def _touching(objects: Objects, starts: Collection[str], globs: list[str]) -> list[Commit]:
    """The commits that may change these paths. Git, if it is there, rules out the rest far faster."""
    if not installed():
        return ancestors(objects, starts)
    options = ("--full-history", "--date-order", "--stdin")
    lines = "".join(f"{start}\n" for start in starts)
    listing = ask(objects.repository.work_tree, "rev-list", *options, "--", *globs, stdin=lines)
    return [objects.commit(commit) for commit in listing.split()]


def _deleted(objects: Objects, commit: Commit, folder: str) -> Iterator[tuple[str, str]]:
    with suppress(MissingObject):
        for parent in commit.parents[:1]:
            before, after = (trees.subtree(objects, name, folder) for name in (parent, commit.id))
            changes = trees.diff(objects, before, after).items()
            yield from ((path, old.id) for path, (old, new) in changes if old and old.is_file and not new)
