"""The SDK's server over a set of tools, for any transport."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import anyio
import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError

from cairn import __version__
from cairn.errors import CairnError
from cairn.mcp import tools

T = TypeVar("T")
Context = ServerRequestContext[Any]
"""One request. Over HTTP, its `request` says who is calling."""


def build_server(
    offered: Callable[[Context], list[str]],
    answer: Callable[[Context, str, dict[str, Any]], str],
    prompts: Callable[[Context], Sequence[tuple[str, str, str]]],
) -> Server[Any]:
    """A server that offers each request the tools that `offered` names, and no others.

    `answer` and `prompts` (name, description, text) may block and raise `CairnError`. They run off the event
    loop, one at a time and in the order of arrival, so a call sees what those sent before it wrote.
    """
    turns = anyio.CapacityLimiter(1)

    async def in_turn(work: Callable[..., T], *arguments: object) -> T:
        return await anyio.to_thread.run_sync(work, *arguments, limiter=turns)

    async def list_tools(context: Context, params: object) -> types.ListToolsResult:
        return types.ListToolsResult.model_validate({"tools": tools.described(offered(context))})

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        if params.name not in (names := offered(context)):
            return _reply(
                f"error: there is no tool {params.name[:60]!r} here\nhint: use {', '.join(names)}", True
            )
        try:
            return _reply(await in_turn(answer, context, params.name, params.arguments or {}), False)
        except CairnError as error:
            return _reply(_failure(error), True)

    async def skills(context: Context) -> Sequence[tuple[str, str, str]]:
        try:
            return await in_turn(prompts, context)
        except CairnError:  # Hosts ask at the start, when there may be no store yet.
            return []

    async def list_prompts(context: Context, params: object) -> types.ListPromptsResult:
        found = await skills(context)
        return types.ListPromptsResult(prompts=[types.Prompt(name=n, description=d) for n, d, _ in found])

    async def get_prompt(context: Context, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        for name, description, text in await skills(context):
            if name == params.name:
                message = types.PromptMessage(role="user", content=types.TextContent(type="text", text=text))
                return types.GetPromptResult(description=description, messages=[message])
        raise MCPError(code=types.INVALID_PARAMS, message=f"there is no prompt {params.name[:60]!r}")

    server = Server(
        "cairn",
        version=__version__,
        instructions=tools.INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_prompts=list_prompts,
        on_get_prompt=get_prompt,
    )
    server.middleware.clear()  # The SDK's only one traces each request, and Cairn has no telemetry.
    return server


def _failure(error: CairnError) -> str:
    from cairn.cards import inert

    return inert(f"error ({error.code}): {error.message}\nhint: {error.hint}")


def _reply(text: str, failed: bool) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=failed)
