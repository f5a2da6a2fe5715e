from pathlib import Path

import pytest

from cairn.errors import Refused

pytestmark = pytest.mark.usefixtures("keywords")

CONTESTS = {
    "a fork": ("id: ma", "id: mb\nconflicts_with: [ma]"),
    "one key": ("id: ma\nkey: port", "id: mb\nkey: port"),
    "one id": ("id: ma", "id: ma"),
    "two successors": ("id: ma\nsupersedes: [mold]", "id: mb\nsupersedes: [mold]"),
    "a cycle": ("id: ma\nsupersedes: [mb]", "id: mb\nsupersedes: [ma]"),
    "an edit after a supersession": ("id: ma\nsuperseded_by: [mb]", "id: mb\nsupersedes: [ma@00000000]"),
}


@pytest.mark.parametrize("winner", ["a", "b"])
@pytest.mark.parametrize("kind", CONTESTS)
def test_every_kind_of_contest_is_listed_and_can_go_either_way(store, kind, winner):
    for name, header in zip(["a", "b", "old"], [*CONTESTS[kind], "id: mold\nstatus: archived"], strict=True):
        Path(f".cairn/memories/{name}.md").write_text(f"---\n{header}\n---\n{name}\n")
    contested = store.conflicts()
    assert sorted(memory.body for memory in contested) == ["a", "b"]
    assert all(memory.contested and memory.explanation for memory in contested)
    assert not store.resolve(f"{winner}.md").contested
    assert ([memory.body for memory in store.list()], store.conflicts().total) == ([winner], 0)


def test_the_command_lists_and_resolves(store, cairn):
    first = store.save("port 80")
    with pytest.raises(Refused, match="not contested"):
        store.resolve(first.id)
    second = store.save("port 90", conflicts_with=[first.id])
    assert "port 80" in cairn("conflicts").out
    assert cairn("conflicts", "--keep", second.id, "--json").json["supersedes"] == [first.id]
    assert cairn("conflicts").out == "Nothing is contested\n"
