from datetime import timedelta
from pathlib import Path

import pytest

from cairn import Store
from cairn.errors import InvalidInput, Refused
from cairn.memory import schema
from cairn.memory.record import Source
from tests.support import commit_all, git


def suggested(store, kind):
    return [set(suggestion.ids) for suggestion in store.curate(kind=kind)]


def test_curate_tells_duplicates_from_contradictions_and_changes_nothing(store, repo, cairn):
    texts = [
        "The port is 8080.",
        "The port is 9090.",
        "Uploads larger than 25 MB are rejected by nginx with a 413.",
        "nginx returns 413 for any upload over 25 MB.",
        "Releases are cut on Mondays.",
    ]
    ids = [store.save(text).id for text in texts]
    store.save("The port is 7070.", scope="team:web")
    commit_all(repo)
    assert suggested(store, "contradiction") == [set(ids[:2])]
    assert suggested(store, "duplicate") == [set(ids[2:4])]
    assert "cairn merge" in cairn("curate").out
    assert not git(repo, "status", "--porcelain")


@pytest.mark.usefixtures("keywords")
class TestWithoutAModel:
    def test_an_empty_store_has_nothing_to_suggest(self, store):
        assert not store.curate()

    def test_a_private_memory_that_keeps_being_saved_deserves_promotion(self, store):
        for _ in range(2):
            name = store.save("Run the linter first.", private=True).id
        assert not suggested(store, "promote")
        reworded = store.save("First, run the linter!", private=True).id
        assert suggested(store, "promote") in ([{name}], [{reworded}])
        store.save("Run the linter first.")
        assert not suggested(store, "promote")

    def test_only_long_stale_and_unrecalled_private_memories_are_culled(self, store, repo):
        (repo / "a.py").write_text("A = 1\n")
        stale = store.save("Old and stale", anchors=["a.py"], created="2020-01-01").id
        unread = store.save("Mine, unread", private=True, created="2020-01-01").id
        store.save("Newly written", anchors=["a.py"])
        store.save("Shared, unread here", created="2020-01-01")
        store.get(store.save("Recalled lately", private=True, created="2020-01-01").id)
        (repo / "a.py").write_text("A = 2\n")
        assert set().union(*suggested(store, "cull")) == {stale, unread}

    def test_merge_keeps_the_first_and_repairs_links(self, store, cairn):
        kept = store.save("Use pnpm.", tags="js").id
        copy = store.save("We use pnpm", title="Packages", tags="tools", key="installer", why="Speed").id
        linker = store.save(f"See [[Packages]], [[{copy}|this]] and `[[Packages]]`.", links=copy).id
        merged = cairn("merge", kept, copy, "--json").json
        assert (merged["tags"], merged["key"], merged["why"]) == (["js", "tools"], "installer", "Speed")
        assert store.get(copy).superseded_by == (kept,)
        assert store.get(linker).links == (kept,)
        assert store.get(linker).body == f"See [[{kept}|Packages]], [[{kept}|this]] and `[[Packages]]`."
        assert store.lint(strict=True).ok

    def test_merge_refuses_what_would_lose_an_answer(self, store):
        narrow, wide = store.save("A", scope="team:web", key="a").id, store.save("B", key="b").id
        for refs, error in [
            ((narrow, wide), Refused),
            ((wide, narrow), Refused),
            ((wide, wide), InvalidInput),
        ]:
            with pytest.raises(error):
                store.merge(*refs)

    def test_promote_shares_the_text_and_nothing_else_that_is_private(self, store, repo):
        (repo / "a.py").write_text("A = 1\n")
        other = store.save("My worry", private=True).id
        receipts = [Source("transcript:s1", "as my boss said"), Source("docs/a.md")]
        name = store.save("A is one.", private=True, links=other, sources=receipts, anchors=["a.py"]).id
        moved = store.promote(name)
        assert (moved.id, moved.store, moved.scope, moved.freshness) == (name, "project", (), "fresh")
        text = Path(moved.path).read_text()
        assert not any(private in text for private in ("boss", other, "repo:"))
        assert [hit.store for hit in store.search("one")] == ["project"]
        assert store.get(name).store == "project"

    def test_promoting_what_is_already_shared_points_private_links_at_that(self, store):
        shared = store.save("A is one.", why="Theirs").id
        name = store.save("A is one.", private=True, why="Mine").id
        linker = store.save("See also", private=True, links=name).id
        assert (store.promote(name).id, store.get(shared).why) == (shared, "Theirs")
        assert store.get(linker).links == (shared,)

    def test_a_promotion_that_waits_for_review_keeps_the_private_copy(self, repo):
        store = Store()
        store.init(standalone=True)
        with (repo / ".cairn" / "config.toml").open("a") as config:
            config.write('review = "required"\n')
        name = store.save("A is one.", private=True).id
        assert not store.promote(name).replaces
        assert Store("personal").get(name).status == "active"


@pytest.fixture
def later(monkeypatch, keywords):
    def later(days):
        moment = schema.now() + timedelta(days=days)
        monkeypatch.setattr(schema, "now", lambda: moment)

    return later


def steps(store, **options):
    return {step.id: step.action for step in store.gc(**options)}


def test_gc_archives_after_a_week_and_removes_a_month_later(later, store, repo, cairn):
    first, second, third = (store.save(f"Version {number}", key="version").id for number in range(3))
    later(6)
    assert not steps(store)
    later(1)
    assert "would archive" in cairn("gc").out
    assert steps(store, apply=True) == {first: "archive", second: "archive"}
    commit_all(repo)
    later(29)
    assert not steps(store)
    later(1)
    assert steps(store, apply=True) == {first: "remove", second: "remove"}
    assert "Version" not in Path(store.get(first).path).read_text()
    assert [memory.id for memory in store.list()] == [third]
    assert store.restore(second).body == "Version 1"


def test_gc_keeps_what_is_cited_or_could_not_be_restored(later, store, repo):
    cited, free = (store.save(text, expires="1d").id for text in ("Cited", "Free"))
    store.save("See [[Cited]]")
    commit_all(repo)
    uncommitted = store.archive(store.save("Uncommitted").id).id
    later(31)
    assert steps(store, apply=True) == {cited: "keep", uncommitted: "keep", free: "remove"}


def test_gc_refuses_to_remove_a_large_share_at_once(later, store, repo):
    store.save_batch({"body": f"Note {number}", "expires": "1d"} for number in range(8))
    commit_all(repo)
    later(31)
    with pytest.raises(Refused):
        store.gc(apply=True)
    assert not git(repo, "status", "--porcelain")
    assert len(store.gc(apply=True, force=True)) == 8


def test_a_merge_of_old_memories_starts_their_week_afresh(later):
    store = Store("personal")
    store.merge(*(store.save(text, created="2020-01-01").id for text in "AB"))
    assert not steps(store)
