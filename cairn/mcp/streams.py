"""The SDK's stdio transport, made to answer every request that came before its input ended."""

import os
import select
from typing import Any, BinaryIO, cast

import anyio
import mcp_types as types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

_DRAIN_SECONDS = 60.0


async def serve_stdio(server: Server[Any], wire: BinaryIO) -> None:
    """By itself the SDK abandons what is in flight when input ends, which would drop a piped-in save."""
    unanswered: set[object] = set()
    to_server, requests = anyio.create_memory_object_stream[SessionMessage | Exception](1)
    replies, from_server = anyio.create_memory_object_stream[SessionMessage](1)

    async def inward(incoming: Any) -> None:
        async with to_server:
            async for item in incoming:
                match getattr(item, "message", None):
                    case types.JSONRPCRequest(id=name):
                        unanswered.add(name)
                    case types.JSONRPCNotification(method="notifications/cancelled", params=params):
                        cancelled = (params or {}).get("requestId")
                        unanswered.difference_update([name for name in unanswered if name == cancelled])
                await to_server.send(item)
            with anyio.move_on_after(_DRAIN_SECONDS):
                while unanswered:
                    await anyio.sleep(0.005)

    async def outward(outgoing: Any) -> None:
        async with outgoing, from_server:
            async for item in from_server:
                await outgoing.send(item)
                unanswered.discard(getattr(item.message, "id", None))

    async with (
        stdio_server(stdout=cast(Any, _Output(wire))) as (incoming, outgoing),
        anyio.create_task_group() as tasks,
    ):
        tasks.start_soon(inward, incoming)
        tasks.start_soon(outward, outgoing)
        await server.run(requests, replies, server.create_initialization_options())


class _Output:
    """The text file that the SDK writes to. Its own costs two thread hops for each reply."""

    def __init__(self, wire: BinaryIO) -> None:
        self._wire = wire

    async def write(self, text: str) -> None:
        data = text.encode()
        if os.name == "posix" and len(data) <= select.PIPE_BUF and select.select([], [self._wire], [], 0)[1]:
            self._send(data)
        else:  # This may block, and a client that sends before it reads must still be read from.
            await anyio.to_thread.run_sync(self._send, data)

    async def flush(self) -> None:
        """Each write has done so."""

    def _send(self, data: bytes) -> None:
        self._wire.write(data)
        self._wire.flush()
