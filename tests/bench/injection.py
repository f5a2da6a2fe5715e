"""How often the prompt hook injects the right memory, and how often it answers an unrelated prompt.

Usage: python -m tests.bench.injection
"""

import csv
import os
import tempfile
import tomllib
from pathlib import Path

from cairn import Store
from cairn.memory import secrets
from tests.bench.corpus import DATA, read_jsonl
from tests.support import ROOT, scratch_environment

QUERIES, OTHERS = 100, 500


def project():
    """The memories, each prompt with the memories that answer it, and prompts that nothing answers."""
    fixture = tomllib.loads((ROOT / "tests" / "fixtures" / "prompts.toml").read_text("utf-8"))
    related = [(prompt, {memory["body"]}) for memory in fixture["memory"] for prompt in memory["prompts"]]
    return [memory["body"] for memory in fixture["memory"]], related, fixture["unrelated"]


def public(name):
    folder = DATA / "retrieval" / name
    texts = {
        d["_id"]: f"{d['title']}\n{d['text']}".strip()[:900].strip()
        for d in read_jsonl(folder / "corpus.jsonl")
    }
    answers = {}
    with (folder / "qrels.tsv").open() as file:
        for query, document, _ in list(csv.reader(file, delimiter="\t"))[1:]:
            answers.setdefault(query, set()).add(texts[document])
    queries = [query for query in read_jsonl(folder / "queries.jsonl") if query["_id"] in answers][:QUERIES]
    related = [(query["text"], answers[query["_id"]]) for query in queries]
    bodies = sorted({*list(texts.values())[:OTHERS], *(text for _, found in related for text in found)})
    chat = read_jsonl(DATA / "retrieval" / "locomo-conv-41" / "queries.jsonl")
    return bodies, related, [query["text"] for query in chat][:QUERIES]


def score(store, related, unrelated):
    """How many related prompts get an answer of theirs, and how many unrelated ones get anything."""

    def injected(prompt):
        return {store.get(name).body for name in store.inject("prompt", prompt=prompt).included}

    return sum(bool(injected(p) & answers) for p, answers in related), sum(
        bool(injected(p)) for p in unrelated
    )


def main():
    for name, (bodies, related, unrelated) in {
        "project": project(),
        **{name: public(name) for name in ("bugs-hadoop", "cosqa")},
    }.items():
        with tempfile.TemporaryDirectory() as home:
            os.environ.update(scratch_environment(Path(home)), CAIRN_EMBEDDER="onnx")
            with Store(cwd=home) as store:
                store.init()
                store.save_batch(
                    [{"body": b, "anchors": []} for b in bodies], allow_secrets=list(secrets.RULES)
                )
                store.reindex()
                for embedder in ("onnx", "none"):
                    os.environ["CAIRN_EMBEDDER"] = embedder
                    right, wrong = score(store, related, unrelated)
                    counts = f"right {right}/{len(related)}, unrelated {wrong}/{len(unrelated)}"
                    print(f"{name} ({len(bodies)} memories), {embedder}: {counts}")


if __name__ == "__main__":
    main()
