"""Streaming JSON and JSON Lines, with errors that name the file and line."""

import codecs
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from cairn import disk
from cairn.errors import InvalidInput, TooLarge

MAX_LINE = 16_000_000


def damaged(where: object, what: str) -> InvalidInput:
    return InvalidInput(f"{where} {what}", "nothing was imported; export or copy it again")


def lines(path: Path, torn: list[int] | None = None) -> Iterator[tuple[int, dict[str, Any]]]:
    """The objects of a JSON Lines file, by line number.

    Given `torn`, a last line that its writer never finished is noted there instead of being an error.
    """
    with path.open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE + 1), b""), 1):
            where = f"{path} line {number}"
            if len(line) > MAX_LINE:
                raise TooLarge(f"{where} is longer than {MAX_LINE:,} bytes", "remove that record")
            try:
                text = disk.decode(line, where)
                if not text.strip():
                    continue
                value = json.loads(text)
            except (InvalidInput, ValueError, RecursionError):
                value = None
            if isinstance(value, dict):
                yield number, value
            elif torn is not None and number > 1 and not line.endswith(b"\n"):
                torn.append(number)
            else:
                raise damaged(where, "is not a JSON object in UTF-8, so the file is damaged or cut short")


def values(path: Path, prefix: str) -> Iterator[Any]:
    """The values at a path such as `memories.item` in one large JSON object."""
    import ijson

    with _opened(path) as file:
        try:
            yield from ijson.items(file, prefix, use_float=True)
        except (ijson.JSONError, UnicodeError):
            raise damaged(path, "is not valid JSON, so it is damaged or cut short") from None


def first_keys(path: Path) -> Iterator[str]:
    """The keys of the object that a file starts with, as far as they can be read."""
    import ijson

    with _opened(path) as file, suppress(ijson.JSONError, UnicodeError):
        for prefix, event, value in ijson.parse(file, multiple_values=True):
            if not prefix and event == "map_key":
                yield value
            elif not prefix and event != "start_map":
                return


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    with path.open("rb") as file:
        if file.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
            file.seek(0)
        yield file
