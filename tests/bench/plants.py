"""Duplicates and contradictions to plant among natural notes.

Half of each kind are made by rule from notes of the corpus. The other half are pairs of short engineering
notes that a model wrote, in `data/plants-<set>.txt`, because no rule paraphrases the way a writer does.
"""

import random
import re
from pathlib import Path
from typing import NamedTuple

DATA = Path(__file__).parent / "data"

_PAIRS = """
fix/repair fixed/repaired fixes/repairs add/introduce added/introduced remove/delete removed/deleted
use/employ using/employing used/employed error/failure errors/failures bug/defect change/alter
changed/altered update/refresh updated/refreshed allow/permit make/render when/whenever because/since
also/additionally new/fresh now/currently issue/problem issues/problems option/switch function/routine
support/handling check/verify some/several only/just but/however so/therefore need/require needed/required
show/display build/compile directory/folder correct/right really/truly great/excellent get/obtain
return/yield returns/yields should/ought-to with/along-with in/within
"""
SYNONYMS = dict(pair.split("/") for pair in _PAIRS.split())
OPENERS = ("Note that", "FYI:", "Worth remembering:", "As we found out earlier,", "Reminder for the team:")
CLOSERS = ("Keep this in mind.", "This came up again in review.", "Worth knowing before you start.")
FILLERS = {"the", "a", "an", "that", "is", "are", "be", "of", "to", "it"}


class Plant(NamedTuple):
    kind: str
    way: str
    original: str
    copy: str


def plants(notes, count, seed, written):
    """`count` duplicates and `count` contradictions. The originals of the ruled ones are among `notes`."""
    chance = random.Random(seed)
    unused = iter(chance.sample(notes, len(notes)))
    made = []
    for kind, ways in (("duplicate", REWORDINGS), ("contradiction", CHANGES)):
        own = [plant for plant in read(written) if plant.kind == kind][: count // 2]
        while len(own) < count:
            way, note = ways[len(own) % len(ways)], next(unused)
            copy = way(note, chance)
            if copy and copy != note:
                # Whoever writes a contradiction often words it a little differently too.
                reworded = kind == "contradiction" and chance.random() < 0.5
                copy = chance.choice([synonyms, framed, retyped])(copy, chance) if reworded else copy
                own.append(Plant(kind, way.__name__, note, copy))
        made += own
    return made


def read(name):
    """Lines of `way | original | copy`. The way `paraphrase` marks a duplicate."""
    lines = (DATA / f"plants-{name}.txt").read_text("utf-8").splitlines()
    rows = [[part.strip() for part in line.split(" | ")] for line in lines if not line.startswith("#")]
    return [
        Plant("duplicate" if way == "paraphrase" else "contradiction", f"written {way}", original, copy)
        for way, original, copy in rows
    ]


def synonyms(note, chance):
    return " ".join(SYNONYMS.get(word.lower(), word).replace("-to", " to") for word in note.split())


def framed(note, chance):
    return f"{chance.choice(OPENERS)} {note} {chance.choice(CLOSERS)}"


def retyped(note, chance):
    """Lower case, less punctuation, and two slips of the fingers."""
    words = re.sub(r"[,()\"'`*]", "", note.lower()).split()
    long = [place for place, word in enumerate(words) if word.isalpha() and len(word) > 5]
    for place in chance.sample(long, min(2, len(long))):
        word = words[place]
        words[place] = word[:2] + word[3] + word[2] + word[4:]
    return " ".join(words)


def shortened(note, chance):
    """The first three quarters, in telegraphic style."""
    words = note.split()
    return " ".join(word for word in words[: len(words) * 3 // 4] if word.lower() not in FILLERS)


def rearranged(note, chance):
    sentences = re.split(r"(?<=[.!?]) ", note)
    whole = sentences[:-1]
    return len(whole) > 1 and " ".join([*chance.sample(whole, len(whole)), sentences[-1]])


def mixed(note, chance):
    return framed(synonyms(shortened(note, chance), chance), chance)


def number(note, chance):
    def other(match):
        return str(int(match[0]) * chance.choice([2, 3, 10]) + 1)

    return _one_of(r"(?<![\w.#-])\d{1,5}(?![\w-])", other, note, chance)


def negation(note, chance):
    if chance.random() < 0.5:
        return _one_of(r" (?:not|never)\b", lambda match: "", note, chance)
    verbs = r"\b(?:is|are|does|should|can|will|must|was)(?= (?!not)[a-z])"
    return _one_of(verbs, lambda match: f"{match[0]} {chance.choice(['not', 'never'])}", note, chance)


def order(note, chance):
    if chance.random() < 0.3:
        flipped = {"before": "after", "after": "before"}
        return _one_of(r"\b(?:before|after)\b", lambda match: flipped[match[0]], note, chance)
    things = r"(?<= )(\w{4,}) (before|after|instead of|rather than|over|into|then) (\w{4,})(?= )"
    return _one_of(things, lambda match: f"{match[3]} {match[2]} {match[1]}", note, chance)


def _one_of(pattern, change, note, chance):
    found = list(re.finditer(pattern, note))
    match = found and chance.choice(found)
    return match and note[: match.start()] + change(match) + note[match.end() :]


REWORDINGS = (synonyms, framed, retyped, shortened, rearranged, mixed)
CHANGES = (number, negation, order)
