"""The SDK's stdio transport, made to answer every request that came before its input ended."""

from typing import Any, TextIO

import anyio
import mcp_types as types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

_DRAIN_SECONDS = 60.0


async def serve_stdio(server: Server[Any], wire: TextIO) -> None:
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
        stdio_server(stdout=anyio.wrap_file(wire)) as (incoming, outgoing),
        anyio.create_task_group() as tasks,
    ):
        tasks.start_soon(inward, incoming)
        tasks.start_soon(outward, outgoing)
        await server.run(requests, replies, server.create_initialization_options())
