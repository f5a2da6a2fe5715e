"""How often a search finds the right memory, through `cairn.Store` with default settings.

python -m tests.bench.recall DATA [--notes 10000]

DATA holds `retrieval/<set>/{corpus.jsonl,queries.jsonl,qrels.tsv}`. It exits 1 if a floor is missed.
"""

import argparse
import math
import os
import random
import re
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean

from cairn import Store
from cairn.memory.secrets import RULES
from tests.bench.corpus import notes, read_jsonl
from tests.support import git, scratch_environment

LOOKUPS = 300
LOOKUP_FLOOR = 0.96
AMBIGUOUS = "Any three words"
# The folders of a set, its name, and its floors for R@10 and nDCG@10.
SETS = (
    ("locomo-*", "LoCoMo, turns (a tuning set)", 0.69, 0),
    ("bugs-hadoop", "Hadoop duplicate bugs", 0.83, 0.65),
    ("cosqa", "CoSQA", 0.77, 0),
)

_IDENTIFIER = re.compile(r"\b(?:[A-Za-z]\w*_\w+|[a-z]+[A-Z]\w+)\b")
_PATH = re.compile(r"(?<![\w/:.-])\w[\w.-]*(?:/[\w.-]+)+\.[a-z]{1,4}\b(?![\w/.-])")


def labelled(folder):
    """A set's documents by id, and its queries, each with the ids that answer it."""
    documents = {record["_id"]: record for record in read_jsonl(folder / "corpus.jsonl")}
    answers = defaultdict(set)
    for line in (folder / "qrels.tsv").read_text().splitlines()[1:]:
        query, document, grade = line.split("\t")
        if int(grade):
            answers[query].add(document)
    queries = read_jsonl(folder / "queries.jsonl")
    return documents, [(query["text"], answers[query["_id"]]) for query in queries if answers[query["_id"]]]


def lookups(texts, seed=0):
    """Queries of several kinds, each with the position of the one text that it was taken from.

    An identifier or path is used only if no other text has it. Three words are any three of four letters or
    more. Where over five texts have all three, no ranking can tell which was meant, so they are counted
    both with and without those.
    """
    chance = random.Random(seed)
    holders = defaultdict(set)
    for at, text in enumerate(texts):
        for word in re.findall(r"\w+", text.lower()):
            holders[word].add(at)
    words = [sorted(set(re.findall(r"\b[a-z]{4,}\b", text))) for text in texts]
    triples = [(" ".join(chance.sample(own, 3)), at) for at, own in enumerate(words) if len(own) > 2]
    kinds = {
        AMBIGUOUS: triples,
        "Three words that at most five notes share": [
            (query, at)
            for query, at in triples
            if len(set.intersection(*map(holders.get, query.split()))) <= 5
        ],
    }
    for kind, pattern in (("An identifier", _IDENTIFIER), ("A path", _PATH)):
        found = [sorted(set(pattern.findall(text))) for text in texts]
        counts = Counter(name.lower() for names in found for name in names)
        unique = [[name for name in names if counts[name.lower()] == 1] for names in found]
        kinds[kind] = [(chance.choice(names), at) for at, names in enumerate(unique) if names]
    return {kind: chance.sample(queries, min(LOOKUPS, len(queries))) for kind, queries in kinds.items()}


def recall(runs):
    """The mean share of a query's answers that were found."""
    return mean(len(answers & set(found)) / len(answers) for found, answers in runs)


def ndcg(runs):
    """The mean discounted gain of the first ten hits, as a share of the best possible."""
    gains = [1 / math.log2(rank + 2) for rank in range(10)]
    return mean(
        sum(gain for gain, hit in zip(gains, found, strict=False) if hit in answers)
        / sum(gains[: len(answers)])
        for found, answers in runs
    )


def run(scratch, documents, queries, limit):
    """Save documents (name: fields) in a new store, and give each query's hits and answers, as ids."""
    project = Path(tempfile.mkdtemp(dir=scratch))
    git(project, "init", "-q")
    with Store(cwd=project) as store:
        store.init()
        saved = store.save_batch(documents.values(), allow_secrets=RULES)
        ids = {name: memory.id for name, memory in zip(documents, saved, strict=True)}
        store.reindex()
        return [
            ([hit.id for hit in store.search(query, limit=limit)], {ids[name] for name in answers})
            for query, answers in queries
        ]


def run_labelled(scratch, folder):
    records, queries = labelled(folder)
    documents = {
        name: {"title": record["title"], "body": record["text"] or record["title"]}
        for name, record in records.items()
    }
    return run(scratch, documents, queries, 10)


def measure(scratch, data, size):
    """Yield each set's row of the table, and whether it reaches its floors."""
    for pattern, name, recall_floor, ndcg_floor in SETS:
        folders = sorted((data / "retrieval").glob(pattern))
        if not folders:
            raise SystemExit(f"{data} has no retrieval/{pattern}")
        runs = [pair for folder in folders for pair in run_labelled(scratch, folder)]
        figures = f"R@10 {recall(runs):.3f}, nDCG@10 {ndcg(runs):.3f}"
        yield (
            f"| {name} | {len(runs)} | {figures} |",
            recall(runs) >= recall_floor and ndcg(runs) >= ndcg_floor,
        )
    texts = notes(size, data=data)
    kinds = lookups(texts)
    asked = [(query, {at}) for queries in kinds.values() for query, at in queries]
    results = iter(run(scratch, {at: {"body": text} for at, text in enumerate(texts)}, asked, 5))
    for kind, queries in kinds.items():
        share = recall([next(results) for _ in queries])
        row = f"| {kind}, from one of {size:,} notes | {len(queries)} | R@5 {share:.3f} |"
        yield row, share >= LOOKUP_FLOOR or kind == AMBIGUOUS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--notes", type=int, default=10_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in [name for name in os.environ if name.startswith("CAIRN_")]:
            del os.environ[name]
        os.environ.update(scratch_environment(Path(scratch) / "home"))
        print("| Set | Queries | Result |\n|---|---|---|")
        passed = []
        for row, reached in measure(scratch, arguments.data.resolve(), arguments.notes):
            print(row if reached else f"{row} below its floor", flush=True)
            passed.append(reached)
    raise SystemExit(not all(passed))


if __name__ == "__main__":
    main()
