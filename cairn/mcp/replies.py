"""Results as compact text for an agent. Whatever came from a memory is quoted."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from cairn import cards
from cairn.results import Hit, Listing, Memory, Saved, plain

MAX_CHARACTERS = 30_000
"""Well within the 25,000 tokens that the strictest host takes from a tool."""
PAGE = 20_000

_FIELDS = ("topic", "key", "tags", "task", "scope", "supersedes", "links", "expires", "author", "meta")


def with_notices(text: str, result: object) -> str:
    if len(text) > MAX_CHARACTERS:
        cut = len(text) - MAX_CHARACTERS
        text = f"{text[:MAX_CHARACTERS]}\nnote: {cut:,} more characters are cut; ask for less"
    notices = (f"note: {cards.inert(' '.join(line.split()))}" for line in getattr(result, "notices", ()))
    return "\n".join([text, *notices])


def anything(result: Any) -> str:
    """Any result: a memory as its card, a list item by item, and the rest as quoted names and values."""
    if isinstance(result, Memory):
        explanation = [cards.quoted("\n".join(result.explanation))] if result.explanation else []
        score = [f"score {result.score:.3f}"] if explanation and isinstance(result, Hit) else []
        return "\n".join([cards.card(result), *score, *explanation])
    if isinstance(result, Listing):
        more = [f"{result.total - len(result)} more; raise limit"] if result.total > len(result) else []
        return "\n\n".join([*map(anything, result), *more]) or "Nothing found."
    values = {name: value for name, value in plain(result).items() if name != "notices"}
    return cards.quoted("\n".join(_lines(values)) or "Nothing.")


def titles(memories: Listing[Memory]) -> str:
    more = [f"{memories.total - len(memories)} more; raise limit"] if memories.total > len(memories) else []
    return "\n".join([*(f"{cards.heading(m)}\n{cards.quoted(m.title)}" for m in memories), *more]) or "None."


def whole(memory: Memory, offset: int = 0) -> str:
    """A memory with its fields. A long one comes a page at a time."""
    fields = {name: plain(getattr(memory, name)) for name in _FIELDS}
    fields |= {"anchors": [anchor.target for anchor in memory.anchors], "sources": plain(memory.sources)}
    details = "\n".join(_lines(fields))
    end = offset + PAGE
    lines = [
        anything(replace(memory, body=memory.body[offset:end])),
        cards.quoted(f"\n{details}") if details else "",
        f"{memory.trust}, revision {memory.revision[:12]}",
        f"note: the text goes on; get it again with offset {end}" if len(memory.body) > end else "",
    ]
    return "\n".join(filter(None, lines))


def written(memory: Memory, verb: str = "") -> str:
    """The outcome of a write, without the text that the agent has just sent."""
    lines = [f"{memory.result if isinstance(memory, Saved) else verb} {cards.heading(memory)}".strip()]
    if isinstance(memory, Saved):
        if memory.supersedes:
            lines.append(f"supersedes {', '.join(memory.supersedes)}")
        if memory.anchors:
            lines.append(cards.quoted(f"Anchors: {', '.join(anchor.target for anchor in memory.anchors)}"))
        if memory.similar:
            lines.append("Similar; if yours repeats or corrects one, archive the one that should go:")
            lines += [cards.quoted(f"{near.id} {near.title}") for near in memory.similar]
    lines += [cards.quoted(f"Stale: {reason}") for reason in memory.stale_reasons]
    return "\n".join(lines)


def _lines(value: Any) -> Iterator[str]:
    """Plain data as an outline, without what is empty. A memory within it is only named."""
    if isinstance(value, dict) and {"id", "title", "freshness"} <= value.keys():
        yield f"{value['id']} {value['title']}"
        yield from (f"  stale: {reason}" for reason in value["stale_reasons"])
    elif isinstance(value, dict):
        for name, item in value.items():
            lines = list(_lines(item))
            if len(lines) > 1:
                yield from (f"{name}:", *(f"  {line}" for line in lines))
            elif lines:
                yield f"{name}: {lines[0]}"
    elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        for item in value:
            yield from (f"{'  ' if number else '- '}{line}" for number, line in enumerate(_lines(item)))
    elif value not in (None, "", []):
        yield from (", ".join(map(str, value)) if isinstance(value, list) else str(value)).split("\n")
