"""A markdown file: its headings, and the section under each."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import TYPE_CHECKING

from cairn.anchors.tokens import digest

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(?:.*\n)*?---[ \t]*(?:\n|\Z)")
_LINK = re.compile(r"\]\([^()]*\)")
_COMMENT = re.compile(r"<!--(?:(?!<!--|-->).)*-->\s*", re.DOTALL)


def slug(heading: str) -> str:
    """The fragment that links to a heading on GitHub."""
    return re.sub(r"[^\w\- ]", "", _LINK.sub("", heading).lower().lstrip("# ")).replace(" ", "-")


@cache
def _markdown(*, inline: bool) -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"inline_definitions": True}).enable("table")
    return parser if inline else parser.disable("inline")


class Prose:
    """A section runs to the next heading of its level or above. Wrapping and list markers do not count."""

    def __init__(self, source: bytes) -> None:
        text = source.decode(errors="backslashreplace")
        self._front = front[0] if (front := _FRONT_MATTER.match(text)) else ""
        self._lines = text.rstrip("\n").count("\n") + 1
        body = "\n" * self._front.count("\n") + text[len(self._front) :]
        self._blocks = _markdown(inline=False).parse(body)

    @property
    def names(self) -> Iterable[str]:
        return self._sections.keys()

    def resolve(self, name: str) -> list[str]:
        return [slug(name)] if slug(name) in self._sections else []

    def fingerprint(self, name: str | None) -> str:
        """Of a slug, or of the whole file."""
        if name is None:
            return digest([self._front.encode(), *_meaning(self._blocks)])
        return digest(
            text for start, end in self._sections[name] for text in _meaning(self._blocks[start:end])
        )

    def spans(self, name: str) -> list[tuple[int, int]]:
        return [(self._line(start) + 1, self._line(end)) for start, end in self._sections[name]]

    def _line(self, at: int) -> int:
        return (self._blocks[at].map or [0])[0] if at < len(self._blocks) else self._lines

    @cached_property
    def _sections(self) -> dict[str, list[tuple[int, int]]]:
        """A repeated heading's slug means all of them; `slug-1` is the second alone, as on GitHub."""
        blocks = self._blocks
        ends: dict[int, int] = {}
        unfinished: list[int] = []
        for at, block in enumerate(blocks):
            if block.type == "heading_open":
                while unfinished and blocks[unfinished[-1]].tag >= block.tag:
                    ends[unfinished.pop()] = at
                unfinished.append(at)
                ends[at] = len(blocks)
        sections: dict[str, list[tuple[int, int]]] = {}
        for start, end in ends.items():
            sections.setdefault(slug(blocks[start + 1].content), []).append((start, end))
        for name, same in list(sections.items()):
            for number, section in enumerate(same[1:], 1):
                sections.setdefault(f"{name}-{number}", [section])
        return sections


def _meaning(blocks: Iterable["Token"]) -> Iterator[bytes]:
    """Blocks as HTML would have them, so that the parser's own names stay out of fingerprints."""
    for block in blocks:
        if block.type == "inline":
            html = _markdown(inline=True).renderInline(_COMMENT.sub("", block.content))
            text = " ".join(html.split())
        elif block.type == "html_block":
            text = _COMMENT.sub("", block.content).strip()
        elif block.type == "definition":
            text = " ".join(block.meta[part] for part in ("id", "url", "title"))
        elif block.tag == "code":
            text = f"<code {block.info.strip()}>{block.content}"
        else:
            text = "" if block.tag == "p" and block.nesting < 0 else f"<{block.tag} {block.nesting}>"
        if text:
            yield text.encode()
