"""Cairn's entries put into, or taken out of, the text of a host's config. Nothing else in it changes."""

import re
from collections.abc import Mapping
from difflib import SequenceMatcher
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from cairn.hosts import jsonc

NAME = "cairn"

_OUR_HOOK = re.compile(r"""(?:^|[\s/\\'"])cairn(?:\.exe)?['"]? hook \w""")


def json_server(text: str, table: str, entry: Mapping[str, Any] | None) -> str:
    """Set Cairn's MCP server, or remove it (None)."""
    present = jsonc.get(text, (table, NAME))
    if entry is None:
        return text if present is None else jsonc.remove(text, (table, NAME))
    return text if _serves(present, entry) else jsonc.put(text, (table, NAME), entry)


def toml_server(text: str, table: str, entry: Mapping[str, Any] | None) -> str:
    document = tomlkit.parse(text)
    servers = document.get(table, {})
    if not isinstance(servers, dict):
        raise ValueError(f"{table} is not a table")
    if _serves(servers.get(NAME), entry) if entry else NAME not in servers:
        return text
    if NAME in servers:
        text = _without_table(document, table)
    if entry is None:
        return text
    appended = f"{text.rstrip()}\n\n{tomlkit.dumps({table: {NAME: entry}})}".lstrip("\n")
    if not isinstance(tomlkit.parse(text).get(table), InlineTable):
        return appended
    document = tomlkit.parse(text)
    document[table][NAME] = entry
    return tomlkit.dumps(document)


def hooks(text: str, entries: Mapping[str, Mapping[str, Any]]) -> str:
    """Make these Cairn's hooks, one for each event. Any other of Cairn's goes; everyone else's stay."""
    present = jsonc.get(text, ("hooks",))
    for event, listed in present.items() if isinstance(present, dict) else ():
        for position, entry in reversed(list(enumerate(listed if isinstance(listed, list) else ()))):
            if entry != entries.get(event):
                text = _without_ours(text, ("hooks", event, position), entry)
    for event, entry in entries.items():
        listed = jsonc.get(text, ("hooks", event))
        listed = listed if isinstance(listed, list) else []
        if entry not in listed:
            text = jsonc.put(text, ("hooks", event, len(listed)), entry)
    return text


def _serves(present: object, entry: Mapping[str, Any]) -> bool:
    """Whether an entry already reaches the same program or server. What the user added to it then stays."""

    def target(server: Mapping[str, Any]) -> object:
        named = server.get("command") or server.get("url") or server.get("httpUrl")
        return named[0] if isinstance(named, list) else named

    return isinstance(present, Mapping) and target(present) == target(entry)


def _without_table(document: tomlkit.TOMLDocument, table: str) -> str:
    """To the parser, the comments that lead the next table are the end of this one, so they are put back."""
    before = tomlkit.dumps(document).splitlines(keepends=True)
    del document[table][NAME]
    after = tomlkit.dumps(document).splitlines(keepends=True)
    lines: list[str] = []
    for change, start, end, new_start, new_end in SequenceMatcher(None, before, after, False).get_opcodes():
        comments = [line for line in before[start:end] if line.lstrip().startswith("#")]
        lines += comments if change == "delete" else after[new_start:new_end]
    return "".join(lines).rstrip() + "\n"


def _without_ours(text: str, keys: jsonc.Keys, entry: object) -> str:
    inner = entry.get("hooks") if isinstance(entry, dict) else None
    group = inner if isinstance(inner, list) else []
    if _is_ours(entry) or (group and all(map(_is_ours, group))):
        return jsonc.remove(text, keys)
    for position in reversed(range(len(group))):
        if _is_ours(group[position]):
            text = jsonc.remove(text, (*keys, "hooks", position))
    return text


def _is_ours(hook: object) -> bool:
    return isinstance(hook, dict) and bool(_OUR_HOOK.search(str(hook.get("command", ""))))
