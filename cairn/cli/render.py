"""Results as text for a terminal."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from cairn import cards
from cairn.results import Listing, Memory

T = TypeVar("T")


def line(memory: Memory) -> str:
    """A memory on one line."""
    return f"{cards.heading(memory)} > {memory.title}".removesuffix(" > ")


def whole(memory: Memory) -> str:
    """A memory with all its fields."""
    details = {
        "topic": memory.topic,
        "key": memory.key,
        "tags": memory.tags,
        "task": memory.task,
        "scope": memory.scope,
        "layer": "" if memory.layer == Memory.layer else memory.layer,
        "supersedes": memory.supersedes,
        "links": memory.links,
        "anchors": [anchor.target for anchor in memory.anchors],
        "sources": [f"{s.ref} ({s.excerpt})" if s.excerpt else s.ref for s in memory.sources],
        "expires": memory.expires,
        "author": memory.author,
        **{f"meta.{key}": value for key, value in memory.meta.items()},
    }
    quoted = [cards.quoted(f"\n{text}")] if (text := table(details)) else []
    standing = table({"trust": memory.trust, "revision": memory.revision[:12], "path": memory.path})
    return "\n".join([cards.card(memory), *quoted, standing, *memory.explanation])


def table(rows: Mapping[str, Any]) -> str:
    """Names and values in two columns, without the empty ones."""
    shown = {name: _cell(value) for name, value in rows.items() if value}
    width = max(map(len, shown), default=0) + 2
    return "\n".join(f"{name + ':':<{width}}{value}" for name, value in shown.items())


def each(show: Callable[[T], str], none: str, separator: str = "\n") -> Callable[[Listing[T]], str]:
    """Shows a list item by item, or says `none`."""

    def show_all(items: Listing[T]) -> str:
        more = (
            [f"… and {items.total - len(items)} more; --limit 0 gives all"]
            if items.total > len(items)
            else []
        )
        return separator.join([*map(show, items), *more]) if items else none

    return show_all


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or f'{noun}s'}"


def _cell(value: object) -> str:
    many = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    return " ".join((", ".join(map(str, value)) if many else str(value)).split())  # type: ignore[call-overload]
