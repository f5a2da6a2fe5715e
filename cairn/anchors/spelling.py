"""For each language, the differences in spelling that do not change what code means.

A node without a rule counts exactly as written, so a missing rule can only cost a false warning.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from cairn.anchors.tokens import Rule, Token, Word, inline

if TYPE_CHECKING:
    from tree_sitter import Node

_PUNCTUATION = frozenset({"(", ")", ",", "comment", "line_comment", "block_comment", "line_continuation"})
_ESCAPE = re.compile(rb"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)", re.DOTALL)
_PLAIN_STRING = re.compile(rb'"""([^"\\]*)"""|"([^"\\]*)"|\'([^\'\\]*)\'')
_DECIMAL = re.compile(rb"(?!0[0-9])([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?")
_IDENTIFIER = re.compile(rb"[A-Za-z_$][\w$]*")
_MACRO_PART = re.compile(rb"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|(?://.*|\\\n|\s)+""")


def _text(node: Node, source: bytes) -> bytes:
    return source[node.start_byte : node.end_byte]


def _word(text: bytes, node: Node) -> list[Token]:
    return [Word(text, node.start_byte, node.end_byte)]


def _operands(node: Node) -> list[Node]:
    return [child for child in node.children if child.type not in _PUNCTUATION]


def _inside(node: Node, *kinds: str) -> bool:
    return node.parent is not None and node.parent.type in kinds


def _dropped(node: Node, source: bytes) -> Sequence[Token]:
    return ()


def _verbatim(node: Node, source: bytes) -> Sequence[Token]:
    return _word(_text(node, source), node)


def _without(*kinds: str) -> Rule:
    return lambda node, source: [child for child in node.children if child.type not in kinds]


_unwrapped = _without("(", ")")


def _all(rule: Rule, kinds: str) -> dict[str, Rule]:
    return dict.fromkeys(kinds.split(), rule)


def _keeping_lone_comma(children: Sequence[Node]) -> Sequence[Token]:
    """`(a,)` is a tuple and `(a)` is not, so that comma becomes a word, which the walk leaves alone."""
    commas = [child for child in children if child.type == ","]
    if len(commas) != 1:
        return children
    after = (child for child in children if child.start_byte > commas[0].start_byte)
    if any(child.type not in _PUNCTUATION and child.type not in ("]", "|") for child in after):
        return children
    return [_word(b",", child)[0] if child.type == "," else child for child in children]


def _tuple(node: Node, source: bytes) -> Sequence[Token]:
    return _keeping_lone_comma(node.children)


def _number(node: Node, source: bytes) -> Sequence[Token]:
    text = _text(node, source).lower().replace(b"_", b"")
    is_float = node.type != "integer" and _DECIMAL.fullmatch(text)
    return _word(repr(float(text)).encode() if is_float else text, node)


def _unescaped(body: bytes) -> bytes:
    """A string's body with no backslash before a quote, and hex escapes in lower case."""

    def plain(escape: re.Match[bytes]) -> bytes:
        return escape[1] if escape[1] in b"'\"" else b"\\" + escape[1][:1] + escape[1][1:].lower()

    return _ESCAPE.sub(plain, body) if b"\\" in body else body


def _joined(pieces: Iterable[Token], tidy: Callable[[bytes], bytes] = bytes) -> list[Token]:
    """Literal text and the code within it, with neighbouring texts made one and empty ones left out."""
    runs: list[list[Word] | Node] = []
    for piece in pieces:
        if not isinstance(piece, Word):
            runs.append(piece)
        elif piece.text and runs and isinstance(runs[-1], list):
            runs[-1].append(piece)
        elif piece.text:
            runs.append([piece])
    return [
        Word(b'"' + tidy(b"".join(word.text for word in run)), run[0].start_byte, run[-1].end_byte)
        if isinstance(run, list)
        else run
        for run in runs
    ]


def _pieces(source: bytes, start: int, end: int, holes: Iterable[Node]) -> list[Token]:
    """A stretch of source as literal words, except for the nodes in `holes`."""
    pieces: list[Token] = []
    for hole in holes:
        pieces += Word(source[start : hole.start_byte], start, hole.start_byte), hole
        start = hole.end_byte
    return [*pieces, Word(source[start:end], start, end)]


def _template(*holes: str) -> Rule:
    """The rule for literal text that has code, in nodes of the given kinds, within it."""

    def rule(node: Node, source: bytes) -> Sequence[Token]:
        inner = (child for child in node.children if child.type in holes)
        return _joined(_pieces(source, node.start_byte, node.end_byte, inner))

    return rule


def _python_string(node: Node, source: bytes) -> Sequence[Token]:
    text = _text(node, source)
    if plain := _PLAIN_STRING.fullmatch(text):
        return _word(b'"' + plain[plain.lastindex or 0], node)
    flags: set[int] = set()
    pieces: list[Token] = []
    for part in [node] if node.type == "string" else _operands(node):
        if part.has_error:
            return _verbatim(node, source)
        opening, *inner = part.children
        prefix = _text(opening, source).lower().rstrip(b"'\"")
        flags.update(prefix.translate(None, b"ru"))
        holes = (child for child in inner if child.type == "interpolation")
        for piece in _pieces(source, opening.end_byte, part.end_byte - _quotes(opening, source), holes):
            pieces.append(piece._replace(text=_cooked(piece.text, prefix)) if type(piece) is Word else piece)
    joined = _joined(pieces) or _word(b'"', node)
    return [*_word(bytes(sorted(flags)), node), *joined] if flags else joined


def _quotes(opening: Node, source: bytes) -> int:
    return 3 if _text(opening, source).endswith((b'"""', b"'''")) else 1


def _cooked(body: bytes, prefix: bytes) -> bytes:
    body = body.replace(b"\\", b"\\\\") if b"r" in prefix else _unescaped(body)
    return body.replace(b"{{", b"{").replace(b"}}", b"}") if b"f" in prefix else body


def _python_interpolation(node: Node, source: bytes) -> Sequence[Token]:
    """`{x = }` prints its own spacing."""
    return _verbatim(node, source) if any(child.type == "=" for child in node.children) else node.children


def _python_statement(node: Node, source: bytes) -> Sequence[Token]:
    """A string that stands alone is documentation, which formatters indent and trim."""
    children = node.children
    if len(children) > 1:
        return _keeping_lone_comma(children)
    if children and children[0].type == "string":
        first, *rest = _python_string(children[0], source)
        if not rest and isinstance(first, Word):
            lines = first.text[1:].strip().split(b"\n")
            return _word(b'"' + b"\n".join(line.strip() for line in lines), node)
    return children


def _python_tuple(node: Node, source: bytes) -> Sequence[Token]:
    bare = [child for child in node.children if child.type not in ("(", ")")]
    return _keeping_lone_comma(bare) if _operands(node) else node.children


def _without_empty(kind: str) -> Rule:
    """The rule for `class A():` and `new A()`."""
    return lambda node, source: [it for it in node.children if it.type != kind or _operands(it)]


def _script_string(node: Node, source: bytes) -> Sequence[Token]:
    text = _text(node, source)
    if not node.is_named:  # TypeScript's keyword.
        return _word(text, node)
    return _word(b'"' + _unescaped(text[1:-1]), node)


def _script_property(node: Node, source: bytes) -> Sequence[Token]:
    """A key means the same with quotes as without."""
    key, *rest = node.children
    bare = _text(key, source)[1:-1]
    return (
        [*_word(bare, key), *rest] if key.type == "string" and _IDENTIFIER.fullmatch(bare) else [key, *rest]
    )


def _script_parentheses(node: Node, source: bytes) -> Sequence[Token]:
    """Parentheses end an optional chain: `(a?.b).c` throws where `a?.b.c` does not."""
    chains = ("member_expression", "subscript_expression", "call_expression")
    if b"?." in _text(node, source) and _inside(node, *chains) and _operands(node)[0].type in chains:
        return node.children
    return _unwrapped(node, source)


def _script_arrow(node: Node, source: bytes) -> Sequence[Token]:
    parameters = node.child_by_field_name("parameters")
    if parameters and len(lone := _operands(parameters)) == 1:
        return [lone[0] if child == parameters else child for child in node.children]
    return node.children


def _script_union(node: Node, source: bytes) -> Sequence[Token]:
    children = node.children
    return children[1:] if children[0].type in ("|", "&") else children


def _jsx_element(node: Node, source: bytes) -> Sequence[Token]:
    """Text as JSX reads it: space next to a line end does not count, and `{" "}` is a space."""
    holes = (child for child in node.children if child.type not in ("jsx_text", "html_character_reference"))
    pieces: list[Token] = []
    for piece in _pieces(source, node.start_byte, node.end_byte, holes):
        if isinstance(piece, Word):
            pieces.append(piece._replace(text=_jsx_text(piece.text)))
        elif _text(piece, source) in (b'{" "}', b"{' '}"):
            pieces += _word(b" ", piece)
        elif piece.type != "jsx_expression" or len(_operands(piece)) > 2:
            pieces.append(piece)
    return _joined(pieces, lambda text: re.sub(rb"\s+", b" ", text))


def _jsx_text(text: bytes) -> bytes:
    first, *rest = text.split(b"\n")
    if not rest:
        return text
    return b" ".join(filter(None, (first.rstrip(), *map(bytes.strip, rest[:-1]), rest[-1].lstrip())))


def _loop_header(node: Node, source: bytes) -> Sequence[Token]:
    """In `for (;a;)` the semicolons say which clause is which."""
    keep = (";", "empty_statement")
    return [_word(b";", child)[0] if child.type in keep else child for child in node.children]


def _macro_body(node: Node, source: bytes) -> Sequence[Token]:
    return _word(_MACRO_PART.sub(lambda part: part[1] or b" ", _text(node, source)).strip(), node)


def _rust_lone_expression(node: Node, source: bytes) -> Sequence[Token]:
    """A match arm or closure means the same with braces round its one expression."""
    children = node.children
    for at, child in enumerate(children):
        if child.type == "block" and len(inner := _operands(child)) == 3:
            children = children if _text(inner[1], source).endswith(b";") else [*children[:at], inner[1]]
    return children


def _ruby_string(node: Node, source: bytes) -> Sequence[Token]:
    text = _text(node, source)
    if text[:1] in (b"'", b'"') and b"\\" not in text and b"#" not in text:
        return _word(b"'" + text[1:-1], node)
    return _template("interpolation")(node, source)


def _unparsed(node: Node, source: bytes) -> Sequence[Token]:
    """Where the grammar gave up, some of the text belongs to no child."""
    pieces = _pieces(source, node.start_byte, node.end_byte, node.children)
    return [piece for piece in pieces if not isinstance(piece, Word) or piece.text.strip()]


_COMMON = {
    **_all(_dropped, "comment line_comment block_comment"),
    "parenthesized_expression": _unwrapped,
    "ERROR": _unparsed,
}

PYTHON = {
    **_COMMON,
    **_all(_dropped, "; line_continuation"),
    **_all(_python_string, "string concatenated_string"),
    **_all(_python_tuple, "tuple tuple_pattern"),
    **_all(_tuple, "expression_list pattern_list subscript type_parameter"),
    **_all(_unwrapped, "import_from_statement future_import_statement with_clause parenthesized_list_splat"),
    **_all(_number, "integer float"),
    "block": inline,
    "expression_statement": _python_statement,
    "interpolation": _python_interpolation,
    "format_specifier": _template("format_expression"),
    "class_definition": _without_empty("argument_list"),
}
SCRIPT = {
    **_COMMON,
    **_all(_dropped, "; empty_statement html_comment"),
    **_all(_script_property, "pair pair_pattern property_signature"),
    **_all(_script_union, "union_type intersection_type"),
    **_all(_without(","), "object_type interface_body"),
    "parenthesized_expression": _script_parentheses,
    "parenthesized_type": _unwrapped,
    "string": _script_string,
    "template_string": _template("template_substitution"),
    "template_literal_type": _template("template_type"),
    "regex": _verbatim,
    "number": _number,
    "arrow_function": _script_arrow,
    "new_expression": _without_empty("arguments"),
    "for_statement": _loop_header,
    "jsx_element": _jsx_element,
}
GO = {
    **_COMMON,
    **_all(_verbatim, "interpreted_string_literal raw_string_literal"),
    **dict.fromkeys((";", "\n", "\0", "empty_statement"), _dropped),
    "statement_list": inline,
    "for_clause": _loop_header,
}
RUST = {
    **_COMMON,
    **_all(_verbatim, "string_literal raw_string_literal"),
    **_all(_tuple, "tuple_expression tuple_type tuple_pattern token_tree"),
    **_all(_rust_lone_expression, "match_arm closure_expression"),
}
JAVA = {**_COMMON, **_all(_verbatim, "string_literal")}
C = {
    **_COMMON,
    **_all(_verbatim, "string_literal raw_string_literal char_literal"),
    "\n": _dropped,
    "preproc_arg": _macro_body,
}
C_SHARP = {
    **_COMMON,
    **_all(_verbatim, "string_literal verbatim_string_literal raw_string_literal character_literal"),
    **_all(_dropped, "preproc_region preproc_endregion"),
    "interpolated_string_expression": _verbatim,
}
RUBY = {
    **_COMMON,
    **_all(_verbatim, "regex subshell delimited_symbol bare_string bare_symbol heredoc_body"),
    **_all(_dropped, "; empty_statement"),
    **_all(_tuple, "block_parameters destructured_parameter left_assignment_list"),
    **_all(inline, "body_statement block_body"),
    "parenthesized_statements": lambda node, source: _unwrapped(node, source) or node.children,
    "string": _ruby_string,
}
