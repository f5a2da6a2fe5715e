"""A frontmatter header as a list of entries, so that one odd line or one edit leaves the others alone."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from cairn.errors import InvalidInput, TooLarge

if TYPE_CHECKING:
    from frontmatter.default_handlers import YAMLHandler

MAX_BYTES = 64_000
MAX_DEPTH = 16
FENCE = "---\n"
# People write these as sentences, so a `#` or a leading `[` in them is part of the text.
PROSE = frozenset({"title", "why", "task", "name", "description", "summary"})

_OPENING = re.compile(r"\s*^-{3,}[ \t]*\n", re.MULTILINE)
_CLOSING = re.compile(r"^-{3,}[ \t]*(?:\n|\Z)", re.MULTILINE)
_KEY = re.compile(r"""(?:"([^"\n]+)"|'([^'\n]+)'|([\w$@][^:\n]{0,99}?))[ \t]*:(?!//)""")
_COMMENT = re.compile(r"(?:^|\s)#\s.*")
_PROSE_COMMENT = re.compile(r"\s\s#\s.*")
_PLAIN = re.compile(r"(?!(?:yes|no|on|off|true|false|null|y|n)\Z)[^\W\d_](?!.*(?:: | #|:\Z| \Z))", re.I)
_WORDS = re.compile(r" \[(\w[\w@:/.-]*+(?<!:)(?:, \w[\w@:/.-]*+(?<!:))*+)\]\n")
_PAIR = re.compile(r"(\w+): (\w[\w@:/.#-]*+(?<!:))")
_ITEMS = re.compile(rf"(?:\n  - {_PAIR.pattern}(?:\n    {_PAIR.pattern})*+)++\n")
_PLAIN_ITEM = re.compile(r"[\w@:/.-]+")


class Entry(NamedTuple):
    """One key with the exact lines that give its value. Comments and blank lines have no key."""

    key: str
    text: str

    @property
    def name(self) -> str:
        """The key in the spelling that Cairn uses for its own fields."""
        return self.key.lower().replace("-", "_").replace(" ", "_")

    @property
    def value(self) -> Any:
        """A string, or lists and mappings of strings. What is not valid YAML is the text as typed."""
        match = _KEY.match(self.text)
        rest = self.text[match.end() :] if match else ""
        typed = rest.strip()
        prose = self.name in PROSE
        if rest.count("\n") > 1 or typed.startswith(("'", '"') if prose else ("'", '"', "[", "{", "|", ">")):
            with suppress(ValueError):
                return _load(rest)
            with suppress(ValueError):
                return _load(rest.expandtabs(2))
            return " ".join(typed.split())
        if "#" in typed:
            typed = (_PROSE_COMMENT if prose else _COMMENT).sub("", typed).rstrip()
        return "" if typed in ("~", "null") and not prose else typed


def split(text: str) -> tuple[list[Entry], str]:
    """The header's entries and the exact text after it. A file that opens with a mere rule has no header."""
    opening = _OPENING.match(text)
    if not opening:
        return [], text
    closing = _CLOSING.search(text, opening.end())
    header = text[opening.end() : closing.start() if closing else None]
    entries = _entries(header)
    if entries is None or not (closing or (entries and entries[0].key)):
        return [], text
    if not closing:
        raise InvalidInput("the header is never closed", "end it with a line of three dashes (---)")
    if len(header.encode()) > MAX_BYTES:
        raise TooLarge(f"the header is larger than {MAX_BYTES:,} bytes", "move long text into the body")
    if "&" in header and "*" in header:
        _refuse_aliases(entries)
    return entries, text[closing.end() :]


def join(entries: list[Entry], body: str) -> str:
    """The inverse of `split`."""
    return "".join([FENCE, *(entry.text for entry in entries), FENCE, body])


def entry(key: str, value: object) -> Entry:
    """The lines that say `key: value`, quoted only where a YAML reader would otherwise misread them."""
    return Entry(key, "".join(f"{line}\n" for line in _lines(key, value)))


def _entries(header: str) -> list[Entry] | None:
    groups: list[tuple[str, list[str]]] = []
    loose: list[str] = []
    for line in header.removesuffix("\n").split("\n") if header else ():
        if key := _KEY.match(line):
            groups += [("", loose), (key[1] or key[2] or key[3], [line])]
            loose = []
        elif line.startswith("#") or not line.strip():
            loose.append(line)
        elif groups:
            groups[-1][1].extend([*loose, line])
            loose = []
        else:
            return None
    if not groups and any(line.strip() for line in loose):
        return None  # A heading between two rules, not a header of comments.
    return [Entry(key, "\n".join(lines) + "\n") for key, lines in [*groups, ("", loose)] if lines]


@cache
def _handler() -> "YAMLHandler":
    from frontmatter.default_handlers import YAMLHandler

    return YAMLHandler()


def _load(rest: str) -> Any:
    # The two shapes that Cairn itself writes most are read at a tenth of the cost, with no import.
    if words := _WORDS.fullmatch(rest):
        return words[1].split(", ")
    if _ITEMS.fullmatch(rest):
        return [dict(_PAIR.findall(item)) for item in rest.split("\n  - ")[1:]]
    import yaml

    try:
        # The base loader keeps `no`, `1.10` and `0123` as the strings that they look like.
        value = _handler().load(f"k: {rest}", Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader))["k"]
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError from error
    if _deeper_than(value, MAX_DEPTH):
        raise ValueError
    return value


def _deeper_than(value: object, depth: int) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return depth < 0 or any(_deeper_than(item, depth - 1) for item in items)


def _refuse_aliases(entries: list[Entry]) -> None:
    import yaml

    names: dict[type, set[str]] = {yaml.AnchorToken: set(), yaml.AliasToken: set()}
    for item in entries:
        with suppress(yaml.YAMLError):
            for token in yaml.scan(item.text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
                if isinstance(token, yaml.AnchorToken | yaml.AliasToken):
                    names[type(token)].add(token.value)
    if names[yaml.AnchorToken] & names[yaml.AliasToken]:
        raise InvalidInput("the header uses YAML aliases", "write each value out in full")


def _lines(key: str, value: object) -> list[str]:
    label = key if re.fullmatch(r"[^\W\d][\w.-]*", key) else _scalar(key)
    if isinstance(value, Mapping) and value:
        return [f"{label}:", *(f"  {line}" for pair in value.items() for line in _lines(*pair))]
    if isinstance(value, list | tuple) and value and all(isinstance(i, Mapping) and i for i in value):
        items = [[line for pair in item.items() for line in _lines(*pair)] for item in value]
        return [f"{label}:", *(("    " if n else "  - ") + s for item in items for n, s in enumerate(item))]
    return [f"{label}: {_inline(value)}"]


def _inline(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_item, value))}]"
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{_item(key)}: {_item(item)}' for key, item in value.items())}}}"
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    return value.isoformat() if isinstance(value, date) else _scalar(str(value))


def _item(value: object) -> str:
    return _quoted(value) if isinstance(value, str) and not _PLAIN_ITEM.fullmatch(value) else _inline(value)


def _scalar(text: str) -> str:
    return text if text.isprintable() and _PLAIN.match(text) else _quoted(text)


def _quoted(text: str) -> str:
    return _handler().export({"k": str(text)}, default_style='"', width=2**30).removeprefix('"k": ')
