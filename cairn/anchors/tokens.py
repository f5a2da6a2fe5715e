"""Code as a flat run of tokens with marks for nesting, and the fingerprint of such a run.

Fingerprints are committed. Any change to what this module or its rules yield needs a new `VERSION`.
"""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

if TYPE_CHECKING:
    from tree_sitter import Node

VERSION = "v1"
DIGITS = 12
MAX_DEPTH = 200


class Word(NamedTuple):
    """A token that is not spelled as in the source. It has as much of a node's shape as the walk needs."""

    text: bytes
    start_byte: int = 0
    end_byte: int = 0
    type: str = ""
    child_count: int = 0


Token: TypeAlias = "Node | Word"
Rule: TypeAlias = "Callable[[Node, bytes], Sequence[Token]]"
"""What stands for a node, given the source: its children with some left out, or words of the rule's own."""

OPEN, CLOSE, COMMA = Word(b"\x01"), Word(b"\x02"), Word(b",")
_CLOSERS = frozenset(")]}>|")


def inline(node: "Node", source: bytes) -> Sequence[Token]:
    """The rule for a list of statements, which adds no nesting to that of the construct it belongs to."""
    return node.children


def digest(texts: Iterable[bytes]) -> str:
    """The fingerprint of a run of tokens."""
    return f"{VERSION}-" + hashlib.sha256(b"\0".join(texts)).hexdigest()[:DIGITS]


def texts_of(tokens: Iterable[Token], source: bytes) -> list[bytes]:
    return [it.text if type(it) is Word else source[it.start_byte : it.end_byte] for it in tokens]


def tokenize(nodes: Sequence["Node"], source: bytes, rules: Mapping[str, Rule]) -> list[Token]:
    """The tokens of some nodes. Whatever has two parts or more is enclosed in `OPEN` and `CLOSE`.

    Nesting stands in for what is dropped: parentheses, semicolons, line ends and indentation.
    """
    out: list[Token] = []
    add, rule_for = out.append, rules.get

    def walk(items: Sequence[Token], depth: int) -> int:
        count = 0
        for item in items:
            kind = item.type
            rule = rule_for(kind)
            if rule is None and not item.child_count:
                add(COMMA if kind == "," else item)
                count += 1
            elif depth > MAX_DEPTH:
                add(item)
                count += 1
            elif rule is inline:
                count += walk(item.children, depth + 1)  # type: ignore[union-attr]
            else:
                mark = len(out)
                add(OPEN)
                parts = walk(rule(item, source) if rule else item.children, depth + 1)  # type: ignore[union-attr, arg-type]
                if parts > 1 and (out[-1] is COMMA or out[-2] is COMMA):
                    parts -= _drop_trailing_comma(out)
                if parts > 1:
                    add(CLOSE)
                else:
                    del out[mark]
                count += parts > 0
        return count

    walk(nodes, 0)
    return out


def _drop_trailing_comma(out: list[Token]) -> bool:
    at = -1 if out[-1] is COMMA else -2
    before = out[at - 1]
    # After another comma or the opening bracket, a comma is a hole in an array.
    if (at == -2 and out[-1].type not in _CLOSERS) or before is COMMA or before.type in ("[", "<"):
        return False
    del out[at]
    return True
