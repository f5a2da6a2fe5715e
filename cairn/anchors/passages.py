"""Ranges of lines, which are found again by what they hold and not by their numbers."""

import re
import zlib
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from cairn.anchors.tokens import CLOSE, COMMA, DIGITS, OPEN, VERSION, Token, texts_of

FINGERPRINT = re.compile(rf"{VERSION}-([0-9a-f]{{{DIGITS}}})-([tl])([1-9][0-9]{{0,8}})(?:x([0-9]{{1,9}}))?")
"""A hash, what was hashed (tokens or lines), how many of them, and how many copies the file had."""

# A polynomial hash, so that trying every line of a file costs the same whatever the passage's length.
_BASE, _MODULUS = 0x1F3D5B79A2C4E687, (1 << 61) - 1


@dataclass
class _Line:
    """Lines of the file (several, if a token spans them) and the units that they hold."""

    first: int
    last: int
    start: int
    end: int


@dataclass(frozen=True)
class Run:
    """A file as a run of units. A passage is a stretch of them that starts and ends with a line."""

    letter: str
    units: Sequence[bytes]
    lines: Sequence[_Line]

    def fingerprint(self, first: int, last: int) -> str:
        """Of the passage on those lines, or nothing if they hold no unit."""
        cited = [line for line in self.lines if line.last >= first and line.first <= last]
        if not cited:
            return ""
        length = cited[-1].end - cited[0].start
        value = self._hash(cited[0].start, cited[-1].end, pow(_BASE, length, _MODULUS))
        copies = len(self.places(value, length))
        return f"{VERSION}-{value:0{DIGITS}x}-{self.letter}{length}" + (f"x{copies}" if copies > 1 else "")

    def places(self, value: int, length: int) -> list[tuple[int, int]]:
        """The first and last line of every passage with that hash."""
        shift = pow(_BASE, length, _MODULUS)
        return [
            (line.first, last)
            for line in self.lines
            if (last := self._last_line_at.get(line.start + length))
            and self._hash(line.start, line.start + length, shift) == value
        ]

    def _hash(self, start: int, end: int, shift: int) -> int:
        return (self._prefixes[end] - self._prefixes[start] * shift) % _MODULUS % (1 << 4 * DIGITS)

    @cached_property
    def _prefixes(self) -> list[int]:
        values = map(zlib.crc32, self.units)
        return list(
            accumulate(values, lambda total, value: (total + value + 1) * _BASE % _MODULUS, initial=0)
        )

    @cached_property
    def _last_line_at(self) -> dict[int, int]:
        return {line.end: line.last for line in self.lines}


def of_text(source: bytes) -> Run:
    """Lines that are not blank, with marks where the indentation deepens and ends, whatever its width."""
    units: list[bytes] = []
    lines: list[_Line] = []
    widths = [0]
    for number, line in enumerate(source.split(b"\n"), 1):
        if not (text := line.strip()):
            continue
        width = len(line) - len(line.lstrip())
        while width < widths[-1]:
            widths.pop()
            units.append(CLOSE.text)
        if width > widths[-1]:
            widths.append(width)
            units.append(OPEN.text)
        lines.append(_Line(number, number, len(units), len(units) + 1))
        units.append(b"\t" + text if line.startswith(b"\t") else text)  # A Makefile needs its tabs.
    return Run("l", units, lines)


def of_tokens(tokens: Sequence[Token], source: bytes) -> Run:
    """Code, which can then be wrapped and commented. Marks and commas at a passage's edge are not its own."""
    starts = _line_starts(source.split(b"\n"))
    lines: list[_Line] = []
    for at, token in enumerate(tokens):
        if token is OPEN or token is CLOSE or token is COMMA:
            continue
        first = bisect_right(starts, token.start_byte)
        last = max(first, bisect_right(starts, token.end_byte - 1))
        if lines and first <= lines[-1].last:
            lines[-1].last, lines[-1].end = max(last, lines[-1].last), at + 1
        else:
            lines.append(_Line(first, last, at, at + 1))
    return Run("t", texts_of(tokens, source), lines)


def _line_starts(lines: Iterable[bytes]) -> list[int]:
    return list(accumulate((len(line) + 1 for line in lines), initial=0))
