"""Which memories a read asks for."""

from collections.abc import Callable, Sequence
from datetime import date
from typing import Any, TypedDict

from cairn.errors import InvalidInput
from cairn.memory import schema
from cairn.memory.record import Kind, Origin, Record, Status
from cairn.operations.serve import Held, Reader
from cairn.vault.session import PERSONAL, PROJECT, PROPOSED
from cairn.vault.vault import Vault

Test = Callable[[Record], bool]


class Filters(TypedDict, total=False):
    """A memory must pass every filter given. By default: active, in scope, no recaps and no inbox items."""

    kind: str | Sequence[str] | None
    topic: str | None
    """That topic and all below it."""
    key: str | None
    task: str | None
    tag: str | Sequence[str] | None
    scope: str | Sequence[str] | None
    """Memories that have these scope tags, whoever is reading; `all` ignores scopes."""
    author: str | None
    origin: str | None
    status: str | None
    """`active`, `archived`, `superseded`, `forgotten`, `removed`, or `all` but stubs."""
    store: str | None
    since: str | date | None
    """Created at or after a date, or within a duration such as `7d`."""
    until: str | date | None
    """Created before a moment, or up to the end of a day."""


class Selection:
    """Filters made ready to test many records."""

    def __init__(self, reader: Reader, filters: Filters) -> None:
        for name in filters.keys() - Filters.__annotations__.keys():
            raise InvalidInput(f"there is no filter {name!r}", f"use {', '.join(Filters.__annotations__)}")
        given: dict[str, Any] = {name: value for name, value in filters.items() if value}
        self.reader = reader
        self.out_of_scope: set[str] = set()
        """The ids that passed every test but the reader's identity."""
        self.vaults = self._stores(given.pop("store", ""))
        status = given.pop("status", "active")
        self._status = None if status == "all" else schema.checked("status", schema.choice(Status), status)
        self._by_identity = "scope" not in given
        self._tests = [schema.checked(name, _TESTS[name], value) for name, value in given.items()]
        self._hidden_kind = None if "kind" in given else Kind.RECAP
        self._hidden_origin = None if "origin" in given else Origin.CAPTURE

    def accepts(self, vault: Vault, record: Record) -> bool:
        if record.kind is self._hidden_kind or record.origin is self._hidden_origin:
            return False
        if record.revision in self.reader.overridden:
            return False
        for test in self._tests:
            if not test(record):
                return False
        if vault.lineage.status(record) is not self._status and (self._status or record.is_stub):
            return False
        if not self._by_identity:
            return True
        if not self.reader.sees(record):
            # What is private to another project is no near miss.
            if not any(
                tag.startswith("project:") for tag in set(record.scope) - self.reader.session.identity
            ):
                self.out_of_scope.add(record.id)
            return False
        return not (record.key and self._status is Status.ACTIVE and self.reader.is_shadowed(vault, record))

    def all(self) -> list[Held]:
        return [
            (v, record)
            for v in self.vaults
            for record in v.catalog.records.values()
            if self.accepts(v, record)
        ]

    def _stores(self, name: str) -> list[Vault]:
        session = self.reader.session
        vaults = [vault for vault in self.reader.vaults if name in ("", session.name_of(vault))]
        if not vaults and name not in (PROJECT, PERSONAL, PROPOSED):
            raise InvalidInput(f"there is no store named {name!r}", "`cairn status` lists the stores")
        return vaults


def _kind(value: object) -> Test:
    kinds = set(map(schema.choice(Kind), schema.words(value)))
    return lambda record: record.kind in kinds


def _topic(value: object) -> Test:
    above = f"{schema.topic(value)}/".casefold()
    return lambda record: f"{record.topic}/".casefold().startswith(above)


def _tag(value: object) -> Test:
    tags = {tag.casefold() for tag in schema.words(value)}
    return lambda record: tags.issubset(map(str.casefold, record.tags))


def _scope(value: object) -> Test:
    tags = set(schema.scope(value)) - {"all"}
    return lambda record: tags.issubset(record.scope)


def _equal(name: str) -> Callable[[object], Test]:
    def make(value: object) -> Test:
        wanted = schema.HEADER[name](value)
        return lambda record: bool(getattr(record, name) == wanted)

    return make


def _since(value: object) -> Test:
    start = schema.moment(value)
    return lambda record: bool(record.created and record.created >= start)


def _until(value: object) -> Test:
    end = schema.moment(value)
    if ":" not in str(value) and end == end.replace(hour=0, minute=0, second=0):
        end = end.replace(hour=23, minute=59, second=59)
    return lambda record: bool(record.created and record.created <= end)


_TESTS: dict[str, Callable[[object], Test]] = {
    "kind": _kind,
    "topic": _topic,
    "tag": _tag,
    "scope": _scope,
    "since": _since,
    "until": _until,
    **{name: _equal(name) for name in ("key", "task", "author", "origin")},
}
