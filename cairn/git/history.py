"""What a repository's commits have held."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

from cairn.documents import is_document
from cairn.git import refs, trees
from cairn.git.layout import Repository
from cairn.git.objects import Commit, MissingObject, Objects
from cairn.git.trees import Entry


def tips(repository: Repository) -> dict[str, str]:
    """Every ref, and HEAD."""
    head = refs.resolve(repository, "HEAD")
    return refs.list_refs(repository) | ({"HEAD": head} if head else {})


def ancestors(objects: Objects, starts: Iterable[str], stop: Collection[str] = ()) -> list[Commit]:
    """The commits that `starts` lead to without passing through `stop`, each before its parents."""
    seen, ordered = set(), []
    stack: list[str | Commit] = list(starts)
    while stack:
        item = stack.pop()
        if isinstance(item, Commit):
            ordered.append(item)
            continue
        with suppress(MissingObject):  # A tag may name a blob or a tree.
            commit = objects.commit(item)
            if commit.id not in seen and commit.id not in stop:
                seen.add(commit.id)
                stack += [commit, *commit.parents]
    return ordered[::-1]


def introduced(
    objects: Objects, commits: Iterable[Commit], folder: str
) -> Iterator[tuple[Commit, str, Entry]]:
    """Each document under a folder that a commit has and none of its parents has, with its path there."""
    for commit in commits:
        with suppress(MissingObject):  # A partial clone may lack old trees.
            tree = trees.subtree(objects, commit.id, folder)
            parents = [trees.subtree(objects, parent, folder) for parent in commit.parents] or [None]
            if tree in parents:
                continue
            first, *others = (trees.diff(objects, parent, tree) for parent in parents)
            for path, (_, entry) in first.items():
                if entry and entry.is_file and is_document(path) and all(path in other for other in others):
                    yield commit, path, entry


def ever_committed(repository: Repository, prefix: str) -> set[str]:
    """The revisions of all documents under `prefix` in any commit that a ref leads to."""
    revisions = set()
    with Objects(repository) as objects:
        for _, _, entry in introduced(objects, ancestors(objects, tips(repository).values()), prefix):
            with suppress(MissingObject):
                revisions.add(objects.revision(entry.id))
    return revisions
