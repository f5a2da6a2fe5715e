"""How well the rules pick out what is worth keeping: python -m tests.bench.capture [development|held-out]"""

import argparse
from pathlib import Path
from typing import NamedTuple

from cairn.capture import rules
from cairn.capture.transcripts import Message, Role
from cairn.operations.learn import wilson

DATA = Path(__file__).parent / "data"


class Score(NamedTuple):
    messages: int
    wanted: int
    right: list[str]
    wrong: list[str]
    missed: list[str]


def score(name):
    """A line is a message, an assistant's if it starts with `A: `. {{Braces}} mark what is worth keeping.

    A candidate is right if its sentence holds a marked span, or lies within one.
    """
    lines = (DATA / f"messages-{name}.txt").read_text("utf-8").splitlines()
    lines = [line.replace("\\n", "\n") for line in lines if not line.startswith("#")]
    right, wrong, missed, wanted = [], [], [], 0
    for line in lines:
        spans = [part.partition("}}")[0] for part in line.split("{{")[1:]]
        role = Role.ASSISTANT if line.startswith("A: ") else Role.USER
        message = Message(role, line.removeprefix("A: ").replace("{{", "").replace("}}", ""))
        quotes = [candidate.quote for candidate in rules.extract([message])]
        for quote in quotes:
            (right if any(span in quote or quote in span for span in spans) else wrong).append(quote)
        missed += [span for span in spans if not any(span in quote or quote in span for quote in quotes)]
        wanted += len(spans)
    return Score(len(lines), wanted, right, wrong, missed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", nargs="?", default="held-out", choices=["development", "held-out"])
    found = score(parser.parse_args().set)
    for label, texts in (("wrong", found.wrong), ("missed", found.missed)):
        print(*(f"{label}: {text}" for text in texts), sep="\n")
    print(f"\n{found.messages} messages")
    for name, hits, total in (
        ("precision", len(found.right), len(found.right) + len(found.wrong)),
        ("recall", found.wanted - len(found.missed), found.wanted),
    ):
        low, high = wilson(hits, total)
        print(f"{name}: {hits} of {total}, {hits / total:.0%} (95% interval {low:.0%} to {high:.0%})")


if __name__ == "__main__":
    main()
