"""Making the supersessions among arriving records hold in the store that they arrive in."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from dataclasses import replace

from cairn.interchange.arrival import Arrival
from cairn.memory.record import Record, Status


def linked(
    arrivals: dict[str, Arrival], storable: Callable[[Record], bool], stored: Container[str]
) -> Iterator[Arrival]:
    """Take each arrival out of `arrivals`, with its supersessions stated at both ends.

    A memory is hidden only while its successor is there, so one whose successor does not come is archived.
    Links to what is neither arriving nor `stored` are dropped.
    """
    present = set(arrivals)
    successors: dict[str, list[str]] = defaultdict(list)
    predecessors: dict[str, list[str]] = defaultdict(list)
    for old, new in sorted({pair for arrival in arrivals.values() for pair in _pairs(arrival.record)}):
        if (
            old != new
            and new in present
            and (old in present or old in stored)
            and storable(arrivals[new].record)
        ):
            successors[old].append(new)
            predecessors[new].append(old)
    for name in list(arrivals):
        arrival = arrivals.pop(name)
        record = arrival.record
        replaced = record.status is Status.SUPERSEDED or record.superseded_by
        if replaced or record.links or record.supersedes or name in successors or name in predecessors:
            status = Status.ACTIVE if record.status is Status.SUPERSEDED else record.status
            record = replace(
                record,
                status=Status.ARCHIVED if replaced and name not in successors else status,
                supersedes=tuple(predecessors.get(name, ())),
                superseded_by=tuple(successors.get(name, ())),
                links=tuple(link for link in record.links if link in present or link in stored),
            )
            arrival = replace(arrival, record=record)
        yield arrival


def superseded(arrival: Arrival) -> Arrival:
    """An arrival that must not read as current, whether or not its successor comes."""
    if arrival.record.status is not Status.ACTIVE:
        return arrival
    return replace(arrival, record=replace(arrival.record, status=Status.SUPERSEDED))


def _pairs(record: Record) -> list[tuple[str, str]]:
    return [(old, record.id) for old in record.supersedes] + [
        (record.id, new) for new in record.superseded_by
    ]
