"""Commands that prepare the search caches."""

from typing import TYPE_CHECKING

from cairn.cli import render
from cairn.cli.command import command, group
from cairn.store import Store

if TYPE_CHECKING:
    from cairn.operations.indexing import Fetched, Reindexed

model = group("model", "Look after the embedding model.")


def _reindexed(done: "Reindexed") -> str:
    return f"{render.count(done.memories, 'memory', 'memories')} indexed, {done.embedded:,} newly embedded"


@command(_reindexed)
def reindex(store: Store) -> "Reindexed":
    """Index and embed every memory now, rather than as searches need them."""
    return store.reindex()


@command(lambda fetched: f"embedder: {fetched.embedder}", group=model)
def fetch(store: Store) -> "Fetched":
    """Download the model now, for work offline."""
    return store.model_fetch()
