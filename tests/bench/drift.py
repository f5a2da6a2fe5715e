"""How often anchors warn wrongly, and whether they ever miss a change, over a repository's real history.

    python -m tests.bench.drift REPOSITORY [--span 20] [--starts 5]
    python -m tests.bench.drift --releases A.whl B.whl ... [--span 1]

Every Python function is anchored at one commit and judged `span` commits later. The oracle is Python's
own `ast`, which shares no code with the anchors. A hash of the whole file is scored beside them.
"""

import argparse
import ast
import os
import shutil
import tempfile
import warnings
import zipfile
from collections import Counter
from pathlib import Path

from cairn.anchors import verdict
from cairn.anchors.code import Revision
from cairn.anchors.target import parse
from cairn.memory.record import Anchor, Freshness
from tests.support import commit_all, git, scratch_environment


def meaning(node):
    """A definition's syntax tree, less the layout of its docstrings and the `u` before a string."""
    for inner in ast.walk(node):
        if isinstance(inner, ast.Constant):
            inner.kind = None
        if isinstance(inner, ast.Expr) and isinstance(getattr(inner.value, "value", None), str):
            inner.value.value = "\n".join(line.strip() for line in inner.value.value.strip().splitlines())
    return ast.dump(node)


def functions(node, prefix=""):
    """(name, meaning) of every function and method that is not inside another function."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
            yield prefix + child.name, meaning(child)
        elif not isinstance(child, ast.expr):
            yield from functions(
                child, f"{prefix}{child.name}." if isinstance(child, ast.ClassDef) else prefix
            )


def snapshot(code):
    """{(path, name): the meaning of each definition}, and the files that this Python cannot parse."""
    paths = [path for path in code.listing().files if path.endswith(".py")]
    code.prefetch(paths)
    found, unreadable = {}, set()
    for path in paths:
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(code.read(path))
        except SyntaxError:
            unreadable.add(path)
            continue
        for name, dump in functions(tree):
            found[path, name] = (*found.get((path, name), ()), dump)
    return found, unreadable


def replay(repository, start, end, report=lambda line: None):
    """Counts of what was anchored, what changed, and each method's warnings, false warnings and misses."""
    old, new = Revision(repository, start), Revision(repository, end)
    (before, _), (after, unreadable) = snapshot(old), snapshot(new)
    # A function that turns up unchanged in a place where it was not has moved, which is no change.
    arrived = {(name, dump) for (path, name), dump in after.items() if before.get((path, name)) != dump}
    counts = Counter()
    for (path, name), dump in before.items():
        if path in unreadable:
            continue
        target = f"{path}::{name}"
        found = verdict.judge(new, Anchor(target, verdict.stamp(old, parse(target))))
        changed = after[path, name] != dump if (path, name) in after else (name, dump) not in arrived
        counts.update(anchors=1, changed=changed)
        ours = found.freshness is Freshness.STALE
        for method, warned in (("cairn", ours), ("file hash", old.read(path) != new.read(path))):
            outcomes = {"warnings": warned, "false": warned and not changed, "missed": changed and not warned}
            counts.update({(method, outcome): int(happened) for outcome, happened in outcomes.items()})
        if ours != changed:
            report(f"{'missed' if changed else 'false'}: {start[:8]}..{end[:8]} {target} {found.reason}")
    return counts


def commit_releases(wheels, repository):
    git(repository.parent, "init", "-q", repository.name)
    for wheel in wheels:
        for entry in repository.glob("[!.]*"):
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(repository, [name for name in archive.namelist() if name.endswith(".py")])
        commit_all(repository, wheel.name)
    return repository


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repository", nargs="?", type=Path, default=Path())
    parser.add_argument("--releases", nargs="+", type=Path, help="wheels to commit, oldest first")
    parser.add_argument("--span", type=int, default=20, help="commits between anchoring and judging")
    parser.add_argument("--starts", type=int, default=5, help="how many starting commits, evenly spread")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        repository = options.repository.resolve()
        if options.releases:
            os.environ.update(scratch_environment(Path(scratch, "home")))
            repository = commit_releases(options.releases, Path(scratch, "releases"))
        commits = git(repository, "rev-list", "--first-parent", "--reverse", "HEAD").split()
        span = min(options.span, len(commits) - 1)
        last = len(commits) - 1 - span
        starts = sorted({last - last * step // max(options.starts - 1, 1) for step in range(options.starts)})
        counts = sum((replay(repository, commits[at], commits[at + span], print) for at in starts), Counter())
    print(f"{len(starts)} spans of {span} commits: {counts['anchors']} anchors, {counts['changed']} changed")
    for method in ("cairn", "file hash"):
        warned, false, missed = (counts[method, outcome] for outcome in ("warnings", "false", "missed"))
        print(f"{method:10} {warned} warnings, {false} false ({false / max(warned, 1):.1%}), {missed} missed")


if __name__ == "__main__":
    main()
