"""Making commit objects."""

import os
import re
import time
from collections.abc import Sequence

from cairn.git.config import settings
from cairn.git.objects import Objects
from cairn.git.program import git

_NOT_IN_NAMES = re.compile(r"[<>\0\n]")


def add_commit(objects: Objects, tree: str, parents: Sequence[str], message: str, author: str) -> str:
    """Add an unsigned commit and return its id. `author` is a name; the address is git's user's."""
    from dulwich.objects import Commit, ObjectID

    config = settings(objects.repository)
    user = os.environ.get("GIT_COMMITTER_NAME") or config.get("user.name", "")
    email = os.environ.get("GIT_COMMITTER_EMAIL") or config.get("user.email", "")
    commit = Commit()
    commit.tree = ObjectID(tree.encode())
    commit.parents = [ObjectID(parent.encode()) for parent in parents]
    commit.author = _person(author or user, email)
    commit.committer = _person(user or author, email)
    commit.author_time = commit.commit_time = int(time.time())
    commit.author_timezone = commit.commit_timezone = 0
    commit.message = _text(message)
    return objects.add("commit", commit.as_raw_string())


def add_signed_commit(objects: Objects, tree: str, parents: Sequence[str], message: str, author: str) -> str:
    """The same, signed by git with the user's key. Everything added so far is written to disk."""
    objects.flush()
    options = [option for parent in parents for option in ("-p", parent)]
    name = _NOT_IN_NAMES.sub("", author).strip()
    answer = git(
        objects.repository.work_tree,
        *("commit-tree", "-S", *options, tree),
        stdin=_text(message),
        env={"GIT_AUTHOR_NAME": name} if name else {},
    )
    return answer.decode().strip()


def _text(message: str) -> bytes:
    return message.replace("\0", "").strip().encode(errors="replace") + b"\n"


def _person(name: str, email: str) -> bytes:
    name, email = (_NOT_IN_NAMES.sub("", text).strip() for text in (name, email))
    return f"{name or 'Cairn'} <{email or 'cairn@localhost'}>".encode(errors="replace")
