import random

import pytest

from cairn.git import standalone
from cairn.git.graph import divergence
from cairn.git.store import GitStore
from tests.support import git


@pytest.fixture
def store(tmp_path):
    standalone.create(tmp_path / ".cairn")
    with GitStore(tmp_path / ".cairn") as store:
        yield store


def on(store, parent, **documents):
    files = {f"fact/{name}.md": text and text.encode() for name, text in documents.items()}
    return store.commit(store.edited_tree(parent, files), [parent], "Change", "ana")


def merge(store, ours, theirs):
    return store.commit(store.merged_tree(ours, theirs, "p"), [ours, theirs], "Merge", "ana")


def texts(store, commit):
    return sorted(store.read(commit, path).decode() for path in store.documents(commit))


def criss_cross(store, left, right):
    return merge(store, left, right), merge(store, right, left)


def test_edits_after_a_criss_cross_merge_cleanly(store):
    base = on(store, None, a="1\n2\n")
    ours, theirs = criss_cross(store, on(store, base, a="one\n2\n"), on(store, base, a="1\ntwo\n"))
    ours, theirs = on(store, ours, a="ONE\ntwo\n"), on(store, theirs, a="one\nTWO\n")
    assert len(store.merge_bases(ours, theirs)) == 2
    assert texts(store, merge(store, ours, theirs)) == ["ONE\nTWO\n"]


def test_a_file_restored_after_a_criss_cross_stays(store):
    base = on(store, None, a="a\n")
    ours, theirs = criss_cross(store, on(store, base, a=None), on(store, base, b="b\n"))
    assert texts(store, merge(store, on(store, ours, a="a\n"), theirs)) == ["a\n", "b\n"]


def test_a_clash_that_two_clones_merged_forks_once(store):
    base = on(store, None, a="a\n")
    ours, theirs = criss_cross(store, on(store, base, a="left\n"), on(store, base, a="right\n"))
    assert store.tree(ours) == store.tree(theirs)
    assert len(texts(store, merge(store, on(store, ours, b="b\n"), on(store, theirs, c="c\n")))) == 4


def test_a_folder_emptied_on_one_side_keeps_what_the_other_adds(store):
    base = on(store, None, a="a\n")
    assert texts(store, merge(store, on(store, base, a=None), on(store, base, b="b\n"))) == ["b\n"]


def test_histories_part_where_git_says_they_do(store):
    chance = random.Random(4)
    commits = [on(store, None)]
    for number in range(60):
        parents = dict.fromkeys(chance.choices(commits[-6:], k=2))
        commits.append(store.commit(None, list(parents), str(number), "ana"))
    store.objects.flush()
    for ours, theirs in (chance.sample(commits, 2) for _ in range(15)):
        parted = divergence(store.objects, [ours], [theirs])
        assert parted.bases == sorted(git(store.root, "merge-base", "--all", ours, theirs).split())
        assert {c.id for c in parted.ours} == set(git(store.root, "rev-list", ours, f"^{theirs}").split())
