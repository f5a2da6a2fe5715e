"""Cairn as MCP tools: their table, how a call is answered, and the server that carries both."""
