"""What `curate` finds of planted duplicates and contradictions: python -m tests.bench.curate --help"""

import argparse
import os
import tempfile
import time
from collections import Counter
from pathlib import Path

from cairn import Store
from tests.bench import corpus, plants
from tests.support import cairn_process, git, scratch_environment


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=10_000, help="memories in the store")
    parser.add_argument("--plants", type=int, default=100, help="of each kind")
    parser.add_argument("--seed", type=int, default=2, help="the thresholds were tuned on 0")
    parser.add_argument("--written", default="held-out", choices=["development", "held-out"])
    options = parser.parse_args()
    # Written pairs bring their own originals, so a plant adds one memory or two.
    notes = corpus.notes(options.size - 3 * options.plants, options.seed)
    planted = plants.plants(notes, options.plants, options.seed, options.written)
    texts = list(
        dict.fromkeys([*notes, *(text for plant in planted for text in (plant.original, plant.copy))])
    )
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(scratch_environment(Path(scratch, "home")))
        git(scratch, "init", "-q", "project")
        project = Path(scratch, "project")
        with Store(cwd=project) as store:
            store.init()
            for number, text in enumerate(texts):
                (project / ".cairn" / "memories" / f"{number}.md").write_text(
                    f"---\nid: n{number}\n---\n{text}\n", "utf-8"
                )
        ids = {text: f"n{number}" for number, text in enumerate(texts)}
        print(f"{len(texts):,} memories, seed {options.seed}, {options.written} pairs")
        measure("With no model", project, planted, ids, {"CAIRN_EMBEDDER": "none"})
        cairn_process("reindex", cwd=project)
        measure("With vectors", project, planted, ids, {})


def measure(name, project, planted, ids, environment):
    started, before = time.perf_counter(), os.times()
    suggestions = cairn_process("curate", "--json", cwd=project, env=os.environ | environment).json["results"]
    seconds, cpu = time.perf_counter() - started, sum(os.times()[2:4]) - sum(before[2:4])
    print(f"\n{name}: {seconds:.1f} s for the whole command ({cpu:.1f} s of CPU)")
    for kind in ("duplicate", "contradiction"):
        groups = [set(item["ids"]) for item in suggestions if item["kind"] == kind]
        pairs = {plant: {ids[plant.original], ids[plant.copy]} for plant in planted if plant.kind == kind}
        found = [plant for plant, pair in pairs.items() if any(pair <= group for group in groups)]
        right = sum(any(pair <= group for pair in pairs.values()) for group in groups)
        print(
            f"  {kind}: found {len(found)} of {len(pairs)}; {right} of {len(groups)} suggestions are plants"
        )
        hits, ways = Counter(plant.way for plant in found), Counter(plant.way for plant in pairs)
        print("    " + ", ".join(f"{way} {hits[way]}/{count}" for way, count in ways.items()))


if __name__ == "__main__":
    main()
