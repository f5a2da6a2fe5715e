"""Answering a call: check its arguments, run the operation for the caller, and put the result in words."""

import math
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from cairn import cards, folders
from cairn.config import Settings
from cairn.errors import CairnError, InvalidInput, NoStore, NotFound, Refused
from cairn.index.embedder import open_embedder
from cairn.mcp import arguments, replies
from cairn.mcp.tools import TOOLS
from cairn.results import Memory
from cairn.store import Store
from cairn.vault import locate
from cairn.vault.session import PERSONAL, Session
from cairn.vault.vault import MUTEX

SEARCH_LIMIT = 5
MODEL_SECONDS = 3.0
_PROJECT_VARIABLES = ("CAIRN_PROJECT_DIR", "CLAUDE_PROJECT_DIR")

Reply = tuple[str, object]
"""A result in words, and the result itself for its notices."""


def answer(settings: Settings, name: str, given: Mapping[str, Any]) -> str:
    """The reply to one call of a tool in the table, in words. Raises `CairnError`."""
    return placeless(settings, replies.with_notices(*reply(settings, name, given)))


def reply(settings: Settings, name: str, given: Mapping[str, Any]) -> Reply:
    tool = TOOLS[name]
    if settings.served and tool.local:
        raise Refused(f"a server does not offer {name}", "use Cairn on your own machine for that")
    values = arguments.checked(given, tool.arguments, tool.required.split())
    if "id" in values:
        values["ref"] = values.pop("id")
    try:
        store = Store.of(settings)
        return _PARTICULAR[name](store, **values) if name in _PARTICULAR else _general(store, name, values)
    except CairnError as error:
        raise type(error)(placeless(settings, error.message), placeless(settings, error.hint)) from None


def prompts(settings: Settings) -> list[tuple[str, str, str]]:
    """The name, description and text of each skill."""
    return [(skill.name, skill.description, skill.text) for skill in Store.of(settings).skills()]


def answer_locally(payload: tuple[dict[str, Any], str, dict[str, Any]], resident: bool, request: str) -> str:
    """`answer` for the user of this machine, in the form that the resident calls."""
    caller, name, given = payload
    settings = _settings(caller, resident, request)
    # The first call may wait while the model loads, but not for the whole of a slow download.
    embeds = name in ("search", "save", "similar") or given.get("task")
    return answer(replace(settings, hurried=bool(embeds) and not _has_model(settings)), name, given)


def prompts_locally(caller: dict[str, Any], resident: bool, request: str) -> list[tuple[str, str, str]]:
    return prompts(_settings(caller, resident, request))


def warm(caller: dict[str, Any], resident: bool, request: str) -> None:
    """Load the model and the indexes before the first call needs them."""
    settings = replace(_settings(caller, resident, request), hurried=True)
    Store.of(settings).search("anything", min_score=math.inf)  # With no hits, nothing counts as recalled.


def _settings(caller: dict[str, Any], resident: bool, request: str) -> Settings:
    """A host that starts its servers in a folder of its own names the project in a variable."""
    cwd = Path.cwd()
    named = next(filter(None, map(os.environ.get, _PROJECT_VARIABLES)), "")
    if named and os.path.isdir(named) and not locate.nearest_store(cwd):
        cwd = Path(named).resolve()
    return Settings(cwd=cwd, resident=resident, request=request, **caller)


def _has_model(settings: Settings) -> bool:
    embedder = open_embedder(Session(settings).embedder, folders.cache("models"))
    return embedder is None or embedder.ready(MODEL_SECONDS) or embedder.failure is not None


def placeless(settings: Settings, text: str) -> str:
    """Where a server keeps its store is not its callers' business."""
    if not settings.served:
        return text
    root = str(Session(settings).project_root or "")
    return text.replace(root, locate.FOLDER) if root else text


def _general(store: Store, name: str, values: dict[str, Any]) -> Reply:
    result = getattr(store, name)(*values.pop("ids", ()), **values)
    return replies.anything(result), result


def _search(store: Store, /, limit: int = SEARCH_LIMIT, **values: Any) -> Reply:
    hits = store.search(limit=limit, **values)
    return replies.anything(hits), hits


def _get(store: Store, offset: int = 0, **values: Any) -> Reply:
    memory = store.get(**values)
    return replies.whole(memory, max(offset, 0)), memory


def _list(store: Store, /, **values: Any) -> Reply:
    memories = store.list(**values)
    return replies.titles(memories), memories


def _brief(store: Store, **values: Any) -> Reply:
    brief = store.brief(**values)
    return brief.text.rstrip(), brief


def _save(store: Store, **values: Any) -> Reply:
    saved = store.save(**values)
    return replies.written(saved), saved


def _edit(store: Store, ref: str, verify: bool = False, **changes: Any) -> Reply:
    if "replace" in changes and len(changes["replace"]) != 2:
        raise InvalidInput("replace needs two texts", 'give it as ["old text", "new text"]')
    change = partial(_verified if verify else Store.edit, ref=ref, **changes)
    memory = _where_held(store, ref, change)
    return replies.written(memory, "verified" if verify else "edited"), memory


def _verified(store: Store, ref: str, if_revision: str | None = None, **changes: Any) -> Memory:
    """Confirm a memory, after making any changes to it."""
    notices: tuple[str, ...] = ()
    if changes:
        notices = store.edit(ref, if_revision=if_revision, **changes).notices
    elif if_revision:
        with MUTEX:
            Session(store.settings).resolve(ref, if_revision)
    verified = store.verify(ref)
    return replace(verified[0], notices=(*notices, *verified.notices))


def _archive(store: Store, ref: str, **values: Any) -> Reply:
    memory = _where_held(store, ref, lambda holder: holder.archive(ref, **values))
    return replies.written(memory), memory


def _recap(store: Store, **values: Any) -> Reply:
    if "body" in values:
        recap = store.recap_save(**values)
        return replies.written(recap, "saved"), recap
    if values:
        raise InvalidInput("the recap has no text", "give it as body, or give nothing to read the last one")
    recap = store.recap_get()
    return replies.whole(recap), recap


def _forget(store: Store, yes: bool, **values: Any) -> Reply:
    if not yes:
        raise InvalidInput("forgetting cannot be undone", "ask the user and set yes, or use archive instead")
    stub = store.forget(**values)
    held = ["The text is still in:", cards.quoted("\n".join(stub.held_by))] if stub.held_by else []
    return "\n".join([f"forgot {', '.join(stub.forgotten)}", *held]), stub


def _where_held(store: Store, ref: str, change: Callable[[Store], Memory]) -> Memory:
    """Search shows private memories beside shared ones, so a change follows the id to the personal store."""
    try:
        return change(store)
    except (NotFound, NoStore):
        if store.settings.served or store.get(ref).store != PERSONAL:
            raise
    return change(Store.of(replace(store.settings, store=PERSONAL)))


_PARTICULAR: dict[str, Callable[..., Reply]] = {
    "search": _search,
    "get": _get,
    "list": _list,
    "brief": _brief,
    "save": _save,
    "edit": _edit,
    "archive": _archive,
    "recap": _recap,
    "forget": _forget,
}
